terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}

variable "image" {
  description = "Any Linux image that has a shell."
  type        = string
  default     = "busybox"
}

variable "script" {
  description = "What to run in the sandbox."
  type        = string
}

variable "disposable" {
  description = "Whether the sandbox may be destroyed with no export. Tests set it, so that their clean-up is not blocked."
  type        = bool
  default     = false
}

resource "sandbox" "this" {
  image      = var.image
  disposable = var.disposable
}

resource "sandbox_timebox" "this" {
  sandbox_id = sandbox.this.id
  budget     = "5m"
}

resource "sandbox_exec" "this" {
  sandbox_id = sandbox_timebox.this.sandbox_id
  script     = var.script
  on_failure = "continue"
}

output "sandbox_id" {
  description = "The sandbox, for the caller's own sandbox_export."
  value       = sandbox.this.id
}

output "exit_code" {
  description = "The script's exit code."
  value       = sandbox_exec.this.exit_code
}

output "stdout" {
  description = "The end of the script's output."
  value       = sandbox_exec.this.stdout
}

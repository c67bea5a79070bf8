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

variable "name" {
  description = "The sandbox's name, which must be free on the engine."
  type        = string
  default     = "lifecycle-lab"
}

resource "sandbox" "lab" {
  name             = var.name
  image            = var.image
  required_exports = ["/tmp/lifecycle-note"]
}

resource "sandbox_timebox" "lab" {
  sandbox_id = sandbox.lab.id
  budget     = "10m"
}

resource "sandbox_exec" "note" {
  sandbox_id = sandbox_timebox.lab.sandbox_id # so the budget comes first
  script     = "echo 'keep me' > /tmp/lifecycle-note"
}

resource "sandbox_export" "note" {
  sandbox_id  = sandbox.lab.id
  path        = "/tmp/lifecycle-note"
  destination = "${path.module}/out" # gives out/lifecycle-note
  triggers    = { run = sandbox_exec.note.id }
}

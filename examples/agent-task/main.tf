terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}

variable "image" {
  description = "Any Linux image that has a shell. It needs no git."
  type        = string
  default     = "busybox"
}

variable "repository" {
  description = "What to clone and push to. Git runs on this host, with your credentials."
  type        = string
}

variable "branch" {
  description = "Where the work is pushed."
  type        = string
  default     = "agent/notes"
}

variable "task" {
  description = "What the agent is asked to do."
  type        = string
}

variable "workspace" {
  description = "Tasks that name the same workspace follow on from each other."
  type        = string
  default     = "agent-notes"
}

resource "sandbox_workspace" "agent" {
  name          = var.workspace
  retain        = true
  expires_after = "7d"
}

resource "sandbox" "task" {
  image        = var.image
  workspace_id = sandbox_workspace.agent.id
  source       = { git_repository = var.repository }
  setup        = [file("${path.module}/install.sh")]
}

resource "sandbox_timebox" "task" {
  sandbox_id = sandbox.task.id
  budget     = "30m"
}

resource "sandbox_export" "work" {
  sandbox_id = sandbox_timebox.task.sandbox_id
  path       = "/workspace"
  when       = "destroy" # or earlier, by `wait --export`
  git = {
    repository = var.repository
    branch     = var.branch
    message    = var.task
  }
}

resource "sandbox_exec" "agent" {
  sandbox_id = sandbox_export.work.sandbox_id # so the budget and the export come first
  command    = ["/opt/agent/run", var.task]
  detach     = true
}

output "id" {
  description = "The sandbox, for the command line."
  value       = sandbox.task.id
}

terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}

variable "image" {
  description = "Any Linux image that has a shell. To merge a review, it needs git."
  type        = string
  default     = "alpine/git"
}

variable "name" {
  description = "The sandbox's name, for the command line."
  type        = string
  default     = "agent"
}

variable "user" {
  description = "Who the agent runs as. Defaults to the image's user."
  type        = string
  default     = null
}

variable "repository" {
  description = "What to clone and push to. Git runs on this host, with your credentials."
  type        = string
}

variable "rounds" {
  description = "What the agent is asked to do. Add an item for each round."
  type        = list(string)
}

resource "sandbox" "task" {
  name          = var.name
  image         = var.image
  user          = var.user
  source        = { git_repository = var.repository }
  expires_after = "14d" # in case the review never ends

  env = {
    GIT_AUTHOR_NAME     = "Agent"
    GIT_AUTHOR_EMAIL    = "agent@example.com"
    GIT_COMMITTER_NAME  = "Agent"
    GIT_COMMITTER_EMAIL = "agent@example.com"
  }
}

resource "sandbox_timebox" "task" {
  sandbox_id = sandbox.task.id
  budget     = "30m" # waiting for the review costs none of it
}

# The agent is a stand-in, which notes what it was asked.
resource "sandbox_exec" "round" {
  count      = length(var.rounds)
  sandbox_id = sandbox_timebox.task.sandbox_id
  script     = "echo \"$TASK\" >> NOTES.md"
  env        = { TASK = var.rounds[count.index] }
}

resource "sandbox_export" "work" {
  sandbox_id = sandbox.task.id
  path       = "/workspace"
  when       = "always"
  triggers   = { rounds = join(" ", sandbox_exec.round[*].id) }
  git = {
    repository  = var.repository
    branch      = "agent/review"
    on_diverged = "new_branch"
  }
}

output "branch" {
  description = "Where the work is."
  value       = sandbox_export.work.pushed_branch
}

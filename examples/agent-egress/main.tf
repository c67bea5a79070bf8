terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}

variable "image" {
  description = "Any Linux image that has a shell and wget."
  type        = string
  default     = "busybox"
}

variable "name" {
  description = "The sandbox's name, for the command line."
  type        = string
  default     = "agent"
}

variable "api" {
  description = "The one host that the agent may reach."
  type        = string
}

variable "api_key" {
  description = "Its key, which reaches no state, plan or sandbox."
  type        = string
  sensitive   = true
  ephemeral   = true
}

resource "sandbox" "agent" {
  name   = var.name
  image  = var.image
  egress = { allow = [var.api] }
}

resource "sandbox_timebox" "agent" {
  sandbox_id = sandbox.agent.id
  budget     = "30m"
}

resource "sandbox_secret" "api" {
  sandbox_id       = sandbox_timebox.agent.sandbox_id
  env              = "API_KEY" # the sandbox sees a placeholder
  hosts            = [var.api]
  value_wo         = var.api_key
  value_wo_version = 1 # raise it to rotate the key
}

# The agent is a stand-in, which makes one call.
resource "sandbox_exec" "agent" {
  sandbox_id = sandbox_secret.api.sandbox_id # so the secret comes first
  script     = "wget -O answer.txt --header \"Authorization: Bearer $API_KEY\" \"https://$API/v1/models\""
  env        = { API = var.api }
}

resource "sandbox_export" "answer" {
  sandbox_id  = sandbox_exec.agent.sandbox_id
  path        = "/workspace/answer.txt"
  destination = "${path.module}/out"
}

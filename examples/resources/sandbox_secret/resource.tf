variable "api_key" {
  type      = string
  ephemeral = true
}

resource "sandbox" "agent" {
  image  = "node:22"
  egress = { allow = ["api.example.com"] }
}

resource "sandbox_secret" "api" {
  sandbox_id       = sandbox.agent.id
  env              = "API_KEY"
  hosts            = ["api.example.com"]
  value_wo         = var.api_key
  value_wo_version = 1
}

variable "api_token" {
  type      = string
  sensitive = true
  ephemeral = true
}

resource "sandbox" "job" {
  image      = "busybox"
  disposable = true
}

resource "sandbox_exec" "check" {
  sandbox_id    = sandbox.job.id
  script        = "test -n \"$API_TOKEN\" && echo ready"
  secret_env_wo = { API_TOKEN = var.api_token }
  timeout       = "5m"
  log_file      = "${path.module}/check.log"
}

# Runs on after the apply. Follow it with the `logs` and `wait` subcommands.
resource "sandbox_exec" "long" {
  sandbox_id = sandbox_exec.check.sandbox_id
  command    = ["sleep", "3600"]
  detach     = true
  on_destroy = "kill"
}

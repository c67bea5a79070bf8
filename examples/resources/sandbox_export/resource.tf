resource "sandbox" "job" {
  image = "busybox"
}

# Taken after the command, and again whenever an apply finds it out of date.
resource "sandbox_export" "results" {
  sandbox_id  = sandbox.job.id
  path        = "/workspace/results"
  destination = "${path.module}/out" # gives out/results
  exclude     = ["**/*.tmp"]
  triggers    = { run = sandbox_exec.work.id }
}

# Declared before the command and taken at destroy, so a failed command still yields its logs.
resource "sandbox_export" "logs" {
  sandbox_id  = sandbox.job.id
  path        = "/workspace/logs"
  destination = "${path.module}/out" # gives out/logs.tar.gz
  format      = "tar.gz"
  when        = "destroy"
  if_missing  = "skip"
}

resource "sandbox_exec" "work" {
  sandbox_id = sandbox_export.logs.sandbox_id
  script     = "mkdir -p results logs && date > results/done 2> logs/errors"
}

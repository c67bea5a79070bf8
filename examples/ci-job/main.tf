terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}

variable "image" {
  description = "Any Linux image that has a shell and what the tests need."
  type        = string
  default     = "busybox"
}

resource "sandbox" "job" {
  image  = var.image
  source = { directory = "${path.module}/app" }
}

resource "sandbox_timebox" "job" {
  sandbox_id = sandbox.job.id
  budget     = "15m"
}

resource "sandbox_export" "reports" {
  sandbox_id  = sandbox_timebox.job.sandbox_id
  path        = "/workspace/reports"
  destination = "${path.module}/out"
  when        = "destroy"
  if_missing  = "skip" # tests that crash early write no report
}

resource "sandbox_exec" "tests" {
  sandbox_id = sandbox_export.reports.sandbox_id # so the export is declared even if this fails
  command    = ["sh", "test.sh"]
  log_file   = "${path.module}/out/tests.log"
}

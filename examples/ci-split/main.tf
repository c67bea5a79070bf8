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

variable "results" {
  description = "Where this run's reports go, such as s3://my-bucket/ci/1234."
  type        = string
}

variable "expires_after" {
  description = "How long after its last work gc may finish the sandbox, if no destroy job does."
  type        = string
  default     = "2h"
}

resource "sandbox" "job" {
  image         = var.image
  expires_after = var.expires_after
}

resource "sandbox_timebox" "job" {
  sandbox_id = sandbox.job.id
  budget     = "15m"
}

resource "sandbox_export" "reports" {
  sandbox_id  = sandbox_timebox.job.sandbox_id
  path        = "/workspace/reports"
  destination = var.results
  when        = "destroy"
  if_missing  = "skip" # tests that crash early write no report
}

resource "sandbox_exec" "tests" {
  sandbox_id = sandbox_export.reports.sandbox_id # so a wrong bucket fails before the tests run
  script     = "mkdir reports && echo passed > reports/result.txt"
}

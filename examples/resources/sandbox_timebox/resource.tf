resource "sandbox" "lab" {
  image      = "busybox"
  mode       = "keep_alive"
  disposable = true
}

# Two hours of running time, and none after the course ends.
resource "sandbox_timebox" "lab" {
  sandbox_id = sandbox.lab.id
  budget     = "2h"
  deadline   = "2030-01-31T17:00:00Z"
  grace      = "10s"
}

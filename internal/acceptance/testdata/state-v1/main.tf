# state.json is what applying this wrote in version 0.1.0, with the host's paths
# replaced. Later releases must read it: add a directory for a new schema, and edit neither file.
terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}

provider "sandbox" {
  owner = "fixture"
}

resource "sandbox_workspace" "bench" {
  name          = "bench"
  expires_after = "7d"
}

resource "sandbox" "full" {
  name             = "full"
  image            = "busybox"
  pull             = "never"
  mode             = "keep_alive"
  warm_window      = "90s"
  required_exports = ["/workspace/results"]
  workspace_id     = sandbox_workspace.bench.id
  source           = { directory = "src", exclude = ["*.tmp"] }
  setup            = ["mkdir results"]
  service          = ["httpd", "-f", "-p", "8080"]
  files            = { "/etc/app.ini" = { content = "a=1\n", mode = "0600" } }
  env              = { GREETING = "hello" }
  labels           = { team = "red" }
  triggers         = { version = "1" }
  mounts           = [{ source = "src", target = "/mnt/src" }]
  network          = "bridge"
  ports            = [{ internal = 8080 }]
  cpus             = 1.5
  memory           = "256m"
  cap_drop         = ["NET_RAW"]
  timeouts         = { create = "5m" }
}

resource "sandbox" "bare" {
  image = "busybox"
}

resource "sandbox_timebox" "full" {
  sandbox_id = sandbox.full.id
  budget     = "10m"
}

resource "timebox" "bare" {
  provider   = sandbox
  sandbox_id = sandbox.bare.id
  deadline   = "2100-01-01T00:00:00Z"
}

resource "sandbox_exec" "finished" {
  sandbox_id = sandbox_timebox.full.sandbox_id
  script     = "echo done | tee results/report"
}

resource "sandbox_exec" "detached" {
  sandbox_id = sandbox.bare.id
  command    = ["sleep", "600"]
  detach     = true
}

resource "sandbox_export" "results" {
  sandbox_id  = sandbox_exec.finished.sandbox_id
  path        = "/workspace/results"
  destination = "out"
  format      = "tar.gz"
}

resource "sandbox_export" "branch" {
  sandbox_id = sandbox_exec.finished.sandbox_id
  path       = "/workspace"
  git        = { repository = "origin.git", branch = "work" }
}

# A computed value that an upgrade loses shows as a change to this output.
output "computed" {
  value = {
    sandbox   = [for s in [sandbox.full, sandbox.bare] : [s.id, s.name, s.container_id, s.image_id, s.engine_id, s.status, s.endpoints]]
    timebox   = [for t in [sandbox_timebox.full, timebox.bare] : [t.used_seconds, t.remaining_seconds, t.exhausted]]
    exec      = [for e in [sandbox_exec.finished, sandbox_exec.detached] : [e.id, e.status, e.exit_code, e.stdout, e.duration_seconds]]
    export    = [for e in [sandbox_export.results, sandbox_export.branch] : [e.id, e.status, e.output_path, e.sha256, e.size_bytes, e.commit, e.exported_at]]
    workspace = [for w in [sandbox_workspace.bench] : [w.id, w.last_used_at, w.expires_at, w.expired]]
  }
}

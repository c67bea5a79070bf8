# A place to work. It stops when idle, and cannot be destroyed until its results are exported.
resource "sandbox" "analysis" {
  name   = "analysis"
  image  = "python:3.13-slim"
  user   = "1000:1000"
  cpus   = 2
  memory = "2GiB"

  source = { directory = "${path.module}/src", exclude = ["**/__pycache__"] }
  files  = { "/workspace/settings.toml" = { content = "seed = 7\n" } }
  setup  = ["mkdir -p results"]

  required_exports = ["/workspace/results"]
}

# A server that holds nothing worth keeping.
resource "sandbox" "preview" {
  image      = "busybox"
  mode       = "keep_alive"
  disposable = true

  service = ["httpd", "-f", "-p", "8080"]
  network = "bridge"
  ports   = [{ internal = 8080 }]
}

output "preview_url" {
  value = "http://${sandbox.preview.endpoints["8080/tcp"]}"
}

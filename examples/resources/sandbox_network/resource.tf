resource "sandbox_network" "lab" {}

resource "sandbox" "web" {
  image   = "busybox"
  network = sandbox_network.lab.name
  aliases = ["web"]
  mode    = "keep_alive"
  service = ["httpd", "-f", "-p", "8080"]
  ready   = { port = 8080 }
}

terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}

# The block is optional. Without it, the engine is the one that `docker` uses.
provider "sandbox" {
  host  = "ssh://ci@build.example.com"
  owner = "platform-team"
}

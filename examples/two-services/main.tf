terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}

variable "image" {
  description = "PostgreSQL, whose image has its client too."
  type        = string
  default     = "postgres:17"
}

variable "name" {
  description = "Names the network, and begins the sandboxes' names."
  type        = string
  default     = "shop"
}

resource "sandbox_network" "app" {
  name = var.name
}

resource "sandbox" "db" {
  name       = "${var.name}-db"
  image      = var.image
  network    = sandbox_network.app.name
  aliases    = ["db"]
  mode       = "keep_alive" # a connection from another sandbox wakes nothing
  disposable = true
  env        = { POSTGRES_HOST_AUTH_METHOD = "trust" }

  run_entrypoint  = true
  service_restart = "on_failure"
  ready           = { port = 5432, command = ["pg_isready"] }
}

resource "sandbox_timebox" "db" {
  sandbox_id = sandbox.db.id
  budget     = "1h"
}

resource "sandbox" "app" {
  name       = "${var.name}-app"
  image      = var.image
  network    = sandbox_network.app.name
  disposable = true
  env        = { PGHOST = "db", PGUSER = "postgres" }
  # egress = { allow = ["api.example.com"] }
}

resource "sandbox_exec" "query" {
  sandbox_id = sandbox.app.id
  command    = ["psql", "--command", "select version()"]
  depends_on = [sandbox.db] # which is created only once it is ready
}

output "answer" {
  description = "What the database said."
  value       = sandbox_exec.query.stdout
}

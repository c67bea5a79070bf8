terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}

variable "image" {
  description = "A Linux image that has busybox's httpd."
  type        = string
  default     = "busybox"
}

variable "lifetime" {
  description = "How long the preview stays up."
  type        = string
  default     = "1h"
}

locals {
  site = "${path.module}/site"
}

resource "sandbox" "preview" {
  image      = var.image
  user       = "1000"
  mode       = "keep_alive"
  disposable = true # it holds only a copy of the site

  source   = { directory = local.site }
  triggers = { for name in fileset(local.site, "**") : name => filesha256("${local.site}/${name}") }

  service = ["httpd", "-f", "-v", "-p", "8080"]
  network = "bridge"
  ports   = [{ internal = 8080 }]
}

resource "sandbox_timebox" "preview" {
  sandbox_id = sandbox.preview.id
  budget     = var.lifetime
}

output "id" {
  description = "The sandbox, for the command line."
  value       = sandbox.preview.id
}

output "url" {
  description = "Where the engine's host reaches the preview. Null while it is stopped."
  value       = try("http://${sandbox.preview.endpoints["8080/tcp"]}/", null)
}

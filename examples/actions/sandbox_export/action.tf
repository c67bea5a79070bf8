data "sandbox" "lab" {
  name = "lifecycle-lab"
}

# terraform apply -invoke=action.sandbox_export.backup
action "sandbox_export" "backup" {
  config {
    sandbox_id  = data.sandbox.lab.id
    path        = "/tmp"
    destination = "${path.module}/backup"
    format      = "tar.zst"
  }
}

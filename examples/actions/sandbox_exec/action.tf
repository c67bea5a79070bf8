data "sandbox" "lab" {
  name = "lifecycle-lab"
}

# terraform apply -invoke=action.sandbox_exec.disk_usage
action "sandbox_exec" "disk_usage" {
  config {
    sandbox_id = data.sandbox.lab.id
    command    = ["du", "-sh", "/workspace"]
  }
}

data "sandbox" "lab" {
  name = "lifecycle-lab"
}

# terraform apply -invoke=action.sandbox_stop.lab
action "sandbox_stop" "lab" {
  config {
    sandbox_id = data.sandbox.lab.id
  }
}

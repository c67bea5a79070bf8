# terraform query -generate-config-out=sandboxes.tf
list "sandbox" "class" {
  provider = sandbox

  config {
    labels = { course = "systems-101" }
  }
}

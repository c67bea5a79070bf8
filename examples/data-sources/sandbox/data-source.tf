data "sandbox" "lab" {
  name = "lifecycle-lab"
}

output "unsaved_paths" {
  value = [for export in data.sandbox.lab.exports : export.path if export.status != "current"]
}

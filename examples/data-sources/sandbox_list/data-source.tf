data "sandbox_list" "class" {
  labels = { course = "systems-101" }
}

output "seconds_used" {
  value = { for s in data.sandbox_list.class.sandboxes : s.name => s.used_seconds }
}

data "sandbox_journal" "lab" {
  sandbox_id = "sbx-7f3a9c21d04e58b6"
}

output "stop_reasons" {
  value = [for event in data.sandbox_journal.lab.events : event.reason if event.kind == "stopped"]
}

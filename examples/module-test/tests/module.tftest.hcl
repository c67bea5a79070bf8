variables {
  disposable = true
}

run "gives_the_output" {
  variables {
    script = "echo hello | tee greeting"
  }

  assert {
    condition     = output.stdout == "hello\n" && output.exit_code == 0
    error_message = "The script's output did not come back."
  }
}

run "keeps_the_disk_and_reports_a_failure" {
  variables {
    script = "cat greeting; exit 3"
  }

  assert {
    condition     = output.stdout == "hello\n"
    error_message = "The first script's file is gone."
  }

  assert {
    condition     = output.exit_code == 3
    error_message = "The exit code was not passed on."
  }
}

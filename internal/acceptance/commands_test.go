package acceptance

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestScriptsRunAsTheyWereWrittenAndStayOutOfTheJournal(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig+`
locals {
  scripts = {
    awk      = "#!/usr/bin/env awk -f\r\n{ print toupper($0) }\r\n"
    ash      = "#!/bin/ash -e\ncd \"$(dirname \"$0\")\"; echo $${0##*/} $PWD $(cat); false; echo went on"
    fallback = "#!/bin/bash\necho sh # hunter2"
    absent   = "#!/usr/bin/env python3\nprint(1)"
    mac      = "# a comment\recho one\recho two\r"
    quoted   = "printf 'a\rb' | tr -d '\r'"
  }
}
resource "sandbox_exec" "each" {
  for_each   = local.scripts
  sandbox_id = sandbox.lab.id
  script     = each.value
  stdin      = "input"
  on_failure = "continue"
}`).Edit("# sandbox", `mode = "keep_alive"
setup = ["#!/bin/awk -f\nBEGIN { print \"set up\" > \"note\" }"]
files = { "/usr/job" = { content = "#!/bin/sh\r\necho hi\r\n", mode = "0755" } }`).Apply().OK("Windows line endings", "/usr/job")
	attr := func(name, attribute string) string {
		return l.Attr(fmt.Sprintf("sandbox_exec.each[%q]", name), attribute)
	}
	for name, want := range map[string]string{
		"awk": "INPUT\n", "ash": "ash /workspace input\n", "fallback": "sh\n", "mac": "one\ntwo\n", "quoted": "ab",
	} {
		equal(t, "the output of "+name, attr(name, "stdout"), want)
	}
	equal(t, "the exit code with no interpreter", attr("absent", "exit_code"), "127")
	equal(t, "the interpreter is named", strings.Contains(attr("absent", "stderr"), `"python3"`), true)
	equal(t, "setup's note, and no script left", l.Sh(l.Name, "cat note; ls /dev/shm"), "set up")
	l.CLI("exec", l.Name, "--", "/usr/job").Exits(127, "CRLF")
	l.CLI("journal", l.Name, "--json").OK(`"detail":"awk"`).Lacks("hunter2", "cat note")
	l.Docker("logs", l.Name).OK().Lacks("hunter2")
}

func TestImportedCommandDoesNotRunAgain(t *testing.T) {
	l := newLab(t)
	l.Config(execConfig("script = \"echo run >> runs\"\ntriggers = { n = 1 }")).Apply().OK()
	id := l.ID("sandbox.lab")
	l.TF("state", "rm", "sandbox.lab", "sandbox_exec.run").OK()
	l.TF("import", "sandbox.lab", id).OK()
	l.TF("import", "sandbox_exec.run", "sbx-0000000000000000").Fails()
	l.TF("import", "sandbox_exec.run", id).OK()
	l.Apply().OK("0 added, 1 changed, 0 destroyed")
	holds(t, l, l.Name, "/workspace/runs", "run\n")
	l.Plan().OK()
	l.Edit("n = 1", "n = 2").Apply().OK("1 added")
	holds(t, l, l.Name, "/workspace/runs", "run\nrun\n")
}

func TestLogFileKeepsWhatTheSandboxNoLongerHas(t *testing.T) {
	l := newLab(t)
	l.Config(execConfig(`
  script   = "echo first; until [ -e go ]; do usleep 100000; done; head -c 9000000 /dev/zero; echo last"
  detach   = true
  log_file = "job.log"`)).Edit("disposable = true", "disposable = true\non_stop = \"reclaim\"").Apply().OK()
	l.Plan().OK()
	equal(t, "the log so far", l.ReadFile("job.log"), "first\n")
	l.Sh(l.Name, "touch go")
	l.CLI("wait", l.Name).OK()
	l.Plan().OK()
	whole := l.ReadFile("job.log")
	equal(t, "the log has its first line", strings.HasPrefix(whole, "first\n"), true)
	equal(t, "the log has its last line", strings.HasSuffix(whole, "last\n"), true)

	l.CLI("stop", l.Name).OK()
	l.Sh(l.Name, "true")
	l.Plan().OK()
	equal(t, "the log's size after a cold start", len(l.ReadFile("job.log")), len(whole))

	l.Edit("detach   = true", `user = "nobody-at-all"`).Apply().Fails("Command did not start")
	equal(t, "the log's size after a command that never began", len(l.ReadFile("job.log")), len(whole))
}

func TestSuspendedClientOfAFloodingCommandHoldsNothingUp(t *testing.T) {
	if enginetest.OnPodman() {
		t.Skip("Podman does not finish a stop while a client has stopped reading")
	}
	l := newLab(t)
	l.Config(scratchConfig).Edit("# sandbox", `mode = "keep_alive"`).Apply().OK()
	client := l.Start(enginetest.Binary, "exec", l.Name, "--", "sh", "-c",
		"echo begun; until [ -e go ]; do usleep 50000; done; timeout 2 cat /dev/zero; exit 3")
	enginetest.Eventually(t, "the command has begun", func() bool { return client.Output() != "" })
	client.SignalGroup(syscall.SIGSTOP)
	l.Sh(l.Name, "touch go")
	// The command's end is booked with its output undelivered, so it no longer keeps the sandbox at work.
	l.AwaitStatus(l.Name, "keep_alive")
	l.CLI("stop", l.Name).OK()
	equal(t, "a later command", l.Sh(l.Name, "echo in"), "in")
	client.SignalGroup(syscall.SIGCONT)
	ended := client.Wait()
	equal(t, "the exit code", ended.Code, 3)
	between(t, "the output that was let through", len(ended.Stdout), 1, 1<<20)
}

func TestAttachChoosesATerminalTypeThatTheSandboxKnows(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig).Edit("# sandbox", `mode = "keep_alive"`).Apply().OK()
	gets := func(want string) {
		t.Helper()
		w := openWindow(t, l.With("TERM=xterm-kitty"), "attach", l.Name, "--", "sh", "-c", "echo \"<$TERM>\"")
		w.types("", ">")
		equal(t, "TERM is "+want, w.shows("<"+want+">"), true)
		w.exitCode()
	}
	gets("xterm")
	l.Sh(l.Name, "mkdir -p /usr/share/terminfo/x; touch /usr/share/terminfo/x/xterm-256color")
	gets("xterm-256color")
	l.Sh(l.Name, "touch /usr/share/terminfo/x/xterm-kitty")
	gets("xterm-kitty")
	l.Edit(`mode = "keep_alive"`, `env = { TERM = "vt100" }`).Apply().OK()
	gets("vt100")
}

func TestFollowingLogsEndsQuietlyOnTerm(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig).Apply().OK()
	l.CLI("exec", l.Name, "--detach", "--", "sh", "-c", "echo begun; sleep 600").OK()
	follow := l.Start(enginetest.Binary, "logs", l.Name, "--follow")
	enginetest.Eventually(t, "the first line is followed", func() bool { return strings.Contains(follow.Output(), "begun") })
	follow.SignalGroup(syscall.SIGTERM)
	follow.Wait().Exits(130).Lacks("Error")
}

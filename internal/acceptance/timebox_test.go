package acceptance

import (
	"fmt"
	"math"
	"strconv"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

func timeboxConfig(sandbox, timebox string) string {
	return fmt.Sprintf(`
resource "sandbox" "lab" {
  name       = local.name
  image      = local.image
  disposable = true
  %s
}
resource "sandbox_timebox" "lab" {
  sandbox_id = sandbox.lab.id
  %s
}
`, sandbox, timebox)
}

func number(t *testing.T, s string) float64 {
	t.Helper()
	n, err := strconv.ParseFloat(s, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// lateness is what a stop may take on a machine that is busy with other tests.
const lateness = 4 * time.Second

func TestCoreBudgetStopsABusySandboxAndABareStartDoesNotRenewIt(t *testing.T) {
	l := newLab(t)
	l.Config(timeboxConfig("mode = \"stopped\"\ncpus = 0.2", `budget = "6s"`) + `
resource "sandbox_exec" "busy" {
  sandbox_id = sandbox_timebox.lab.sandbox_id
  script     = "echo kept > note; while :; do :; done"
  detach     = true
}`).Apply().OK()
	first := l.AwaitStop(l.Name)
	kinds := "created started exec_started exec_finished stopped"
	if onDocker() {
		between(t, "the run", first.Ran(), 5500*time.Millisecond, 6*time.Second+lateness)
		l.Docker("start", l.Name).OK()
		l.AwaitStop(l.Name)
		kinds += " started stopped"
	} else {
		// A pod's times are whole seconds, and it cannot be started again.
		between(t, "the run", first.Ran(), 5*time.Second, 7*time.Second+lateness)
	}
	events := l.Journal(l.Name)
	equal(t, "the journal", events.Kinds(), kinds)
	equal(t, "why the last run ended", events[len(events)-1].Reason, "budget")

	l.Refresh()
	equal(t, "stop_reason", l.Attr("sandbox.lab", "stop_reason"), "budget")
	equal(t, "exhausted", l.Attr("sandbox_timebox.lab", "exhausted"), "true")
	equal(t, "remaining_seconds", l.Attr("sandbox_timebox.lab", "remaining_seconds"), "0")
	equal(t, "the command's status", l.Attr("sandbox_exec.busy", "status"), "interrupted")
	l.Plan().OK()
	l.CLI("exec", l.Name, "--", "true").Exits(125, "Budget spent", "budget of 6s")
	l.CLI("export", l.Name, "/workspace/note", "--to", "out").OK()
	equal(t, "the export", l.ReadFile("out/note"), "kept\n")
	l.Destroy().OK()
}

func TestCoreTimeboxMovesBetweenItsTwoNames(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig + `
resource "timebox" "lab" {
  provider   = sandbox
  sandbox_id = sandbox.lab.id
  budget     = "1d"
}`).Apply().OK()
	id := l.ID("timebox.lab")
	l.Config(timeboxConfig("", `budget = "1d"`) + "moved {\nfrom = timebox.lab\nto = sandbox_timebox.lab\n}").Apply().OK("0 added, 0 changed, 0 destroyed")
	equal(t, "the ID", l.ID("sandbox_timebox.lab"), id)

	l.Config(timeboxConfig("", `budget = "1d"`) + `
resource "sandbox_timebox" "second" {
  sandbox_id = sandbox.lab.id
  budget     = "2d"
}`).Apply().Fails("already has a timebox")
}

func TestBudgetRaisedAsItRunsOutNeverComesBack(t *testing.T) {
	l := newLab(t)
	l.Config(timeboxConfig(`mode = "keep_alive"`, `budget = "5s"`)).Apply().OK()
	l.Edit(`"5s"`, `"1h"`).TF("plan", "-out=raise").OK()
	enginetest.Eventually(t, "the budget is nearly spent", func() bool { return *l.Ls(l.Name).RemainingSeconds < 1 })
	l.TF("apply", "raise").OK("0 added", "0 destroyed")
	between(t, "used_seconds", number(t, l.Attr("sandbox_timebox.lab", "used_seconds")), 4, 3600)
	enginetest.Eventually(t, "the old limit is well past", func() bool {
		s := l.Ls(l.Name)
		equal(t, "the status", s.Status, "keep_alive")
		return s.UsedSeconds > 8
	})
}

func TestDeadlineSendsTermAndThenKillAfterGrace(t *testing.T) {
	l := newLab(t)
	l.Config(timeboxConfig(`mode = "keep_alive"`, `budget = "1h"`)).Apply().OK()
	l.CLI("exec", l.Name, "--detach", "--", "sh", "-c", `trap 'echo asked >> term' TERM; touch ready; while :; do sleep 600 & wait; done`).OK()
	enginetest.Eventually(t, "the trap is set", func() bool { _, ok := l.FileIn(l.Name, "/workspace/ready"); return ok })

	deadline := time.Now().Add(4 * time.Second).Truncate(time.Second)
	l.Edit(`budget = "1h"`, fmt.Sprintf("deadline = %q\ngrace = \"3s\"", deadline.In(time.FixedZone("", 5*3600)).Format(time.RFC3339))).Apply().OK()
	applied := time.Now()
	between(t, "the stop after the deadline", l.AwaitStop(l.Name).State.FinishedAt.Sub(deadline), 3*time.Second, max(0, applied.Sub(deadline))+3*time.Second+lateness)
	holds(t, l, l.Name, "/workspace/term", "asked\n")
	equal(t, "the reason", l.Ls(l.Name).StopReason, "deadline")
	l.CLI("start", l.Name).Fails("Deadline passed")
}

func TestDeletingATimeboxLiftsItFromTheNextStart(t *testing.T) {
	l := newLab(t)
	l.Config(timeboxConfig(`mode = "keep_alive"`, `budget = "6s"`)).Apply().OK()
	l.Config(scratchConfig).Edit("# sandbox", `mode = "keep_alive"`).Apply().OK("1 destroyed")
	l.AwaitStop(l.Name)
	equal(t, "the reason", l.Ls(l.Name).StopReason, "budget")
	l.Apply().OK("1 changed")
	equal(t, "a command past the old budget", l.Sh(l.Name, "sleep 1; echo ran"), "ran")
}

func TestBudgetFiresWhateverTheSandboxDoes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ settings, script string }{
		"at the pids limit":     {"pids_limit = 48", `trap '' TERM; (while sleep 600 & do :; done) 2>/dev/null; while :; do :; done`},
		"under memory pressure": {`memory = "48m"`, `while :; do (x=a; while :; do x=$x$x; done); done 2>/dev/null`},
		"after signals to PID 1 and edits of the record": {"", `
			for s in HUP INT QUIT ABRT USR1 USR2 PIPE ALRM CHLD STOP TSTP KILL; do kill -$s 1; done
			for f in /.sandbox/record.0 /.sandbox/record.1 /.sandbox-bin/supervisor /proc/1/fd/1 /proc/1/mem; do echo forged > $f && echo $f >> /tmp/written; done
			mv /.sandbox /moved && echo moved >> /tmp/written
			echo done >> /tmp/written; trap '' TERM; while :; do :; done`},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.Config(timeboxConfig("mode = \"stopped\"\ncpus = 0.3\n"+c.settings, "budget = \"6s\"\ngrace = \"500ms\"")).Apply().OK()
			l.CLI("exec", l.Name, "--detach", "--", "sh", "-c", c.script).OK()
			between(t, "the run", l.AwaitStop(l.Name).Ran(), 5500*time.Millisecond, 7*time.Second+lateness)
			equal(t, "the reason", l.Ls(l.Name).StopReason, "budget")
			if c.settings == "" {
				holds(t, l, l.Name, "/tmp/written", "done\n")
			}
		})
	}
}

func TestOverdueSandboxIsStoppedByTheNextChange(t *testing.T) {
	l := newLab(t)
	l.Config(timeboxConfig(`mode = "stopped"`, "budget = \"4s\"\ngrace = \"0s\"")).Apply().OK()
	l.CLI("start", l.Name).OK()
	// A frozen supervisor stands in for one that is starved.
	l.Docker("pause", l.Name).OK()
	enginetest.Eventually(t, "the sandbox is overdue", func() bool { return l.Ls(l.Name).UsedSeconds > 5.5 })
	l.CLI("exec", l.Name, "--", "true").Exits(125, "Budget spent")
	equal(t, "running", l.Inspect(l.Name).State.Running, false)
}

func TestUsedTimeIsExactAcrossStopsAColdStartAndAnEngineRestart(t *testing.T) {
	needRoot(t)
	t.Parallel()
	engine := enginetest.StartEngine(t)
	l := engine.Lab(t)
	l.Config(timeboxConfig("mode = \"stopped\"\nsetup = [\"sleep 2\"]", `budget = "1h"`)).Apply().OK()

	var truth time.Duration
	var last float64
	book := func(ran time.Duration) {
		t.Helper()
		truth += ran
		used := l.Ls(l.Name).UsedSeconds
		if used < last || math.Abs(used-truth.Seconds()) > 0.5 {
			t.Fatalf("the used time went from %v to %v, and the truth is %v", last, used, truth)
		}
		last = used
	}
	book(0)
	for range 10 {
		l.Sh(l.Name, "sleep 0.2")
		book(l.AwaitStop(l.Name).Ran())
	}

	l.Edit(`mode = "stopped"`, "mode = \"stopped\"\non_stop = \"reclaim\"").Apply().OK()
	equal(t, "the status", l.Ls(l.Name).Status, "reclaimed")
	l.Sh(l.Name, "sleep 0.2")
	book(l.AwaitStop(l.Name).Ran())

	l.Edit("mode = \"stopped\"\non_stop = \"reclaim\"", `mode = "keep_alive"`).Apply().OK()
	engine.Restart()
	if enginetest.OnPodman() {
		l.CLI("stop", l.Name).OK() // Its containers outlive the service.
	}
	book(l.AwaitStop(l.Name).Ran())
}

func TestRenamingATimeboxWithoutMovedKeepsTheBudget(t *testing.T) {
	l := newLab(t)
	l.Config(timeboxConfig(`mode = "stopped"`, `budget = "1h"`)).Apply().OK()
	l.Edit(`"sandbox_timebox" "lab"`, `"sandbox_timebox" "renamed"`).Apply().OK("1 added, 0 changed, 1 destroyed")
	equal(t, "the budget left", *l.Ls(l.Name).RemainingSeconds, 3600)
}

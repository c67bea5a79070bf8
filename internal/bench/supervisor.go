//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

// budgetStop times the TERM that a service gets, in the engine's clock.
func budgetStop(r *run) []row {
	const budget, most = 3 * time.Second, 250 * time.Millisecond
	// busybox's date has no fractions of a second, and its stat does.
	l := enginetest.NewLab(r).Config(fmt.Sprintf(`
resource "sandbox" "lab" {
  name       = local.name
  image      = local.image
  mode       = "keep_alive"
  disposable = true
  service    = ["sh", "-c", "trap ': > /tmp/term; stat -c %%y /tmp/term > /tmp/when; exit' TERM; sleep 86400 & wait"]
}
resource "sandbox_timebox" "lab" {
  sandbox_id = sandbox.lab.id
  budget     = %q
}`, budget))
	var delays []time.Duration
	for range r.rounds {
		l.Apply().OK()
		// Not polled, which would compete with the supervisor for a core.
		l.Docker("wait", l.Name).OK()
		when, _ := l.FileIn(l.Name, "/tmp/when")
		term, err := time.Parse("2006-01-02 15:04:05.999999999 -0700", strings.TrimSpace(when))
		l.Must(err)
		delays = append(delays, term.Sub(l.Inspect(l.Name).State.StartedAt.Add(budget)))
		l.Destroy().OK()
	}
	worst := max(slices.Max(delays), -slices.Min(delays))
	return []row{{
		name: "from a budget's end to the start of its stop", ours: fmt.Sprintf("%s (worst %s)", spell(median(delays)), spell(worst)),
		target: "within " + spell(most), met: worst <= most, rounds: r.rounds,
	}}
}

func idleSupervisor(r *run) []row {
	const mostMemory, mostCPU = 5, 0.1
	l := enginetest.NewLab(r).Config(keepAliveConfig)
	l.Apply().OK()
	c := l.Inspect(l.Name)
	proc := fmt.Sprintf("/proc/%d", c.State.Pid)
	if cgroup, _ := os.ReadFile(proc + "/cgroup"); !strings.Contains(string(cgroup), c.ID) {
		fmt.Fprintln(os.Stderr, "the supervisor is not measured: the engine's processes are not in this machine's /proc")
		return nil
	}
	var memory, cpu []float64
	for range r.rounds {
		before := cpuTime(l, proc)
		window := timed(func() { time.Sleep(r.sizes.idle) })
		cpu = append(cpu, 100*float64(cpuTime(l, proc)-before)/float64(window))
		resident, ok := procBytes(proc+"/status", "VmRSS")
		if !ok {
			r.Fatalf("the supervisor has ended")
		}
		memory = append(memory, resident/mebibyte)
	}
	return []row{
		{name: "memory of an idle supervisor", ours: fmt.Sprintf("%.1f MiB", median(memory)), target: fmt.Sprintf("under %d MiB", mostMemory), met: median(memory) < mostMemory, rounds: r.rounds},
		{name: "CPU of an idle supervisor", ours: fmt.Sprintf("%.3f%% of a core", median(cpu)), target: fmt.Sprintf("under %g%%", mostCPU), met: median(cpu) < mostCPU, rounds: r.rounds},
	}
}

// cpuTime adds up the scheduler's nanoseconds. The ticks in stat are too coarse for a process that hardly runs.
func cpuTime(l *enginetest.Lab, proc string) (total time.Duration) {
	threads, _ := filepath.Glob(proc + "/task/*/schedstat")
	for _, thread := range threads {
		var ran time.Duration
		_, err := fmt.Sscan(l.ReadFile(thread), &ran)
		l.Must(err)
		total += ran
	}
	if total == 0 {
		l.T.Fatalf("%s has no scheduler statistics", proc)
	}
	return total
}

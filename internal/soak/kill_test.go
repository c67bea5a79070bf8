//go:build unix

package soak

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

type victim string

const (
	wholeGroup    victim = "group"
	onlyTerraform victim = "terraform"
	onlyProvider  victim = "provider"
)

func TestKilledRunIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	victims := []victim{wholeGroup, onlyTerraform, onlyProvider}
	for i := range count(4, 200) {
		op, victim := operations[i%len(operations)], victims[i%len(victims)]
		if op.bySubcommand {
			victim = wholeGroup
		}
		t.Run(fmt.Sprintf("%03d_%s_%s", i, op.name, victim), func(t *testing.T) {
			t.Parallel()
			trial(t, enginetest.NewLab, op, victim.kill)
		})
	}
}

func TestKillDuringASmallCopyIsThawedWithNoFurtherRun(t *testing.T) {
	needFull(t)
	s := parallelSite(t)
	const note = results + "/1"
	s.Config(strings.Replace(workConfig("", ""), strconv.Quote(results), strconv.Quote(note), 1)).Apply().OK()
	reached := make(chan struct{})
	s.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if enginetest.IsCopyOf(r, note) {
			close(reached)
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	})
	killAt(reached, s.start(cli("export", s.Name)))
	enginetest.Eventually(t, "the sandbox has thawed", func() bool { return !s.frozen() })
}

// killAt requires a process to get as far as reached, and kills its group there.
func killAt(reached <-chan struct{}, p *enginetest.Process) {
	select {
	case <-reached:
		p.SignalGroup(syscall.SIGKILL)
	case <-p.Done():
	case <-time.After(enginetest.Patience):
	}
	p.Wait().Exits(-1)
}

func (v victim) kill(s *site, command []string, step int) (enginetest.Result, bool) {
	var providers []int
	p := s.strikeAt(command, step, func(p *enginetest.Process) func() {
		if v == wholeGroup {
			return func() { p.SignalGroup(syscall.SIGKILL) }
		}
		providers = s.children(p.PID())
		targets := providers
		if v == onlyTerraform {
			targets = []int{p.PID()}
		}
		return func() {
			for _, pid := range targets {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	})
	result := p.Wait()
	if v == onlyTerraform {
		s.awaitOrphans(p.PID(), providers)
	}
	// Nothing is run to make this happen: a user who walks away must not leave it frozen.
	enginetest.Eventually(s.t, "the sandbox has thawed", func() bool { return !s.frozen() })
	// An exit code of its own from any other victim would be a failure that the kill did not cause.
	return result, result.Code == -1 || v == onlyProvider && result.Code != 0
}

func (s *site) children(parent int) (pids []int) {
	for line := range strings.Lines(s.Run("ps", "-A", "-o", "pid=", "-o", "ppid=").OK().Stdout) {
		var pid, ppid int
		if _, err := fmt.Sscan(line, &pid, &ppid); err == nil && ppid == parent {
			pids = append(pids, pid)
		}
	}
	return pids
}

// awaitOrphans requires providers whose Terraform was killed to exit by the end of the trial.
// The next run does not wait for them, as a user's would not.
func (s *site) awaitOrphans(group int, providers []int) {
	s.t.Cleanup(func() {
		for _, pid := range providers {
			alive := func() bool {
				out, _ := s.Command("ps", "-o", "pgid=", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
				fields := strings.Fields(string(out))
				return len(fields) == 2 && fields[0] == strconv.Itoa(group) && !strings.HasPrefix(fields[1], "Z")
			}
			defer func() {
				if alive() {
					_ = syscall.Kill(pid, syscall.SIGKILL)
				}
			}()
			enginetest.Eventually(s.t, "the orphaned provider has exited", func() bool { return !alive() })
		}
	})
}

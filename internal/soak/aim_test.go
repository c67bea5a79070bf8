//go:build unix

package soak

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

// isStep leaves out a lock's heartbeat, which comes by the clock and says nothing of progress.
func isStep(r *http.Request) bool { return !strings.HasSuffix(r.URL.Path, "/update") }

// course is the steps that an operation takes when nothing disturbs it. Aiming by
// steps, not by time, lands inside it on a fast machine and on a slow one.
type course struct {
	// planning is how many of the steps come before the process that does the job.
	planning, steps int
}

// aim picks a step, mostly from those that change something.
func (c course) aim(dice *rand.Rand) int {
	if c.planning >= c.steps || dice.IntN(10) == 0 {
		return 1 + dice.IntN(c.steps)
	}
	return 1 + c.planning + dice.IntN(c.steps-c.planning)
}

var rehearsals sync.Map

// rehearse runs an operation the first time that its course is asked for.
func (op operation) rehearse(t *testing.T) course {
	t.Helper()
	type rehearsal struct {
		sync.Mutex
		course
	}
	entry, _ := rehearsals.LoadOrStore(op.name, new(rehearsal))
	known := entry.(*rehearsal)
	known.Lock()
	defer known.Unlock()
	if known.steps > 0 {
		return known.course
	}
	s := newSite(t, enginetest.NewLab(t), dice(t))
	command := op.prepare(s)
	var planning, steps atomic.Int64
	s.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		// Each process of the provider begins with a ping.
		if strings.HasSuffix(r.URL.Path, "/_ping") {
			planning.Store(steps.Load())
		}
		if isStep(r) {
			steps.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	s.start(command).Wait().OK()
	known.course = course{planning: int(planning.Load()), steps: int(steps.Load())}
	return known.course
}

// strikeAt starts a command and, a moment after a step is asked for or answered, calls what
// takeAim gives. takeAim runs while the step is held. It is not called if the command ends first.
func (s *site) strikeAt(command []string, step int, takeAim func(*enginetest.Process) (strike func())) *enginetest.Process {
	s.t.Helper()
	// The host's own work, such as publishing an export, comes after an answer. Most of it is brief.
	answered := s.dice.IntN(2) == 0
	jitter := time.Duration(s.dice.Float64() * s.dice.Float64() * float64(40*time.Millisecond))

	var steps atomic.Int64
	reached, released := make(chan string, 1), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	s.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isStep(r) && steps.Add(1) == int64(step) {
			hold := func() { reached <- r.Method + " " + r.URL.RequestURI(); <-released }
			if answered {
				defer hold()
			} else {
				hold()
			}
		}
		next.ServeHTTP(w, r)
	})
	p := s.start(command)
	select {
	case call := <-reached:
		strike := takeAim(p)
		release()
		time.Sleep(jitter)
		strike()
		s.t.Logf("struck %s after step %d (answered: %t): %.150s", jitter, step, answered, call)
	case <-p.Done():
	case <-time.After(enginetest.Patience):
		s.t.Fatalf("%q hung before step %d:\n%s", command, step, p.Output())
	}
	return p
}

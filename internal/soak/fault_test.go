//go:build unix

package soak

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

// fault is a way for a call to go wrong.
type fault struct {
	name string
	when moment
	// stalls holds the call for as long as the command runs, so that only its timeout can end it.
	stalls bool
	// fails answers with an error. A call that neither stalls nor fails is cut.
	fails bool
	// lasts does the same to every later call.
	lasts bool
}

type moment int

const (
	unsent     moment = iota // the engine never hears of it
	unanswered               // the engine does it, and the caller never hears
	midAnswer
)

var faults = []fault{
	{name: "fail", fails: true},
	{name: "stall", stalls: true},
	{name: "cut_after_it_is_done", when: unanswered},
	{name: "cut"},
	{name: "cut_mid_answer", when: midAnswer},
	{name: "stall_mid_answer", when: midAnswer, stalls: true},
	{name: "cut_from_then_on", lasts: true},
	{name: "stall_from_then_on", stalls: true, lasts: true},
}

func TestFaultyCallEndsTheRunAndTheNextFinishes(t *testing.T) {
	t.Parallel()
	// The two lengths have no common factor, so the full run has every pair.
	for i := range count(2, 2*len(operations)*len(faults)) {
		op, fault := operations[(i+1)%len(operations)], faults[i%len(faults)]
		t.Run(fmt.Sprintf("%03d_%s_%s", i, op.name, fault.name), func(t *testing.T) {
			t.Parallel()
			trial(t, enginetest.NewLab, op, fault.inject)
		})
	}
}

func (f fault) inject(s *site, command []string, step int) (enginetest.Result, bool) {
	running, end := context.WithCancel(context.Background())
	defer end()
	var steps atomic.Int64
	var harmed atomic.Pointer[string]
	// A whole number of blocks can end an archive between two entries, where it looks complete.
	archiveBytes := 512 * s.dice.IntN(8)
	s.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !isStep(r) && harmed.Load() == nil || steps.Add(1) < int64(step) || harmed.Load() != nil && !f.lasts {
			next.ServeHTTP(w, r)
			return
		}
		harm := func() {
			harmed.CompareAndSwap(nil, new(r.Method+" "+r.URL.RequestURI()))
			if f.stalls {
				<-running.Done()
			}
		}
		switch f.when {
		case midAnswer:
			// An answer that is too short passes, and the next one is tried.
			passed := 16
			if strings.HasSuffix(r.URL.Path, "/archive") {
				passed = archiveBytes
			}
			next.ServeHTTP(enginetest.After(w, passed, harm), r)
			return
		case unanswered:
			// Deferred, since passing on a call that takes over its connection is cut short.
			defer harm()
			next.ServeHTTP(httptest.NewRecorder(), r)
		case unsent:
			harm()
		}
		if !f.fails {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, `{"message":"injected failure"}`)
	})

	var env []string
	if f.stalls {
		env = []string{"SANDBOX_ENGINE_TIMEOUT=3s"}
	}
	began := time.Now()
	result := s.start(command, env...).Wait().Lacks(crashes...).Lacks("Sandbox is gone", "Sandbox lost")
	call := harmed.Load()
	if call == nil {
		return result, false
	}
	s.t.Logf("exit code %d after %s, with step %d harmed: %.150s", result.Code, time.Since(began).Round(time.Millisecond), step, *call)
	if f.stalls && result.Code != 0 {
		result.Exits(result.Code, "did not answer for 3s")
	}
	return result, true
}

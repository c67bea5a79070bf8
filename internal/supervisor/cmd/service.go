//go:build linux

package main

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// A service that has lasted steadyAfter is started again after the least pause, and any other after twice the last.
const leastPause, longestPause, steadyAfter = 250 * time.Millisecond, 30 * time.Second, 10 * time.Second

// service is the sandbox's background program.
type service struct {
	tail tail
	// failed says that it has ended with an error, and is not started again.
	failed atomic.Bool
}

// runService returns once the service has been started for the first time.
func (s *supervisor) runService(policy wire.Policy) {
	if len(policy.Service) == 0 {
		return
	}
	stdout, stderr := openLogs(wire.ServiceLog)
	start := func() child {
		return s.startChild(policy.Service, policy.ServiceDir, io.MultiWriter(stdout, &s.service.tail), io.MultiWriter(stderr, &s.service.tail))
	}
	running := start()
	go func() {
		for pause := time.Duration(0); ; running = start() {
			began := time.Now()
			if !s.serviceExited(running.wait()) {
				return
			}
			if pause = min(max(2*pause, leastPause), longestPause); time.Since(began) > steadyAfter {
				pause = leastPause
			}
			time.Sleep(pause)
		}
	}()
}

// serviceExited reports whether to start it again.
func (s *supervisor) serviceExited(code int) (again bool) {
	event := wire.Event{Kind: wire.ServiceExited, Detail: s.service.tail.String(), Result: &wire.Result{Outcome: outcomeOf(code), ExitCode: code}}
	if again = s.policy.Load().Restart.After(code); again {
		event.Reason = wire.ReasonRestarting
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return false
	}
	s.events.emit(event)
	s.service.failed.Store(code != 0 && !again)
	return again
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const size = 1024
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p[max(0, len(p)-size):]...)
	t.data = t.data[max(0, len(t.data)-size):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}

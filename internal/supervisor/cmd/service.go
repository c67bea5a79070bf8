//go:build linux

package main

import (
	"io"
	"os"
	"sync"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// service is the sandbox's background program.
type service struct {
	pid    int
	output *output
	tail   tail
}

func (s *supervisor) startService(argv []string) {
	if len(argv) == 0 {
		return
	}
	svc := &service{}
	stdout, stderr := openLogs(wire.ServiceLog)
	var err error
	svc.pid, svc.output, err = spawnPiped(argv, os.Environ(), "", nil, io.MultiWriter(stdout, &svc.tail), io.MultiWriter(stderr, &svc.tail))
	if err != nil {
		_, _ = io.WriteString(stderr, err.Error()+"\n")
		s.events.emit(wire.Event{Kind: wire.ServiceExited, Detail: err.Error(), Result: &wire.Result{Outcome: wire.Failed, ExitCode: spawnFailureCode(err)}})
		return
	}
	offerToOOMKiller(svc.pid)
	s.service = svc
}

func (s *supervisor) serviceExited(code int) {
	// A service that forked into the background keeps its pipes, and its log with them.
	s.service.output.settled()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopping {
		s.events.emit(wire.Event{Kind: wire.ServiceExited, Detail: s.service.tail.String(), Result: &wire.Result{Outcome: outcomeOf(code), ExitCode: code}})
	}
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const size = 512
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

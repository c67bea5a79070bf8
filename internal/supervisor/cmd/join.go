//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// One who joins gets the last replayed bytes. One who falls more than kept behind misses what is between.
const replayed, kept = 64 << 10, 1 << 20

func sessionAddress(id string) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: "@sandbox-session-" + id}
}

// sharedTerminal shows a detached command's screen to all who join it. None of them can hold the command up.
type sharedTerminal struct {
	pty
	changed *sync.Cond
	// recent is the end of the output, of which there has been total.
	recent  []byte
	total   int
	result  *wire.Result
	viewers int
}

func shareTerminal(id string, screen pty) (*sharedTerminal, error) {
	listener, err := net.ListenUnix("unix", sessionAddress(id))
	if err != nil {
		return nil, err
	}
	s := &sharedTerminal{pty: screen, changed: sync.NewCond(new(sync.Mutex))}
	go acceptHelpers(listener, s.attend)
	return s, nil
}

func (s *sharedTerminal) update(change func()) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *sharedTerminal) Write(p []byte) (int, error) {
	s.update(func() {
		if s.recent, s.total = append(s.recent, p...), s.total+len(p); len(s.recent) > 2*kept {
			s.recent = s.recent[:copy(s.recent, s.recent[len(s.recent)-kept:])]
		}
	})
	return len(p), nil
}

func (s *sharedTerminal) attend(conn *net.UnixConn) {
	defer conn.Close()
	viewer := newPeer(conn, wire.OutputWindow)
	var at int
	var left bool
	s.update(func() { s.viewers, at = s.viewers+1, max(0, s.total-replayed) })
	defer s.update(func() { s.viewers-- })
	viewer.send(wire.FrameAccepted, nil)
	go viewer.copyInput(s.master)
	go func() {
		viewer.follow(conn, s.resize)
		viewer.room.lift()
		s.update(func() { left = true })
	}()
	for {
		s.changed.L.Lock()
		for at == s.total && s.result == nil && !left {
			s.changed.Wait()
		}
		unseen := s.recent[max(0, len(s.recent)-(s.total-at)):]
		next, result, gone := slices.Clone(unseen[:min(len(unseen), replayed)]), s.result, left
		at = s.total - len(unseen) + len(next)
		s.changed.L.Unlock()
		if gone {
			return
		} else if len(next) == 0 {
			viewer.sendResult(*result)
			return
		}
		_, _ = frameWriter{viewer, wire.FrameStdout}.Write(next)
	}
}

// end gives the viewers a moment to hear the result.
func (s *sharedTerminal) end(result wire.Result) {
	var overdue bool
	defer time.AfterFunc(2*time.Second, func() { s.update(func() { overdue = true }) }).Stop()
	s.update(func() { s.result = &result })
	s.update(func() {
		for s.viewers > 0 && !overdue {
			s.changed.Wait()
		}
	})
}

// runJoin only carries bytes between its client and the command's own helper.
func runJoin(id string) int {
	shield()
	conn, err := net.DialUnix("unix", nil, sessionAddress(id))
	if err != nil {
		fmt.Fprintln(os.Stderr, "it has no terminal, or has just ended")
		return 1
	}
	go func() { _, _ = io.Copy(conn, os.Stdin); os.Exit(0) }()
	_, _ = io.Copy(os.Stdout, conn)
	// Podman can drop the last output of a process that exits at once.
	time.Sleep(2 * time.Second)
	return 0
}

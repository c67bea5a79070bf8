//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// runForward carries one connection to a port in the sandbox.
func runForward(port string) int {
	shield()
	client := newPeer(os.Stdout, wire.OutputWindow)
	l := connect(hello{Role: wire.RoleForward})
	if l == nil {
		client.send(wire.FrameRefused, nil)
		return 1
	}
	client.send(wire.FrameAccepted, nil)
	go func() { <-l.orders; os.Exit(0) }() // The sandbox is stopping.
	go func() { client.follow(bufio.NewReader(os.Stdin), nil); os.Exit(0) }()

	number, _ := strconv.Atoi(port)
	conn, err := dialOwnPort(number, attemptPatience)
	result := wire.Result{Outcome: wire.Failed, ExitCode: 1}
	if err == nil {
		traffic := &trafficReporter{link: l}
		go func() { client.copyInput(io.MultiWriter(conn, traffic)); _ = conn.(*net.TCPConn).CloseWrite() }()
		_, _ = io.Copy(io.MultiWriter(frameWriter{client, wire.FrameStdout}, traffic), conn)
		result = wire.Result{Outcome: wire.Succeeded}
	}
	client.sendResult(result)
	// The client hangs up once it has the result.
	time.Sleep(time.Minute)
	return 0
}

// trafficReporter tells PID 1 of what is written to it, once in a poll at most.
type trafficReporter struct {
	*link
	mu   sync.Mutex
	last time.Time
}

func (r *trafficReporter) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.last) > pollInterval {
		r.last = time.Now()
		_ = r.out.Encode(wire.Result{})
	}
	return len(p), nil
}

// attendForward counts a connection's start, and each report of its traffic, as presence.
func (s *supervisor) attendForward(in *json.Decoder) {
	for err := error(nil); err == nil; err = in.Decode(new(wire.Result)) {
		s.mu.Lock()
		s.facts.LastSeen = time.Now()
		s.mu.Unlock()
	}
}

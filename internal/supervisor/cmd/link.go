//go:build linux

package main

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// link is a helper's connection to PID 1.
type link struct {
	out    *json.Encoder
	orders chan order
}

// connect returns nil if the sandbox is stopping.
func connect(h hello) *link {
	var conn *net.UnixConn
	// An exec can overtake a PID 1 that has only just started.
	for deadline := time.Now().Add(5 * time.Second); conn == nil; {
		var err error
		if conn, err = net.DialUnix("unix", nil, controlAddress); err != nil {
			if time.Now().After(deadline) {
				return nil
			}
			time.Sleep(2 * time.Millisecond)
		}
	}
	l := &link{out: json.NewEncoder(conn), orders: make(chan order, 8)}
	in := json.NewDecoder(conn)
	if l.out.Encode(h) != nil || in.Decode(new(order)) != nil {
		return nil
	}
	go func() {
		defer close(l.orders)
		for {
			var o order
			if in.Decode(&o) != nil {
				return
			}
			l.orders <- o
		}
	}()
	return l
}

// report returns once PID 1 has journaled the result.
func (l *link) report(result *wire.Result) {
	if l.out.Encode(result) != nil {
		return
	}
	for o := range l.orders {
		if o.Booked {
			result.Last = o.Last
			return
		}
	}
}

func runHold(terminal string) int {
	shield()
	l := connect(hello{Role: wire.RoleHold, ID: terminal})
	if l == nil {
		_ = wire.WriteFrame(os.Stdout, wire.FrameRefused, nil)
		return 1
	}
	_ = wire.WriteFrame(os.Stdout, wire.FrameAccepted, nil)
	released := make(chan struct{})
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); close(released) }()
	select {
	case <-released:
	case <-l.orders:
	}
	return 0
}

func runEnd(id string) int {
	if l := connect(hello{Role: wire.RoleEnd, ID: id}); l != nil {
		<-l.orders
	}
	return 0
}

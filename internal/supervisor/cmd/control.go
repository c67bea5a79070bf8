//go:build linux

package main

import (
	"encoding/json"
	"net"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/idle"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// The address is abstract, so it needs no writable disk and cannot be unlinked.
var controlAddress = &net.UnixAddr{Net: "unix", Name: "@sandbox-supervisor"}

// hello opens a helper's connection to PID 1. A command follows it with its Result.
type hello struct {
	Role, ID, Detail string
}

// order is from PID 1 to a helper. The first one, empty, accepts it.
type order struct {
	Stop wire.StopReason `json:",omitempty"`
	Kill bool            `json:",omitempty"`
	// Booked answers a Result. Last says that the sandbox stops now.
	Booked, Last bool `json:",omitempty"`
}

// client is PID 1's view of a connected helper.
type client struct {
	hello
	conn  *net.UnixConn
	since time.Time
	gone  chan struct{}
}

func (c *client) isCommand() bool { return c.Role == wire.RoleRun || c.Role == wire.RoleDetached }

// send ignores errors: a helper that has gone is noticed by its reader.
func (c *client) send(o order) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(time.Second))
	_ = json.NewEncoder(c.conn).Encode(o)
}

func acceptHelpers(listener *net.UnixListener, attend func(*net.UnixConn)) {
	for {
		conn, err := listener.AcceptUnix()
		switch {
		case err != nil:
			time.Sleep(pollInterval)
		case startedByEngine(conn):
			go attend(conn)
		default:
			conn.Close()
		}
	}
}

// startedByEngine keeps the sandbox's own code from forging events: only a
// process that the engine put in the sandbox has no parent there.
func startedByEngine(conn *net.UnixConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	var peer *syscall.Ucred
	if raw.Control(func(fd uintptr) {
		peer, err = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	}) != nil || err != nil {
		return false
	}
	p, ok := readProcess(int(peer.Pid))
	return ok && p.parent == 0
}

func (s *supervisor) attend(conn *net.UnixConn) {
	defer conn.Close()
	c := &client{conn: conn, since: time.Now(), gone: make(chan struct{})}
	in := json.NewDecoder(conn)
	if in.Decode(&c.hello) != nil {
		return
	}
	if c.Role == wire.RoleEnd {
		c.send(order{})
		if gone := s.kill(c.ID); gone != nil {
			<-gone
		}
		return
	}
	if c.Role == wire.RoleFreeze {
		s.freezeFor(c, in)
		return
	}
	if !s.admit(c) {
		return
	}
	var result wire.Result
	if c.Role == wire.RoleForward {
		s.attendForward(in)
	} else if in.Decode(&result) != nil {
		result = wire.Result{Outcome: wire.Interrupted, ExitCode: killedCode, Duration: time.Since(c.since)}
	}
	last := s.dismiss(c, result)
	c.send(order{Booked: true, Last: last})
	if c.Role == wire.RoleHold && c.ID != "" {
		s.kill(c.ID)
	}
}

// admit lets a helper go ahead, once any freeze is over.
func (s *supervisor) admit(c *client) bool {
	s.freezing.RLock()
	defer s.freezing.RUnlock()
	if c.isCommand() {
		// The timebox may be newer than the last poll.
		s.writeTimeLeft(s.policy.Load())
	}
	return s.register(c)
}

// register and stopIfIdle share a lock, so a command either counts as work or never starts.
func (s *supervisor) register(c *client) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return false
	}
	s.clients[c] = struct{}{}
	if c.isCommand() {
		event := wire.Event{Kind: wire.ExecStarted, ID: c.ID, Detail: c.Detail}
		if c.Role == wire.RoleDetached {
			event.Reason = wire.ReasonDetached
		}
		s.events.emit(event)
	} else if c.Role == wire.RoleTerminal {
		s.events.emit(wire.Event{Kind: wire.SessionStarted, ID: c.ID, Detail: c.Detail})
	}
	if c.Role != wire.RoleFreeze {
		c.send(order{})
	}
	return true
}

func (s *supervisor) dismiss(c *client, result wire.Result) (last bool) {
	policy := s.policy.Load()
	// Other modes leave the decision to the next poll, which knows about idle terminals.
	alone := policy.Mode == wire.ModeStopped && c.isCommand() && len(new(rootFinder).find()) <= 1

	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, c)
	close(c.gone)
	s.journalEnd(c, result)
	if !isPassive(c.Role) {
		s.facts.LastWork = time.Now()
	}
	if c.Role == wire.RoleTerminal {
		s.facts.LastSeen = time.Now()
	}
	return alone && s.stopIfIdle(policy, false)
}

func (s *supervisor) journalEnd(c *client, result wire.Result) {
	if c.isCommand() {
		s.events.emit(wire.Event{Kind: wire.ExecFinished, ID: c.ID, Result: &result})
	} else if c.Role == wire.RoleTerminal {
		s.events.emit(wire.Event{Kind: wire.SessionEnded, ID: c.ID})
	}
}

// stopIfIdle is called with the lock held. sessions says that work was seen in /proc.
func (s *supervisor) stopIfIdle(policy wire.Policy, sessions bool) bool {
	s.facts.Working, s.facts.Held = sessions || s.probing, false
	for c := range s.clients {
		// A terminal's lifeline comes first, and keeps the sandbox up until the terminal follows.
		awaited := c.Role == wire.RoleHold && c.ID != "" && time.Since(c.since) < idle.Linger
		s.facts.Working = s.facts.Working || c.isCommand() || awaited || c.Role == wire.RoleFreeze
		s.facts.Held = s.facts.Held || c.Role == wire.RoleHold && c.ID == ""
	}
	if s.stopping || !idle.ShouldStop(policy, s.facts, time.Now()) {
		return false
	}
	s.stopping = true
	s.requestStop(wire.StopIdle)
	return true
}

// kill ends a command or terminal. The channel, nil if there is none, closes when it has gone.
func (s *supervisor) kill(id string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.clients {
		if c.ID == id && c.Role != wire.RoleHold {
			c.send(order{Kill: true})
			return c.gone
		}
	}
	return nil
}

func (s *supervisor) clientCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.clients)
}

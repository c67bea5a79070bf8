//go:build linux

package main

import (
	"strconv"
	"time"

	"terraform-provider-sandbox/internal/supervisor/idle"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// session is a terminal of ours, or anything started by a plain `docker exec`.
type session struct {
	root
	signature uint64
	activeAt  time.Time
	idle      bool
}

// watcher turns what /proc shows into work and presence.
type watcher struct {
	events   *eventLog
	roots    rootFinder
	sessions map[int]*session
}

// sighting is the result of one poll.
type sighting struct {
	// working is work that counts. starting is an exec too young to tell what it is.
	working, starting            bool
	sessionEnded, terminalClosed bool
	idleTerminals                int
}

func (s *supervisor) watch() {
	w := watcher{events: s.events, sessions: map[int]*session{}}
	var network traffic
	var visited time.Time
	var probed bool
	var warnings warner
	for {
		policy := s.policy.Load()
		now := time.Now()
		seen := w.poll(policy.IdleTimeout, now)
		hadTraffic := network.poll(policy)
		warnings.poll(s.writeTimeLeft(policy), policy.WarnBefore)

		s.mu.Lock()
		if policy.Ready != nil && !probed {
			probed, s.probing = true, true
			go s.probe(*policy.Ready)
		}
		if seen.working || seen.sessionEnded {
			s.facts.LastWork = now
		}
		if seen.terminalClosed || hadTraffic {
			s.facts.LastSeen = now
		}
		// The window runs from when the visit is noticed, so a slow start does not shorten it.
		if !policy.VisitAt.Equal(visited) && now.Sub(policy.VisitAt) < policy.WarmWindow+10*time.Second {
			visited, s.facts.LastVisit = policy.VisitAt, now
		}
		s.stopIfIdle(policy, seen.working || seen.starting)
		s.calm.Store(len(w.sessions) == 0 && len(w.roots.children) == 0 && !s.facts.Working && !idle.ShouldStop(policy, s.facts, now.Add(2*calmInterval)))
		s.mu.Unlock()

		s.events.beat(seen.idleTerminals, s.untilPoll())
		time.Sleep(s.untilPoll())
	}
}

func (w *watcher) poll(idleTimeout time.Duration, now time.Time) sighting {
	var seen sighting
	alive := map[int]bool{}
	for _, r := range w.roots.find() {
		if r.role != "" && r.role != wire.RoleTerminal {
			seen.starting = true
			continue
		}
		alive[r.pid] = true
		ses := w.sessions[r.pid]
		if ses == nil {
			ses = &session{root: r, activeAt: now}
			w.sessions[r.pid] = ses
			if r.role == "" {
				w.emit(wire.SessionStarted, ses, "")
			}
		}
		if r.tty != 0 {
			w.pollTerminal(ses, idleTimeout, now)
		}
		if ses.idle {
			seen.idleTerminals++
		} else {
			seen.working = true
		}
	}
	for pid, ses := range w.sessions {
		if alive[pid] {
			continue
		}
		delete(w.sessions, pid)
		seen.sessionEnded = true
		seen.terminalClosed = seen.terminalClosed || ses.tty != 0
		if ses.role == "" && !ses.idle {
			w.emit(wire.SessionEnded, ses, "")
		}
	}
	return seen
}

func (w *watcher) pollTerminal(ses *session, idleTimeout time.Duration, now time.Time) {
	signature, busy := terminalActivity(ses.root)
	if busy || signature != ses.signature {
		ses.signature, ses.activeAt = signature, now
	}
	switch idle := now.Sub(ses.activeAt) > idleTimeout; {
	case idle && !ses.idle:
		ses.idle = true
		w.emit(wire.SessionEnded, ses, "idle")
	case !idle && ses.idle:
		ses.idle = false
		w.emit(wire.SessionStarted, ses, "resumed")
	}
}

// emit names a plain exec by its program alone, as its arguments may hold a secret.
func (w *watcher) emit(kind wire.Kind, ses *session, reason string) {
	event := wire.Event{Kind: kind, ID: ses.id, Reason: reason}
	if ses.role == "" {
		event.ID, event.Detail = "pid-"+strconv.Itoa(ses.pid), ses.name
	}
	w.events.emit(event)
}

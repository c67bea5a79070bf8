//go:build linux

package main

import (
	"encoding/json"
	"os"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// eventLog prints events without ever blocking its caller: output stalls while
// the engine is down, and the budget must fire then too.
type eventLog struct {
	run     time.Time
	queue   chan wire.Event
	flushed chan struct{}

	mu            sync.Mutex
	last          time.Time
	idleTerminals int
}

func newEventLog(run time.Time, copied *runCopy) *eventLog {
	l := &eventLog{run: run.UTC(), queue: make(chan wire.Event, 256), flushed: make(chan struct{})}
	go func() {
		for event := range l.queue {
			line, _ := json.Marshal(event)
			line = append(line, '\n')
			// First, so that no time is ever shown which the copy lacks.
			copied.add(event, line)
			_, _ = os.Stdout.Write(line)
			if event.Kind == wire.Stopped {
				close(l.flushed)
				return
			}
		}
	}()
	return l
}

func (l *eventLog) emit(event wire.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now().UTC()
	if !now.After(l.last) {
		now = l.last.Add(time.Nanosecond)
	}
	l.last = now
	event.Time, event.Run, event.IdleTerminals = now, l.run, l.idleTerminals
	select {
	case l.queue <- event:
	default:
	}
}

// beat prints often enough that a crash loses at most one poll or 1% of
// the run, and whenever the number of idle terminals changes.
func (l *eventLog) beat(idleTerminals int, untilNext time.Duration) {
	l.mu.Lock()
	due := time.Since(l.last)+untilNext > min(time.Since(l.run)/100, time.Minute) || idleTerminals != l.idleTerminals
	l.idleTerminals = idleTerminals
	l.mu.Unlock()
	if due {
		l.emit(wire.Event{Kind: wire.Beat})
	}
}

func (l *eventLog) close(stopped wire.Event) {
	l.emit(stopped)
	select {
	case <-l.flushed:
	case <-time.After(200 * time.Millisecond):
	}
}

// Package sandbox is a sandbox as it was observed: its record, brought up to date with its instance. It does no I/O.
package sandbox

import (
	"slices"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Status is a sandbox's state.
type Status string

// The states.
const (
	Active    Status = "active"
	Warm      Status = "warm"
	KeepAlive Status = "keep_alive"
	Stopped   Status = "stopped"
	Reclaimed Status = "reclaimed"
	// Lost is a sandbox whose instance was removed behind the provider's back.
	Lost Status = "lost"
)

// Statuses lists every state.
var Statuses = []Status{Active, Warm, KeepAlive, Stopped, Reclaimed, Lost}

// Sandbox is one observation. Under a lock it is kept up to date in place.
type Sandbox struct {
	*record.Sandbox
	// Instance is nil while the sandbox has none, and State is then zero.
	Instance backend.Instance
	State    backend.State
	// Exiting says that the supervisor has logged the end of a run that the back end, if busy, still calls running.
	Exiting  bool
	Sessions []backend.Session
	// Billed is the used time, the present run's included.
	Billed time.Duration
	// Now is the time of the observation on the back end's clock.
	Now       time.Time
	BackendID string
}

// Status says how the sandbox stands.
func (s *Sandbox) Status() Status {
	switch {
	case s.State.Running && len(s.Sessions) > 0:
		return Active
	case s.State.Running && s.Spec.Mode == wire.ModeKeepAlive:
		return KeepAlive
	case s.State.Running:
		return Warm
	case !s.Created || s.HasDisk():
		return Stopped
	case s.Disk.State == record.DiskReady:
		return Lost
	default:
		return Reclaimed
	}
}

// Readable reports whether it has an instance that can be looked into.
func (s *Sandbox) Readable() bool { return s.State.ID != "" && !s.State.Dead }

// HasDisk reports whether it has a disk that may hold work. Any other instance is scrap.
func (s *Sandbox) HasDisk() bool { return s.Readable() && s.Disk.State == record.DiskReady }

// HasRun reports whether its instance was ever started.
func (s *Sandbox) HasRun() bool { return !s.State.StartedAt.IsZero() }

// InRun reports whether it can take commands in the run that began at a time.
func (s *Sandbox) InRun(began time.Time) bool {
	return s.State.Running && !s.State.Paused && s.State.StartedAt.Equal(began)
}

// StopReason is empty while the sandbox runs, and if it never has.
func (s *Sandbox) StopReason() wire.StopReason {
	if s.State.Running {
		return ""
	}
	return s.LastStop
}

// ActiveTimebox is nil if the sandbox has none, or only one that was deleted.
func (s *Sandbox) ActiveTimebox() *record.Timebox {
	if !s.Lease.LiftedAt.IsZero() {
		return nil
	}
	return s.Timebox
}

// Allowance is false for a sandbox whose next start nothing limits.
func (s *Sandbox) Allowance() (budget.Allowance, bool) {
	if s.ActiveTimebox() == nil {
		return budget.Allowance{}, false
	}
	return budget.Left(*s.Timebox, s.Billed, s.Now), true
}

// Spent reports whether the timebox forbids another start.
func (s *Sandbox) Spent() bool {
	left, limited := s.Allowance()
	return limited && left.Spent()
}

// Due is when the timebox ends the present run, or zero if it does not.
func (s *Sandbox) Due() time.Time {
	due, _ := s.Lease.End(s.State.StartedAt)
	return due
}

// Overdue reports whether it runs although its supervisor should have stopped it.
func (s *Sandbox) Overdue() bool {
	return s.State.Running && s.HasDisk() && !s.Due().IsZero() && s.Now.After(s.Due().Add(s.Lease.GracePeriod()+time.Second))
}

// NeedsStart reports whether a keep-alive sandbox is down and may come up.
func (s *Sandbox) NeedsStart() bool {
	return s.Spec.Mode == wire.ModeKeepAlive && !s.State.Running && s.Status() != Lost && !s.Spent()
}

// ExpiresAt is when gc may remove it. It is zero while it runs, and without expires_after.
func (s *Sandbox) ExpiresAt() time.Time {
	if s.Spec.ExpiresAfter == "" || s.State.Running {
		return time.Time{}
	}
	since := s.State.FinishedAt
	for _, kind := range []record.Kind{record.Created, record.Started, record.Stopped, record.Reset, record.Lost} {
		event, _ := s.Journal.Last(kind, "")
		since = budget.Later(since, event.Time)
	}
	return since.Add(s.Spec.ExpiresAfter.Value())
}

// Expired reports whether that time has come.
func (s *Sandbox) Expired() bool { return !s.ExpiresAt().IsZero() && !s.Now.Before(s.ExpiresAt()) }

// Readiness gives the event that ended the probe of the present run, if one has.
func (s *Sandbox) Readiness() (record.Event, bool) {
	for _, event := range slices.Backward(s.Journal.Events) {
		switch event.Kind {
		case record.Ready, record.NotReady:
			return event, true
		case record.Started, record.Stopped:
			return record.Event{}, false
		}
	}
	return record.Event{}, false
}

package lifecycle

import (
	"slices"
	"time"

	"terraform-provider-sandbox/internal/engine"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const (
	// engineCrashCode is the exit code that an engine gives a container it found
	// dead. The finish time that comes with it is the engine's own restart.
	engineCrashCode = 255
	// startSlack is how far the supervisor's start may precede the engine's note of it.
	startSlack = 5 * time.Second
	// spentBelow is a remainder of a budget too small to start anything in.
	spentBelow = 50 * time.Millisecond
)

// run is one start of a container, as the supervisor's events tell it.
type run struct {
	began, lastSeen time.Time
	events          []wire.Event
	stopped         wire.StopReason
	fingerprints    map[string]string
}

func splitRuns(events []wire.Event, after time.Time) []run {
	var runs []run
	for _, event := range events {
		if !event.Run.After(after) {
			continue
		}
		if len(runs) == 0 || !runs[len(runs)-1].began.Equal(event.Run) {
			runs = append(runs, run{began: event.Run})
		}
		r := &runs[len(runs)-1]
		r.lastSeen, r.events = event.Time, append(r.events, event)
		if event.Kind == wire.Stopped {
			r.stopped, r.fingerprints = wire.StopReason(event.Reason), event.Fingerprints
		}
	}
	return runs
}

// book brings a record up to date with a container: finished runs go into the
// used time, and events into the journal. It returns the time used by the run
// still going. The engine knows only the latest run, and knows it best; earlier
// ones, as after a bare `docker start`, are known from the supervisor's events.
func book(s *record.Sandbox, c *engine.Container, events []wire.Event, now time.Time) (running time.Duration) {
	if s.Disk.State != record.DiskReady || c.StartedAt.IsZero() {
		return 0
	}
	runs := splitRuns(events, s.BookedThrough)
	if !c.Running {
		// The events were read after the container was, and it may have started since.
		runs = slices.DeleteFunc(runs, func(r run) bool { return r.began.After(c.FinishedAt) })
	}
	latest := run{began: c.StartedAt, lastSeen: c.StartedAt}
	if n := len(runs) - 1; n >= 0 && isLatest(runs[n], c) {
		latest, runs = runs[n], runs[:n]
	}
	for _, r := range runs {
		if r.stopped == "" {
			r.stopped = wire.StopCrashed
		}
		closeRun(s, r, r.lastSeen.Sub(r.began), r.lastSeen)
	}

	switch {
	case c.Running:
		journalRun(s, latest)
		return max(0, now.Sub(c.StartedAt))
	case !c.FinishedAt.After(s.BookedThrough):
		return 0
	}
	end := c.FinishedAt
	if c.ExitCode == engineCrashCode {
		end = latest.lastSeen
	}
	if latest.stopped == "" {
		latest.stopped = wire.ReasonOf(c.ExitCode)
		// An overdue sandbox that had to be killed was still stopped by its timebox.
		if due, reason := s.Lease.End(c.StartedAt); !due.IsZero() && end.After(due) {
			latest.stopped = reason
		}
	}
	if len(latest.events) == 0 {
		latest.events = []wire.Event{{Time: c.StartedAt, Kind: wire.Started}}
	}
	closeRun(s, latest, end.Sub(c.StartedAt), end)
	s.BookedThrough = later(s.BookedThrough, c.FinishedAt)
	return 0
}

func isLatest(r run, c *engine.Container) bool {
	endedBefore := r.lastSeen.Before(c.StartedAt) && (r.stopped != "" || c.Running && r.lastSeen.Before(c.FinishedAt))
	// A run so short that it ended before the engine noted its start is still that run.
	instant := !c.Running && r.lastSeen.Sub(r.began) < spentBelow
	return r.began.After(c.StartedAt.Add(-startSlack)) && (!endedBefore || instant)
}

func closeRun(s *record.Sandbox, r run, used time.Duration, end time.Time) {
	s.Used, s.Disk.Fingerprints = s.Used+max(0, used), r.fingerprints
	s.LastStop, s.BookedThrough = r.stopped, later(r.lastSeen, end)
	journalRun(s, r)
	s.Journal.Add(record.Event{Time: s.BookedThrough, Kind: record.Stopped, Reason: string(r.stopped), UsedSeconds: seconds(s.Used)})
}

func journalRun(s *record.Sandbox, r run) {
	var entries []record.Event
	for _, event := range r.events {
		if !event.Time.After(s.Journal.Through) || event.Kind == wire.Beat || event.Kind == wire.Stopped {
			continue
		}
		entry := record.Event{Time: event.Time, Kind: record.Kind(event.Kind), ID: event.ID, Reason: event.Reason, Detail: event.Detail}
		if result := event.Result; result != nil {
			entry.Status, entry.Reason, entry.ExitCode = string(result.Outcome), string(result.Stop), &result.ExitCode
			if event.Kind == wire.ExecFinished {
				entry.DurationSeconds = seconds(result.Duration)
			}
		}
		entries, s.Journal.Through = append(entries, entry), event.Time
	}
	s.Journal.Add(entries...)
}

func seconds(d time.Duration) *float64 { return new(Seconds(d)) }

// Seconds gives a duration to the millisecond.
func Seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Allowance is what a timebox leaves.
type Allowance struct {
	Remaining time.Duration
	// Limit is whichever of the budget and the deadline comes first.
	Limit wire.StopReason
}

// Spent reports whether nothing is left.
func (a Allowance) Spent() bool { return a.Remaining == 0 }

func allowance(t record.Timebox, used time.Duration, now time.Time) Allowance {
	a := Allowance{Remaining: t.Budget.Value() - used, Limit: wire.StopBudget}
	if deadline := deadlineOf(t); !deadline.IsZero() && (t.Budget == "" || deadline.Sub(now) < a.Remaining) {
		a = Allowance{Remaining: deadline.Sub(now), Limit: wire.StopDeadline}
	}
	if a.Remaining < spentBelow {
		a.Remaining = 0
	}
	return a
}

func deadlineOf(t record.Timebox) time.Time {
	deadline, _ := time.Parse(time.RFC3339, t.Deadline)
	return deadline.UTC()
}

// leaseFor turns a timebox into times on the engine's clock, for a run that begins at start.
func leaseFor(t record.Timebox, booked time.Duration, start time.Time) wire.Lease {
	lease := wire.Lease{Deadline: deadlineOf(t), Grace: t.Grace.Value()}
	if t.Budget != "" {
		lease.BudgetEnd = start.Add(t.Budget.Value() - booked)
	}
	return lease
}

// Package budget turns runs into used time, and timeboxes into leases. It does no I/O.
package budget

import (
	"cmp"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const (
	// StartSlack is how far the supervisor's start may precede the engine's note of it.
	StartSlack = 5 * time.Second
	// spentBelow is a remainder of a budget too small to start anything in.
	spentBelow = 50 * time.Millisecond
)

// run is one start of an instance, as the supervisor's events tell it.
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

// RecordUsage brings a record up to date with an instance: finished runs go into the
// used time, and events into the journal. It returns the time used by the run
// still going. The back end knows only the latest run, and knows it best; earlier
// ones, as after a bare `docker start`, are known from the supervisor's events.
func RecordUsage(s *record.Sandbox, c backend.State, events []wire.Event, now time.Time) (running time.Duration) {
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
	if c.EndUnknown {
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
	s.BookedThrough = Later(s.BookedThrough, c.FinishedAt)
	return 0
}

func isLatest(r run, c backend.State) bool {
	endedBefore := r.lastSeen.Before(c.StartedAt) && (r.stopped != "" || c.Running && r.lastSeen.Before(c.FinishedAt))
	// A run so short that it ended before the engine noted its start is still that run.
	instant := !c.Running && r.lastSeen.Sub(r.began) < spentBelow
	return r.began.After(c.StartedAt.Add(-StartSlack)) && (!endedBefore || instant)
}

func closeRun(s *record.Sandbox, r run, used time.Duration, end time.Time) {
	s.Used, s.Disk.Fingerprints = s.Used+max(0, used), r.fingerprints
	s.LastStop, s.BookedThrough = r.stopped, Later(r.lastSeen, end)
	journalRun(s, r)
	s.Journal.Add(record.Event{Time: s.BookedThrough, Kind: record.Stopped, Reason: string(r.stopped), UsedSeconds: new(Seconds(s.Used))})
}

func journalRun(s *record.Sandbox, r run) {
	var entries []record.Event
	for _, event := range r.events {
		if !event.Time.After(s.Journal.Through) || event.Kind == wire.Beat || event.Kind == wire.Stopped {
			continue
		}
		entry := record.Event{Time: event.Time, Kind: record.Kind(event.Kind), ID: event.ID, Reason: event.Reason, Detail: event.Detail}
		if result := event.Result; result != nil {
			entry.Status, entry.Reason, entry.ExitCode = string(result.Outcome), cmp.Or(string(result.Stop), event.Reason), &result.ExitCode
			if event.Kind == wire.ExecFinished {
				entry.DurationSeconds = new(Seconds(result.Duration))
			}
		}
		entries, s.Journal.Through = append(entries, entry), event.Time
	}
	s.Journal.Add(entries...)
}

// Seconds gives a duration to the millisecond.
func Seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// Later gives the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Unbooked gives a time from which the supervisor's events are all that RecordUsage needs.
func Unbooked(s *record.Sandbox) time.Time {
	if s.BookedThrough.IsZero() {
		return time.Time{}
	}
	return s.BookedThrough.Add(-time.Second)
}

// Estimate gives the time used by a run that is going, as far as the journal tells.
func Estimate(s *record.Sandbox, c backend.State, now time.Time) time.Duration {
	if started, _ := s.Journal.Last(record.Started, ""); c.Running && started.Time.After(s.BookedThrough) {
		return now.Sub(started.Time)
	}
	return 0
}

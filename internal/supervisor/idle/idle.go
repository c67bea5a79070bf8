// Package idle decides when a sandbox with nothing to do stops.
package idle

import (
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Linger is how long a sandbox waits with nobody present. It bridges the gaps
// between a start and its first command, and between the steps of a quick run,
// and it leaves room for a poll and a shutdown within five seconds.
const Linger = 3 * time.Second

// Facts is what the supervisor has observed. Times are zero for what has not happened in this run.
type Facts struct {
	Started time.Time
	// Working says that a command or a terminal that counts is running.
	Working  bool
	LastWork time.Time
	// Held says that a Terraform run is using the sandbox.
	Held bool
	// LastSeen is when a terminal ended or a published port had traffic.
	LastSeen time.Time
	// LastVisit is when somebody asked for one warm window.
	LastVisit time.Time
}

// ShouldStop reports whether the sandbox has no reason left to run at now.
func ShouldStop(p wire.Policy, f Facts, now time.Time) bool {
	if f.Working || p.Mode == wire.ModeKeepAlive {
		return false
	}
	within := func(since time.Time, window time.Duration) bool {
		return !since.IsZero() && now.Before(since.Add(window))
	}
	if within(f.LastVisit, p.WarmWindow) {
		return false
	}
	quietSince := f.LastWork
	if quietSince.IsZero() {
		if within(f.Started, Linger) {
			return false
		}
		quietSince = f.Started
	}
	if p.Mode == wire.ModeStopped {
		return true
	}
	window := p.WarmWindow
	if p.PresenceAware && !f.Held {
		window = min(window, Linger)
	}
	return !within(quietSince, window) && !within(f.LastSeen, p.WarmWindow)
}

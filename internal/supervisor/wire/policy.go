// Package wire is what the provider and the supervisor say to each other.
//
// A sandbox keeps the supervisor it was created with, so every change here must
// be one that older supervisors can ignore and newer providers can do without.
package wire

import "time"

// Paths inside every sandbox. The two mounts are top-level because root in the
// sandbox could rename the parent of a nested one and put its own in place.
const (
	RecordDir = "/.sandbox"
	BinDir    = "/.sandbox-bin"
	Binary    = BinDir + "/supervisor"
	LogDir    = "/.sandbox-logs"
)

// SpareHome is for a user who cannot write to its own. The supervisor makes it HOME only
// if SpareHomeVariable is set, which it is not where the configuration has a HOME.
const (
	SpareHome         = "/home/sandbox"
	SpareHomeVariable = "SANDBOX_SPARE_HOME"
)

// NoNewPrivilegesVariable asks the supervisor to set no_new_privs on all that it starts, in the engine's place.
const NoNewPrivilegesVariable = "SANDBOX_NO_NEW_PRIVILEGES"

// ServiceLog names the service's directory under LogDir. A detached command's is its ID.
const ServiceLog = "service"

// Mode says what a sandbox does when nothing is running in it.
type Mode string

// The modes.
const (
	ModeAuto      Mode = "auto"
	ModeKeepAlive Mode = "keep_alive"
	ModeStopped   Mode = "stopped"
)

// DefaultGrace is the time between TERM and KILL when no timebox sets one.
const DefaultGrace = 2 * time.Second

// Policy is everything the supervisor needs to decide alone when to stop.
type Policy struct {
	Mode          Mode          `json:"mode"`
	WarmWindow    time.Duration `json:"warm_window"`
	IdleTimeout   time.Duration `json:"idle_timeout"`
	PresenceAware bool          `json:"presence_aware"`
	Service       []string      `json:"service,omitempty"`
	TCPPorts      []int         `json:"tcp_ports,omitempty"`
	UDP           bool          `json:"udp,omitempty"`
	// Watch lists the paths, each a [Scope], to fingerprint at a stop, so that a plan need not read them from the stopped disk.
	Watch []string `json:"watch,omitempty"`
	// VisitAt is when somebody asked for one warm window.
	VisitAt time.Time `json:"visit_at,omitzero"`
	Lease   Lease     `json:"lease,omitzero"`

	// The first generation ignores the fields below.

	// ServiceDir is the working directory if empty.
	ServiceDir string  `json:"service_dir,omitempty"`
	Restart    Restart `json:"restart,omitempty"`
	Ready      *Probe  `json:"ready,omitempty"`
	Egress     *Egress `json:"egress,omitempty"`
	// WarnBefore is how long before the lease's end each terminal is told of it.
	WarnBefore time.Duration `json:"warn_before,omitempty"`
}

// TimeLeftFile has the whole seconds until the lease ends, and is absent if nothing limits the run.
const (
	TimeLeftFile     = "/dev/shm/sandbox-time-left"
	TimeLeftVariable = "SANDBOX_TIME_LEFT_FILE"
)

// Generation rises when a release's supervisor can do more. Records have that of each disk's, or none for the first.
const Generation = 2

// Restart says after which exits the service is started again.
type Restart string

// The choices. The empty one is RestartNo.
const (
	RestartNo        Restart = "no"
	RestartOnFailure Restart = "on_failure"
	RestartAlways    Restart = "always"
)

// After reports whether it applies to an exit code.
func (r Restart) After(code int) bool {
	return r == RestartAlways || r == RestartOnFailure && code != 0
}

// Probe says when a sandbox is ready. All that is set must hold.
type Probe struct {
	Port     int           `json:"port,omitempty"`
	HTTPPath string        `json:"http_path,omitempty"`
	Command  []string      `json:"command,omitempty"`
	Timeout  time.Duration `json:"timeout"`
}

// Lease is a timebox in terms that a restart cannot renew: points on the engine's clock.
type Lease struct {
	BudgetEnd time.Time `json:"budget_end,omitzero"`
	// MaxRun also caps a run by its length, because BudgetEnd has to allow for
	// a slow start until the real start time is known.
	MaxRun   time.Duration `json:"max_run,omitempty"`
	Deadline time.Time     `json:"deadline,omitzero"`
	Grace    time.Duration `json:"grace,omitempty"`
	// LiftedAt frees the runs that begin after it.
	LiftedAt time.Time `json:"lifted_at,omitzero"`
}

// End gives the time at which a run that began at started must stop, and why.
// The time is zero when nothing limits the run.
func (l Lease) End(started time.Time) (time.Time, StopReason) {
	if !l.LiftedAt.IsZero() && started.After(l.LiftedAt) {
		return time.Time{}, ""
	}
	end := l.BudgetEnd
	if capped := started.Add(l.MaxRun); l.MaxRun > 0 && capped.Before(end) {
		end = capped
	}
	if !l.Deadline.IsZero() && (end.IsZero() || l.Deadline.Before(end)) {
		return l.Deadline, StopDeadline
	}
	if end.IsZero() {
		return end, ""
	}
	return end, StopBudget
}

// GracePeriod is the time between TERM and KILL.
func (l Lease) GracePeriod() time.Duration {
	if l.BudgetEnd.IsZero() && l.Deadline.IsZero() {
		return DefaultGrace
	}
	return l.Grace
}

// StopReason says why a sandbox stopped.
type StopReason string

// The reasons.
const (
	StopIdle      StopReason = "idle"
	StopBudget    StopReason = "budget"
	StopDeadline  StopReason = "deadline"
	StopRequested StopReason = "requested"
	StopCrashed   StopReason = "crashed"
)

// The reason travels in the exit code too, since a last log line can be lost.
var exitCodes = map[StopReason]int{StopRequested: 0, StopIdle: 80, StopBudget: 81, StopDeadline: 82}

// ExitCode is the supervisor's exit code for the reason.
func (r StopReason) ExitCode() int { return exitCodes[r] }

// ReasonOf reads a container's exit code.
func ReasonOf(exitCode int) StopReason {
	for reason, code := range exitCodes {
		if code == exitCode {
			return reason
		}
	}
	return StopCrashed
}

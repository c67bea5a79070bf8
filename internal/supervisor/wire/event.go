package wire

import "time"

// Kind names an event.
type Kind string

// The events that the supervisor prints.
const (
	Started        Kind = "started"
	Stopped        Kind = "stopped"
	SessionStarted Kind = "session_started"
	SessionEnded   Kind = "session_ended"
	ExecStarted    Kind = "exec_started"
	ExecFinished   Kind = "exec_finished"
	ServiceExited  Kind = "service_exited"
	// Ready and NotReady end a probe. The latter has a Reason, and the end of the service's output.
	Ready    Kind = "ready"
	NotReady Kind = "not_ready"
	// Beat bounds the billed time that a crash can lose. It is not journaled.
	Beat Kind = "beat"
)

// ReasonRestarting is that of a ServiceExited after which the service is started again.
const ReasonRestarting = "restarting"

// ReasonDetached is that of an ExecStarted whose command outlives its client.
const ReasonDetached = "detached"

// Event is one line of the supervisor's standard output, which nothing else in
// the sandbox can write to.
type Event struct {
	// Time rises strictly from one event of a run to the next.
	Time time.Time `json:"time"`
	// Run is when this run began. Every event repeats it so that log rotation loses no billed time.
	Run           time.Time `json:"run"`
	Kind          Kind      `json:"kind"`
	IdleTerminals int       `json:"idle_terminals,omitempty"`
	ID            string    `json:"id,omitempty"`
	Reason        string    `json:"reason,omitempty"`
	// Detail is a command's first words, or the end of the service's output.
	Detail string  `json:"detail,omitempty"`
	Result *Result `json:"result,omitempty"`
	// Fingerprints are of the policy's Watch paths, taken at a stop once nothing else was running.
	Fingerprints map[string]string `json:"fingerprints,omitempty"`
}

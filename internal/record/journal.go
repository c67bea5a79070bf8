package record

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// MaxEvents bounds a journal. Used time is booked apart, so dropping events loses none.
const MaxEvents = 2000

// Kind names an event.
type Kind string

// The kinds.
const (
	Created        Kind = "created"
	Started        Kind = "started"
	SessionStarted Kind = "session_started"
	SessionEnded   Kind = "session_ended"
	ExecStarted    Kind = "exec_started"
	ExecFinished   Kind = "exec_finished"
	ServiceExited  Kind = "service_exited"
	Ready          Kind = "ready"
	NotReady       Kind = "not_ready"
	EgressDenied   Kind = "egress_denied"
	Exported       Kind = "exported"
	Forgotten      Kind = "forgotten"
	Extended       Kind = "extended"
	Stopped        Kind = "stopped"
	Reclaimed      Kind = "reclaimed"
	Reset          Kind = "reset"
	DestroyRefused Kind = "destroy_refused"
	Discarded      Kind = "discarded"
	Lost           Kind = "lost"
	Removed        Kind = "removed"
	// Trimmed stands for the events that were dropped.
	Trimmed Kind = "trimmed"
)

// Event is one line of a journal.
type Event struct {
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	// ID is of the command, session or export.
	ID     string `json:"id,omitempty"`
	Name   string `json:"name,omitempty"`
	Reason string `json:"reason,omitempty"`
	Path   string `json:"path,omitempty"`
	Detail string `json:"detail,omitempty"`
	Status string `json:"status,omitempty"`
	Host   string `json:"host,omitempty"`
	Port   int    `json:"port,omitempty"`

	ExitCode        *int     `json:"exit_code,omitempty"`
	DurationSeconds *float64 `json:"duration_seconds,omitempty"`
	// UsedSeconds is the sandbox's billed time so far.
	UsedSeconds *float64 `json:"used_seconds,omitempty"`
	// Count is how many events a Trimmed or an EgressDenied one stands for.
	Count int `json:"count,omitempty"`
}

// dropArguments is for older supervisors and records, which have the start of a command line, secrets and all.
func (e *Event) dropArguments() {
	if e.Kind == ExecStarted {
		e.Detail = wire.ProgramName(e.Detail)
	}
}

// UnmarshalJSON implements json.Unmarshaler.
func (e *Event) UnmarshalJSON(data []byte) error {
	type plain Event
	err := json.Unmarshal(data, (*plain)(e))
	e.dropArguments()
	return err
}

// Journal is a sandbox's history, in order of time.
type Journal struct {
	Events []Event `json:"events"`
	// Through is the time of the last event taken from the supervisor.
	Through time.Time `json:"through,omitzero"`
}

// Add puts events in their place. Past MaxEvents it drops the oldest but the first.
func (j *Journal) Add(events ...Event) {
	for _, event := range events {
		event.dropArguments()
		j.Events = append(j.Events, event)
	}
	slices.SortStableFunc(j.Events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	if len(j.Events) <= MaxEvents {
		return
	}
	end := len(j.Events) - MaxEvents + 2
	trimmed := Event{Time: j.Events[1].Time, Kind: Trimmed}
	for _, dropped := range j.Events[1:end] {
		trimmed.Count += max(1, dropped.Count)
	}
	j.Events = slices.Replace(j.Events, 1, end, trimmed)
}

// Last finds the latest event of a kind, and of an ID if one is given.
func (j *Journal) Last(kind Kind, id string) (Event, bool) {
	for _, event := range slices.Backward(j.Events) {
		if event.Kind == kind && (id == "" || event.ID == id) {
			return event, true
		}
	}
	return Event{}, false
}

// ReadEvents reads a journal's file, which has one JSON object to a line. name is for messages.
func ReadEvents(file io.Reader, name string) (events []Event, err error) {
	for in := json.NewDecoder(file); in.More(); {
		var event Event
		if err := in.Decode(&event); err != nil {
			return nil, fmt.Errorf("event %d of %s is damaged: %w", len(events)+1, name, err)
		}
		events = append(events, event)
	}
	return events, nil
}

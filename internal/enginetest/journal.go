//go:build unix

package enginetest

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Event is a line of `journal --json`.
type Event struct {
	Time                                   time.Time
	Kind, ID, Reason, Path, Detail, Status string
	ExitCode                               *int     `json:"exit_code"`
	UsedSeconds                            *float64 `json:"used_seconds"`
}

// Events is a journal.
type Events []Event

// Journal reads a sandbox's journal.
func (l *Lab) Journal(sandbox string) Events {
	l.T.Helper()
	var events Events
	for line := range strings.Lines(l.CLI("journal", sandbox, "--json").OK().Stdout) {
		var event Event
		l.Must(json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

// Of gives the events of a kind.
func (e Events) Of(kind string) Events {
	return slices.DeleteFunc(slices.Clone(e), func(event Event) bool { return event.Kind != kind })
}

// Kinds joins the events' kinds with spaces.
func (e Events) Kinds() string {
	var kinds []string
	for _, event := range e {
		kinds = append(kinds, event.Kind)
	}
	return strings.Join(kinds, " ")
}

// Listed is a sandbox in `ls --json`.
type Listed struct {
	ID, Name, Status string
	StopReason       string   `json:"stop_reason"`
	UsedSeconds      float64  `json:"used_seconds"`
	RemainingSeconds *float64 `json:"remaining_seconds"`
	SafeToDestroy    bool     `json:"safe_to_destroy"`
	BlockedBy        []string `json:"blocked_by"`
	Endpoints        map[string]string
}

// Ls describes one sandbox.
func (l *Lab) Ls(sandbox string) Listed {
	l.T.Helper()
	var listing struct{ Sandboxes []Listed }
	l.Must(json.Unmarshal([]byte(l.CLI("ls", sandbox, "--json").OK().Stdout), &listing))
	return listing.Sandboxes[0]
}

// AwaitStatus waits until a sandbox has a status.
func (l *Lab) AwaitStatus(sandbox, status string) {
	l.T.Helper()
	Eventually(l.T, sandbox+" is "+status, func() bool { return l.Ls(sandbox).Status == status })
}

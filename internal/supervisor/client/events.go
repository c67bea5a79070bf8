package client

import (
	"bytes"
	"encoding/json"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// EventLog parses the supervisor's output as it arrives.
type EventLog struct {
	partial []byte
	Events  []wire.Event
}

func (l *EventLog) Write(p []byte) (int, error) {
	const longestLine = 64 << 10
	for line := range bytes.Lines(p) {
		if len(l.partial) < longestLine {
			l.partial = append(l.partial, line...)
		}
		if line[len(line)-1] != '\n' {
			break
		}
		var event wire.Event
		if json.Unmarshal(l.partial, &event) == nil && !event.Run.IsZero() {
			// Of beats in a row, only the last says anything.
			if n := len(l.Events) - 1; n >= 0 && l.Events[n].Kind == wire.Beat && l.Events[n].Run.Equal(event.Run) {
				l.Events = l.Events[:n]
			}
			l.Events = append(l.Events, event)
		}
		l.partial = l.partial[:0]
	}
	return len(p), nil
}

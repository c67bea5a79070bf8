package cli

import (
	"fmt"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/units"
)

// phase is what a sandbox was doing. The order is that of precedence within one cell of the drawing.
type phase int

const (
	phaseStopped phase = iota
	phaseWarm
	phaseActive
)

var phases = [...]struct {
	name string
	mark byte
}{{"stopped", '.'}, {"warm", '-'}, {"active", '#'}}

type span struct {
	phase    phase
	from, to time.Time
}

// spansOf replays a journal. Time under keep_alive counts as warm. The last span runs until now, unless the sandbox is gone.
func spansOf(events []record.Event, now time.Time) []span {
	var spans []span
	var running bool
	work := map[string]bool{}
	for i, event := range events {
		switch event.Kind {
		case record.Started:
			running = true
		case record.Stopped, record.Lost:
			running, work = false, map[string]bool{}
		case record.ExecStarted, record.SessionStarted:
			running, work[event.ID] = true, true
		case record.ExecFinished, record.SessionEnded:
			delete(work, event.ID)
		case record.Removed:
			return spans
		}
		s := span{phase: phaseStopped, from: event.Time, to: now}
		if len(work) > 0 {
			s.phase = phaseActive
		} else if running {
			s.phase = phaseWarm
		}
		if i+1 < len(events) {
			s.to = events[i+1].Time
		}
		if s.to.After(s.from) {
			spans = append(spans, s)
		}
	}
	return spans
}

func drawTimeline(spans []span) string {
	if len(spans) == 0 {
		return "Nothing has happened yet.\n"
	}
	const width = 72
	from, to := spans[0].from, spans[len(spans)-1].to
	cell := func(t time.Time) int { return min(width-1, int(float64(t.Sub(from))/float64(to.Sub(from))*width)) }
	var cells [width]phase
	var totals [len(phases)]time.Duration
	for _, s := range spans {
		totals[s.phase] += s.to.Sub(s.from)
		for i := cell(s.from); i <= cell(s.to.Add(-1)); i++ {
			cells[i] = max(cells[i], s.phase)
		}
	}

	var out strings.Builder
	fmt.Fprintf(&out, "%-*s%s\n", width-len(time.DateTime), from.Local().Format(time.DateTime), to.Local().Format(time.DateTime))
	for _, p := range cells {
		out.WriteByte(phases[p].mark)
	}
	out.WriteString("\n\n")
	for p := phaseActive; p >= phaseStopped; p-- {
		fmt.Fprintf(&out, "%c %-8s%s\n", phases[p].mark, phases[p].name, units.RoughDuration(totals[p]))
	}
	return out.String()
}

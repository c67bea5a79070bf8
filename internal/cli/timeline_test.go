package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/record"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.Local)

func at(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }

// journalOf reads events written as "SECOND KIND [ID]".
func journalOf(lines ...string) (events []record.Event) {
	for _, line := range lines {
		var second int
		var event record.Event
		_, _ = fmt.Sscan(line, &second, &event.Kind, &event.ID)
		event.Time = at(second)
		events = append(events, event)
	}
	return events
}

func TestSpansReplayTheJournal(t *testing.T) {
	for _, test := range []struct {
		name   string
		events []record.Event
		// want has a mark for each of the ten seconds until now.
		want string
	}{
		{"the last state lasts until now", journalOf("0 created", "2 started"), "..--------"},
		{"a removed sandbox has no present", journalOf("0 started", "1 exec_started a", "3 exec_finished a", "4 stopped", "6 removed"), "-##-.."},
		{"overlapping work is active until the last ends", journalOf("0 exec_started a", "1 session_started b", "2 exec_finished a", "5 session_ended b"), "#####-----"},
		{"a crash ends work that never reported", journalOf("0 exec_started a", "2 stopped", "5 started"), "##...-----"},
		{"a loss ends it too", journalOf("0 exec_started a", "2 lost"), "##........"},
		{"work implies a start that was trimmed", journalOf("0 created", "1 trimmed", "4 exec_started a", "6 exec_finished a"), "....##----"},
	} {
		var got strings.Builder
		for _, s := range spansOf(test.events, at(10)) {
			got.WriteString(strings.Repeat(string(phases[s.phase].mark), int(s.to.Sub(s.from).Seconds())))
		}
		if got.String() != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got.String(), test.want)
		}
	}
}

func TestTheTimelineIsToScaleAndShowsTheBriefestWork(t *testing.T) {
	got := drawTimeline(spansOf(journalOf("0 started", "1850 exec_started a", "1851 exec_finished a", "3600 stopped"), at(7200)))
	const want = `2030-01-01 00:00:00                                  2030-01-01 02:00:00
------------------#-----------------....................................

# active  1s
- warm    59m59s
. stopped 1h
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestAJournalWithNoDurationDrawsNothing(t *testing.T) {
	for _, events := range [][]record.Event{nil, journalOf("0 created", "0 removed"), journalOf("20 created")} {
		if got := drawTimeline(spansOf(events, at(10))); got != "Nothing has happened yet.\n" {
			t.Errorf("got %q", got)
		}
	}
}

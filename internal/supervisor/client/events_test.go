package client

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

func TestTheEventLogSurvivesNoiseAndKeepsEachRunsLastBeat(t *testing.T) {
	line := func(second, run, kind string) string {
		return `{"time":"2030-01-01T00:00:` + second + `Z","run":"2030-01-01T00:00:` + run + `Z","kind":"` + kind + `"}` + "\n"
	}
	stream := `ind":"beat"}` + "\n" + line("01", "01", "started") + line("02", "01", "beat") + "{}\n" + strings.Repeat("x", 100<<10) + "\n" +
		line("03", "01", "beat") + line("09", "08", "beat") + `{"time":"2030`
	at := func(second int) time.Time { return time.Date(2030, 1, 1, 0, 0, second, 0, time.UTC) }
	want := []wire.Event{
		{Time: at(1), Run: at(1), Kind: wire.Started}, {Time: at(3), Run: at(1), Kind: wire.Beat}, {Time: at(9), Run: at(8), Kind: wire.Beat},
	}
	for _, size := range []int{1, 7, len(stream)} {
		var log EventLog
		for chunk := range slices.Chunk([]byte(stream), size) {
			if _, err := log.Write(chunk); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(want, log.Events); diff != "" {
			t.Errorf("in writes of %d bytes: %s", size, diff)
		}
	}
}

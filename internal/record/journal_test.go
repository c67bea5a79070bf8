package record

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestLateEventsTakeTheirPlaceAndTiesKeepTheirOrder(t *testing.T) {
	var j Journal
	j.Add(Event{Time: at(0), Kind: Created}, Event{Time: at(5), Kind: Stopped})
	j.Add(Event{Time: at(5), Kind: Exported}, Event{Time: at(1), Kind: Started})
	wantEqual(t, j.Events, []Event{{Time: at(0), Kind: Created}, {Time: at(1), Kind: Started}, {Time: at(5), Kind: Stopped}, {Time: at(5), Kind: Exported}})
}

func TestTrimmingKeepsTheCreationAndCountsWhatItDrops(t *testing.T) {
	j := Journal{Events: []Event{{Time: at(0), Kind: Created}}}
	total := 1
	for _, step := range []struct{ add, dropped int }{{MaxEvents - 1, 0}, {1, 2}, {1, 3}, {2 * MaxEvents, 2*MaxEvents + 3}} {
		var batch []Event
		for range step.add {
			batch = append(batch, Event{Time: at(total), Kind: Started})
			total++
		}
		j.Add(batch...)

		want := []Event{{Time: at(0), Kind: Created}}
		if step.dropped > 0 {
			want = append(want, Event{Time: at(1), Kind: Trimmed, Count: step.dropped})
		}
		for i := 1 + step.dropped; i < total; i++ {
			want = append(want, Event{Time: at(i), Kind: Started})
		}
		wantEqual(t, len(j.Events), MaxEvents)
		wantEqual(t, j.Events, want)
	}
}

func TestLastFindsTheLatestOfAKindAndID(t *testing.T) {
	j := Journal{Events: []Event{{Time: at(1), Kind: Exported, ID: "a"}, {Time: at(2), Kind: Exported, ID: "a"}, {Time: at(3), Kind: Exported, ID: "b"}, {Time: at(4), Kind: Stopped}}}
	for id, want := range map[string]time.Time{"": at(3), "a": at(2), "c": {}} {
		if got, ok := j.Last(Exported, id); !got.Time.Equal(want) || ok == want.IsZero() {
			t.Errorf("Last(%q) = %v, %t; want %v", id, got.Time, ok, want)
		}
	}
}

func save(t *testing.T, dir, id string, events ...Event) {
	t.Helper()
	if err := SaveJournal(dir, id, events); err != nil {
		t.Fatal(err)
	}
}

func TestASavedJournalReplacesTheLastAndIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "journal")
	save(t, dir, fixtureID, journalV1()[:1]...)
	save(t, dir, fixtureID, journalV1()...)
	events, err := LoadJournal(dir, fixtureID)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, events, journalV1())
	if info, err := os.Stat(JournalFile(dir, fixtureID)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

func TestAnAbsentJournalIsToldFromADamagedOne(t *testing.T) {
	dir := t.TempDir()
	if _, err := LoadJournal(dir, fixtureID); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent one gave %v", err)
	}
	if err := WriteFile(JournalFile(dir, fixtureID), []byte("{\"kind\":\"created\"}\n{\"kind\":"), false); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadJournal(dir, fixtureID); err == nil || !strings.Contains(err.Error(), "event 2 of") {
		t.Errorf("a cut one gave %v", err)
	}
}

func TestANameFindsItsLatestJournal(t *testing.T) {
	dir := t.TempDir()
	for id, second := range map[string]int{"a": 1, "b": 3, "c": 2} {
		save(t, dir, id, Event{Time: at(second), Kind: Created, Name: "lab"})
	}
	save(t, dir, "d", Event{Time: at(9), Kind: Created, Name: "other"})
	wantEqual(t, FindJournal(dir, "lab"), "b")
	wantEqual(t, FindJournal(dir, "unknown"), "")
}

func TestSweepRemovesOnlyAbandonedPartialFiles(t *testing.T) {
	dir := t.TempDir()
	abandoned := filepath.Join(dir, "sub", partialPrefix+"old")
	ages := map[string]time.Duration{abandoned: time.Hour, filepath.Join(dir, partialPrefix+"new"): -time.Hour, JournalFile(dir, fixtureID): time.Hour}
	for name, age := range ages {
		if err := errors.Join(WriteFile(name, nil, false), os.Chtimes(name, time.Time{}, time.Now().Add(-age))); err != nil {
			t.Fatal(err)
		}
	}
	for _, dryRun := range []bool{true, false} {
		wantEqual(t, SweepPartial(dir, dryRun), []string{abandoned})
		for name := range ages {
			if _, err := os.Stat(name); (err == nil) != (dryRun || name != abandoned) {
				t.Errorf("with dryRun %t, %s: %v", dryRun, name, err)
			}
		}
	}
}

//go:build linux

package main

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// logRun writes to a stream as one start of the sandbox does.
func logRun(t *testing.T, dir, stream string, writes ...string) {
	t.Helper()
	log := resumeLog(dir, stream)
	for _, s := range writes {
		if n, err := io.WriteString(log, s); n != len(s) || err != nil {
			t.Fatalf("wrote %d of %d bytes: %v", n, len(s), err)
		}
	}
	_ = log.file.Close()
}

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		got[entry.Name()] = string(data)
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %.30q, want %.30q", got, want)
	}
}

func segmentOf(letter string) string { return strings.Repeat(letter, wire.SegmentSize) }

func TestALogKeepsItsLastTwoSegments(t *testing.T) {
	dir := t.TempDir()
	logRun(t, dir, wire.Stdout, "a", segmentOf("a")[1:]+segmentOf("b")+"c", "d")
	wantFiles(t, dir, map[string]string{
		wire.SegmentName(wire.Stdout, wire.SegmentSize):   segmentOf("b"),
		wire.SegmentName(wire.Stdout, 2*wire.SegmentSize): "cd",
	})
}

func TestEachStreamGoesOnWhereTheLastStartLeftIt(t *testing.T) {
	dir := t.TempDir()
	logRun(t, dir, wire.Stdout, segmentOf("a"))
	logRun(t, dir, wire.Stderr, "one ")
	logRun(t, dir, wire.Stdout, "b")
	logRun(t, dir, wire.Stdout, "c")
	logRun(t, dir, wire.Stderr, "two")
	wantFiles(t, dir, map[string]string{
		wire.SegmentName(wire.Stdout, 0):                segmentOf("a"),
		wire.SegmentName(wire.Stdout, wire.SegmentSize): "bc",
		wire.SegmentName(wire.Stderr, 0):                "one two",
	})
}

func TestALogThatCannotBeWrittenDoesNotFailTheProgram(t *testing.T) {
	logRun(t, filepath.Join(t.TempDir(), "deleted"), wire.Stdout, "one", "two")
}

func TestALogDoesNotFollowALink(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	if err := os.Symlink(filepath.Join(elsewhere, "target"), filepath.Join(dir, wire.SegmentName(wire.Stdout, 0))); err != nil {
		t.Fatal(err)
	}
	logRun(t, dir, wire.Stdout, "output")
	wantFiles(t, elsewhere, nil)
}

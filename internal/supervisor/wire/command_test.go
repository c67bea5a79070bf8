package wire

import (
	"bytes"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

// Supervisors of earlier releases read these bytes.
func TestACommandFrameKeepsItsForm(t *testing.T) {
	var out strings.Builder
	err := WriteJSON(&out, FrameCommand, Command{Argv: []string{"ls"}, Env: []string{"A=1"}, Secrets: []string{"B=2"}, Dir: "/", Timeout: time.Second, Stdin: []byte{0xff}, StreamStdin: true})
	const want = "C\x00\x00\x00\x71" + `{"argv":["ls"],"env":["A=1"],"secrets":["B=2"],"dir":"/","timeout":1000000000,"stdin":"/w==","stream_stdin":true}`
	if out.String() != want || err != nil {
		t.Errorf("got %q, %v; want %q", out.String(), err, want)
	}
}

func TestFramesSurviveShortReads(t *testing.T) {
	frames := []struct {
		kind    Frame
		payload string
	}{{FrameAccepted, ""}, {FrameStdout, "\x00\xff\n"}, {FrameStderr, strings.Repeat("x", 70000)}}
	var stream bytes.Buffer
	for _, f := range frames {
		if err := WriteFrame(&stream, f.kind, []byte(f.payload)); err != nil {
			t.Fatal(err)
		}
	}
	for _, f := range frames {
		if kind, payload, err := ReadFrame(iotest.OneByteReader(&stream)); kind != f.kind || string(payload) != f.payload || err != nil {
			t.Errorf("got %c with %d bytes, %v; want %c with %d", kind, len(payload), err, f.kind, len(f.payload))
		}
	}
}

func TestAFrameCutAnywhereIsAnError(t *testing.T) {
	const whole = "O\x00\x00\x00\x02hi"
	for n := range len(whole) {
		if _, _, err := ReadFrame(strings.NewReader(whole[:n])); err == nil {
			t.Errorf("%q was read as a frame", whole[:n])
		}
	}
}

func TestTextIsNotTakenForAHugeFrame(t *testing.T) {
	if _, _, err := ReadFrame(strings.NewReader("OCI runtime exec failed")); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"
	"testing/iotest"

	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/problem"
)

func TestJSONIsOneLineOfASCIIThatReadsBack(t *testing.T) {
	want := logRow{Source: "service", Text: "é 😀 \x1b[2J \x7f \u009b \u202e\n\"\\"}
	var out strings.Builder
	if err := printJSON(&out, want); err != nil {
		t.Fatal(err)
	}
	line, ended := strings.CutSuffix(out.String(), "\n")
	if !ended || strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Errorf("got %q", out.String())
	}
	var got logRow
	if err := json.Unmarshal([]byte(line), &got); got != want || err != nil {
		t.Errorf("it reads as %#v, %v", got, err)
	}
}

func TestAListingKeepsItsJSONShape(t *testing.T) {
	var out strings.Builder
	err := printJSON(&out, listing{
		Sandboxes:  []listedSandbox{{sandboxRow: sandboxRow{ID: "sbx-1", Name: "lab", Image: "busybox", Mode: "auto", Status: "warm"}, BlockedBy: []string{"stale"}, PendingExports: []string{"/out"}}},
		Workspaces: []workspaceRow{}, Templates: []templateRow{},
	})
	const want = `{"sandboxes":[{"id":"sbx-1","name":"lab","image":"busybox","mode":"auto","status":"warm","used_seconds":0,"remaining_seconds":null,` +
		`"safe_to_destroy":false,"blocked_by":["stale"],"pending_exports":["/out"]}],"workspaces":[],"templates":[]}` + "\n"
	if out.String() != want || err != nil {
		t.Errorf("got %s, %v", out.String(), err)
	}
}

func TestACellCannotAddRowsColumnsOrControlCodes(t *testing.T) {
	var out strings.Builder
	err := printTable(&out, [][]string{{"a\tb\nc", "\x1b[2J"}, {"\xff\f", "last", ""}})
	const want = `a\tb\nc  \x1b[2J
\xff\f   last
`
	if out.String() != want || err != nil {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestAListingShowsWhatIsLeftAndWhatIsUnsafe(t *testing.T) {
	var out strings.Builder
	err := listing{
		Sandboxes: []listedSandbox{
			{sandboxRow: sandboxRow{Name: "a", ID: "sbx-1", Status: "active", UsedSeconds: 61.2, RemainingSeconds: new(538.8)}, BlockedBy: []string{"active session", "stale"}},
			{sandboxRow: sandboxRow{Name: "b", ID: "sbx-2", Status: "stopped", StopReason: "budget", UsedSeconds: 6, RemainingSeconds: new(0.0)}, SafeToDestroy: true},
			{sandboxRow: sandboxRow{Name: "c", ID: "sbx-3", Status: "reclaimed", StopReason: "idle"}, SafeToDestroy: true},
		},
		Workspaces: []workspaceRow{{Name: "app", ID: "wsp-1", countdown: "in 3d"}},
	}.print(&out)
	const want = `SANDBOX  ID     STATUS            USED  LEFT   DESTROY
a        sbx-1  active            1m1s  8m59s  blocked: active session, stale
b        sbx-2  stopped (budget)  6s    spent  safe
c        sbx-3  reclaimed         0s    -      safe

WORKSPACE  ID     USED BY  EXPIRES
app        wsp-1  -        in 3d
`
	if out.String() != want || err != nil {
		t.Errorf("got %v and:\n%s", err, out.String())
	}
}

func TestExitCodesTellFailuresApart(t *testing.T) {
	for want, err := range map[int]error{
		1: errors.New("no space"), 2: usage(errors.New("bad flag")), 3: guard.ErrBlocked, 4: problem.ErrGone,
		5: problem.ErrUnreachable, 7: exitAs(7), 130: context.Canceled,
	} {
		if got := exitCode(fmt.Errorf("wrapped: %w", err)); got != want {
			t.Errorf("%q exits with %d, want %d", err, got, want)
		}
	}
}

func TestAVariableWithNoValueIsASecretFromTheEnvironment(t *testing.T) {
	t.Setenv("CLI_TEST_TOKEN", "hunter2")
	plain, secrets, err := readEnv([]string{"CLI_TEST_TOKEN", "A=b=c", "EMPTY="})
	if err != nil || !maps.Equal(plain, map[string]string{"A": "b=c", "EMPTY": ""}) || !maps.Equal(secrets, map[string]string{"CLI_TEST_TOKEN": "hunter2"}) {
		t.Errorf("got %q, %q, %v", plain, secrets, err)
	}
	for _, flag := range []string{"CLI_TEST_UNSET", "=value", ""} {
		if _, _, err := readEnv([]string{flag}); exitCode(err) != exitUsage {
			t.Errorf("--env %q gave %v", flag, err)
		}
	}
}

func TestEachSubcommandHasExamplesThatParse(t *testing.T) {
	for _, listed := range new(app).root().Commands() {
		if listed.Example == "" {
			t.Errorf("%s has no example", listed.Name())
		}
		for line := range strings.Lines(listed.Example) {
			line, _, _ = strings.Cut(strings.ReplaceAll(line, " > ", " | "), " | ")
			command, args, err := new(app).root().Find(strings.Fields(line)[1:])
			if err == nil {
				err = cmp.Or(command.ParseFlags(args), command.ValidateArgs(command.Flags().Args()))
			}
			if err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

func TestPortsAreReadAsDockerSpellsThem(t *testing.T) {
	for typed, want := range map[string]string{
		"80": "{80 0 127.0.0.1 tcp}", "8080:80": "{80 8080 127.0.0.1 tcp}", ":80": "{80 0 127.0.0.1 tcp}", "0.0.0.0::53/udp": "{53 0 0.0.0.0 udp}", "[::1]:1:2": "{2 1 ::1 tcp}",
		"0": "", "65536": "", "a:80": "", "host:1:2": "", "80/sctp": "", "": "",
	} {
		var c creation
		if err := c.addPort(typed); (err != nil) != (want == "") || err == nil && fmt.Sprint(c.config.Ports[0]) != want {
			t.Errorf("%q gave %v, %v", typed, c.config.Ports, err)
		}
	}
}

func TestOnlyTheTwoKeysInARowLeave(t *testing.T) {
	keys := &untilLeaving{keys: bufio.NewReader(iotest.OneByteReader(strings.NewReader("a\x10b\x11\x10\x10\x11c")))}
	if passed, err := io.ReadAll(keys); string(passed) != "a\x10b\x11\x10" || err != nil || !keys.left.Load() {
		t.Errorf("got %q, %v", passed, err)
	}
}

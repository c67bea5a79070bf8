package record

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const secret = "Q7MZ3K2ABC"

func encoded[T Document](t *testing.T, revision uint64, doc T) []byte {
	t.Helper()
	data, err := encodeSlot(revision, doc, secret)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// policyOf reads a slot as the supervisor does.
func policyOf(t *testing.T, slot []byte) (policy wire.Policy) {
	t.Helper()
	_, body, err := wire.ReadSection(bufio.NewReader(bytes.NewReader(slot)))
	if err = errors.Join(err, json.Unmarshal(body, &policy)); err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestRecordsRoundTrip(t *testing.T) {
	wantSlot(t, encoded(t, 1, sandboxV1()), 1, sandboxV1())
	wantSlot(t, encoded(t, 2, firstRevisionV1()), 2, firstRevisionV1())
	wantSlot(t, encoded(t, 1<<40, workspaceV1()), 1<<40, workspaceV1())
}

func TestThePolicyKeepsTheFormThatOldSupervisorsRead(t *testing.T) {
	want := wire.Policy{
		Mode: wire.ModeKeepAlive, WarmWindow: 90 * time.Second, IdleTimeout: 24 * time.Hour, PresenceAware: true,
		Service: []string{"httpd", "-f"}, TCPPorts: []int{80}, UDP: true, VisitAt: at(2), Lease: sandboxV1().Lease, Watch: []string{"/work/out"},
	}
	wantEqual(t, policyOf(t, fixture(t, "sandbox.record")), want)
	// They ignore this.
	want.WarnBefore = 2 * time.Minute
	wantEqual(t, policyOf(t, encoded(t, 1, sandboxV1())), want)
}

func TestSetupRunsWithNoServiceAndNoLease(t *testing.T) {
	s := sandboxV1()
	s.Disk.State = DiskPreparing
	wantEqual(t, s.Policy(), wire.Policy{Mode: wire.ModeAuto, PresenceAware: true, WarmWindow: time.Minute})
}

func TestANewerFormatIsRefusedWhateverItsShape(t *testing.T) {
	_, err := Unmarshal[Sandbox](fmt.Appendf(nil, `{"format":%d,"record":["anything"]}`, Format+1))
	if !errors.Is(err, ErrNewerFormat) || !strings.Contains(err.Error(), "Upgrade the provider") {
		t.Errorf("got %v", err)
	}
}

func TestWhatIsNotARecordIsAnError(t *testing.T) {
	for _, data := range []string{"", "null", "{}", `{"record":{}}`, `{"format":-1,"record":{}}`, `{"format":1}`, `{"format":1,"record":{"used":"1h"}}`} {
		if _, err := Unmarshal[Sandbox]([]byte(data)); err == nil || errors.Is(err, ErrNewerFormat) {
			t.Errorf("%q gave %v", data, err)
		}
	}
}

func TestASlotCutAnywhereIsTorn(t *testing.T) {
	whole := encoded(t, 3, workspaceV1())
	for n := range whole {
		if _, _, err := OpenSlot(whole[:n], secret); !errors.Is(err, wire.ErrTorn) {
			t.Fatalf("the first %d bytes gave %v", n, err)
		}
	}
}

func TestASlotWithSectionsOfTwoRevisionsIsTorn(t *testing.T) {
	mixed := wire.AppendSection(wire.AppendSection(nil, 5, []byte("{}")), 3, fixture(t, "first-revision.label"))
	if _, _, err := OpenSlot(mixed, secret); !errors.Is(err, wire.ErrTorn) {
		t.Errorf("got %v", err)
	}
}

func TestARecordTooLargeToReadIsNotWritten(t *testing.T) {
	s := Sandbox{Spec: spec.Sandbox{Setup: []string{strings.Repeat("x", wire.MaxSection)}}}
	if _, err := encodeSlot(1, s, secret); err == nil || !strings.Contains(err.Error(), "over its limit") {
		t.Errorf("got %v", err)
	}
}

// FuzzOpenSlot also reads its input as a bare record, as in a label, since a mutation seldom passes a checksum.
func FuzzOpenSlot(f *testing.F) {
	for _, name := range []string{"sandbox.record", "workspace.record", "first-revision.label"} {
		data := fixture(f, name)
		f.Add(data)
		f.Add(data[:len(data)/2])
		if _, body, err := OpenSlot(data, secret); err == nil {
			f.Add(body)
		}
	}
	for _, seed := range []string{"", "1 -1 0\n", "1 33554433 0\n", `{"format":2}`, `{"format":1,"record":null}`, `{"format":1,"record":{"spec":{"warm_window":"1e9d"},"disk":{"state":"ready"}}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, body, err := OpenSlot(data, secret); err == nil {
			data = body
		}
		checkRewrite[Sandbox](t, data)
		checkRewrite[Workspace](t, data)
	})
}

// checkRewrite holds that whatever is read, and can be written, reads back as the same record.
func checkRewrite[T Document](t *testing.T, data []byte) {
	doc, err := Unmarshal[T](data)
	if err != nil {
		return
	}
	first, err := encodeSlot(1, *doc, secret)
	if err != nil {
		return
	}
	_, body, err := OpenSlot(first, secret)
	if err == nil {
		doc, err = Unmarshal[T](body)
	}
	if err != nil {
		t.Fatalf("%q cannot be read back: %v", first, err)
	}
	if _, second, _ := OpenSlot(encoded(t, 1, *doc), secret); !bytes.Equal(body, second) {
		t.Fatalf("%q became %q", body, second)
	}
}

func TestASlotShowsTheSandboxOnlyItsPolicy(t *testing.T) {
	s := sandboxV1()
	s.Spec.Setup, s.HostDirs = []string{"private setup"}, map[string]string{"data": "/private/data"}
	s.Spec.Files = map[string]spec.File{"/key": {Content: "private key"}}
	s.Journal.Add(Event{Detail: "private event"})
	slot := encoded(t, 1, s)
	if bytes.Contains(slot, []byte("private")) {
		t.Errorf("the slot is readable: %q", slot)
	}
	if _, _, err := OpenSlot(slot, "another"); !errors.Is(err, errWrongSecret) {
		t.Errorf("another secret gave %v", err)
	}
}

func encodeSlot[T Document](revision uint64, doc T, secret string) ([]byte, error) {
	document, err := Marshal(doc)
	if err != nil {
		return nil, err
	}
	return EncodeSlot(revision, document, doc.Policy(), secret)
}

package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var fixtures = []string{"../dir/testdata/v1/work.manifest", "../dir/testdata/v1/work.tar.gz.manifest"}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestADamagedManifestIsRefused(t *testing.T) {
	data, err := os.ReadFile(fixtures[0])
	check(t, err)
	whole := string(data)
	lines := strings.SplitAfter(whole, "\n")
	for name, text := range map[string]string{
		"empty":           "",
		"no version":      strings.Replace(whole, `"version":1`, `"version":0`, 1),
		"last line gone":  strings.Join(lines[:len(lines)-2], ""),
		"line added":      whole + lines[2],
		"out of order":    lines[0] + lines[1] + lines[3] + lines[2] + strings.Join(lines[4:], ""),
		"mode changed":    strings.Replace(whole, "4755", "0755", 1),
		"total changed":   strings.Replace(whole, `"files":2`, `"files":3`, 1),
		"path leads out":  strings.Replace(whole, `"note"`, `"../note"`, 1),
		"line is endless": lines[0] + strings.Repeat("x", 2*maxLineBytes),
	} {
		if _, err := Read(strings.NewReader(text)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzPlainFileLinesParseAsJSONWould(f *testing.F) {
	const line = `{"path":"note","type":"file","mode":"0644","mtime":17,"size":8,"sha256":"2b"}`
	if _, ok := parsePlainFile(line); !ok {
		f.Fatal("the commonest line takes the slow path")
	}
	for _, edit := range [][2]string{{"", ""}, {"note", `a\nb`}, {"note", "\xff"}, {"note", `a","uid":1,"x":"`}, {":8", ":08"}, {":17", ":+1"}, {"}", "}}"}} {
		f.Add(strings.Replace(line, edit[0], edit[1], 1))
	}
	f.Fuzz(func(t *testing.T, line string) {
		if got, ok := parsePlainFile(line); ok {
			var want entryLine
			check(t, json.Unmarshal([]byte(line), &want))
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	})
}

func FuzzManifest(f *testing.F) {
	for _, name := range fixtures {
		data, err := os.ReadFile(name)
		check(f, err)
		f.Add(data)
		f.Add(data[:len(data)/2])
	}
	f.Add([]byte(`{"version":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Read(bytes.NewReader(data))
		if errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewer) {
			return
		}
		check(t, err)
		var rewritten bytes.Buffer
		check(t, m.Write(&rewritten))
		again, err := Read(&rewritten)
		check(t, err)
		if !slices.Equal(again.Entries, m.Entries) {
			t.Error("the entries change when they are written again")
		}
	})
}

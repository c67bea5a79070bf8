//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTree makes a tree with the file "d/f".
func newTree(t *testing.T) string {
	t.Helper()
	root := t.TempDir() + "/tree"
	must(t, os.MkdirAll(root+"/d", 0o755))
	must(t, os.WriteFile(root+"/d/f", []byte("one"), 0o644))
	return root
}

func listOf(t *testing.T, root string, alone func() bool) (entries map[string]wire.Listed, listing wire.Listing) {
	t.Helper()
	var out bytes.Buffer
	must(t, list(&out, root, alone))
	for entries = map[string]wire.Listed{}; ; {
		kind, payload, err := wire.ReadFrame(&out)
		must(t, err)
		if kind == wire.FrameListEnd {
			must(t, json.Unmarshal(payload, &listing))
			return entries, listing
		}
		listed, _ := wire.ParseListed(payload)
		entries[listed.Path] = listed
	}
}

// settled lists a tree once its last change is old enough.
func settled(t *testing.T, root string) (map[string]wire.Listed, wire.Listing) {
	t.Helper()
	for {
		if entries, listing := listOf(t, root, func() bool { return true }); listing.Still {
			return entries, listing
		}
	}
}

func send(root string, wanted wire.Listed) (*tar.Reader, error) {
	var in, out bytes.Buffer
	err := errors.Join(wire.WriteListed(&in, wanted), wire.WriteFrame(&in, wire.FrameListEnd, nil), sendWanted(&out, &in, root))
	return tar.NewReader(&out), err
}

func TestListingIsStillOnlyIfNothingCouldWrite(t *testing.T) {
	root := newTree(t)
	_, listing := settled(t, root)
	if sum, err := fingerprint(root); err != nil || sum != listing.Fingerprint {
		t.Fatalf("a scan gives %q, %v, and a listing %q", sum, err, listing.Fingerprint)
	}
	if _, listing = listOf(t, root, func() bool { return false }); listing.Still {
		t.Error("it is still with another process running")
	}
	if _, listing = listOf(t, root, func() bool { return os.WriteFile(root+"/d/f", []byte("two"), 0o644) == nil }); listing.Still {
		t.Error("it is still with a write after it began")
	}
}

func TestEntryIsSentOnlyAsItWasListed(t *testing.T) {
	root := newTree(t)
	entries, _ := settled(t, root)
	archive, err := send(root, entries["d/f"])
	must(t, err)
	header, err := archive.Next()
	must(t, err)
	if body, _ := io.ReadAll(archive); header.Name != "tree/d/f" || string(body) != "one" {
		t.Fatalf("it sent %q with %q", header.Name, body)
	}

	info, err := os.Stat(root + "/d/f")
	must(t, err)
	must(t, errors.Join(os.WriteFile(root+"/d/f", []byte("two"), 0o644), os.Chtimes(root+"/d/f", info.ModTime(), info.ModTime())))
	if _, err := send(root, entries["d/f"]); !errors.Is(err, errChanged) {
		t.Fatalf("a file with its old size and mtime gave %v", err)
	}
}

func TestScanThatIsSharedOutSeesEachEntryOnce(t *testing.T) {
	root := newTree(t)
	for i := range 3 * scanBatch {
		dir := fmt.Sprintf("%s/%d/%d", root, i%7, i%5)
		must(t, errors.Join(os.MkdirAll(dir, 0o755), os.Symlink("/", fmt.Sprint(dir, "/", i)), os.WriteFile(fmt.Sprint(root, "/d/", i), nil, 0o644)))
	}
	entries, listing := settled(t, root)
	var count int
	var sum uint64
	must(t, filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		must(t, errors.Join(err, syscall.Lstat(name, &stat)))
		rel := strings.TrimPrefix(name[len(root):], "/")
		mark := markOf([]byte(rel), &stat)
		if count, sum = count+1, sum+mark; entries[rel].Mark != mark {
			t.Errorf("%q is listed as %+v", rel, entries[rel])
		}
		return nil
	}))
	if want := fmt.Sprintf("%d-%016x", count, sum); listing.Fingerprint != want || len(entries) != count {
		t.Fatalf("it lists %d entries with the fingerprint %s, want %s", len(entries), listing.Fingerprint, want)
	}
}

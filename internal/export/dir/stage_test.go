//go:build unix

package dir

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/export/tartest"
)

func awkward() box {
	return box{
		"plain":                  tartest.File("hello"),
		"empty":                  tartest.File(""),
		"unreadable":             tartest.File("secret").WithMode(0),
		"setuid":                 tartest.File("#!/bin/sh").WithMode(0o6755),
		"owned":                  {Flag: tar.TypeReg, Body: "x", Mode: 0o640, UID: 1 << 22, Mtime: 77},
		"big":                    tartest.File(strings.Repeat("0123456789", chunkSize/4) + strings.Repeat("\x00", 3*holeSize)),
		"locked":                 tartest.Dir(0o555),
		"locked/run":             tartest.File("x").WithMode(0o755),
		"sealed":                 tartest.Dir(0),
		"sealed/a":               tartest.File("a"),
		"sticky":                 tartest.Dir(0o1777),
		"new\nline\r and\\slash": tartest.File("n"),
		"-résumé *":              tartest.File("r"),
		"dangling":               tartest.Symlink("nowhere"),
		"absolute":               tartest.Symlink("/absent/\xfe"),
		"up":                     tartest.Symlink("../.."),
		"up-again":               tartest.Hardlink("up"),
		"z-big":                  tartest.Hardlink("big"),
		"z-plain":                tartest.Hardlink("plain"),
		"pipe":                   {Flag: tar.TypeFifo, Mode: 0o600},
		"tty":                    {Flag: tar.TypeChar, Mode: 0o600, Major: 5},
		strings.Repeat("n", 255): tartest.File("long"),
	}
}

func sha256sum(t *testing.T, destination, name string) error {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs GNU sha256sum")
	}
	cmd := exec.CommandContext(t.Context(), "sha256sum", "--strict", "-c", metaDir+"/"+manifest.Stem(name)+checksumsExt)
	cmd.Dir = destination
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func TestAwkwardFilesArriveWhole(t *testing.T) {
	b := awkward()
	if runtime.GOOS == "linux" {
		b["latin-\xe9"] = tartest.File("l")
	}
	for _, format := range formats {
		t.Run(string(format), func(t *testing.T) {
			spec := newSpec(t)
			spec.Format = format
			var files int
			var size int64
			spec.Progress = func(f int, b int64) { files, size = f, b }
			c, notes := exportWith(t, b, spec, Options{})
			equal(t, c.Path, spec.Output())
			equal(t, files, c.Files)
			equal(t, size, c.Bytes)
			holds(t, spec, b)
			if format == export.Directory {
				equal(t, strings.Join(notes.Special, " "), "pipe tty")
				equal(t, os.SameFile(stat(t, c.Path+"/big"), stat(t, c.Path+"/z-big")), true)
			} else {
				equal(t, len(notes.Special), 0)
				equal(t, c.SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, c.Path)))))
			}
			check(t, sha256sum(t, spec.Destination, spec.OutputName()))
		})
	}
}

func TestChecksumsCoverOddOutputs(t *testing.T) {
	for _, name := range []string{"-", "a\\b", strings.Repeat("é", 127)} {
		spec := newSpec(t)
		spec.Origin.Path = "/work/" + name
		c := exportOnce(t, box{name: tartest.File("x")}, spec)
		check(t, sha256sum(t, spec.Destination, name))
		tamper(t, c.Path)
		fails(t, sha256sum(t, spec.Destination, name), nil, "FAILED")
	}
	spec := newSpec(t)
	exportOnce(t, box{"only a link": tartest.Symlink("x")}, spec)
	check(t, sha256sum(t, spec.Destination, "work"))
}

func TestOneFileIsNamedAfterTheDeclaredPath(t *testing.T) {
	spec := newSpec(t)
	spec.Origin.Path, spec.ReadPath = "/latest", "/work/run-7"
	c := exportOnce(t, box{"run-7": tartest.File("")}, spec)
	equal(t, c.Path, spec.Destination+"/latest")
	equal(t, c.SHA256, fmt.Sprintf("%x", sha256.Sum256(nil)))
	equal(t, compare(t, c, box{"run-7": tartest.File("x")}, spec), "changed latest")
}

func TestNothingToExport(t *testing.T) {
	spec := newSpec(t)
	_, err := Stage(t.Context(), box{}, spec, Options{})
	fails(t, err, export.ErrEmpty)
	spec.Exclude = []string{"a"}
	_, err = Stage(t.Context(), box{"a/b": tartest.File("x")}, spec, Options{})
	fails(t, err, export.ErrEmpty, "excluded")
	spec.Origin.Path = "/work/misspelt"
	_, err = Stage(t.Context(), box{}, spec, Options{})
	fails(t, err, fs.ErrNotExist)
	spec.Origin.Path = "/work/pipe"
	_, err = Stage(t.Context(), awkward(), spec, Options{})
	fails(t, err, nil, "special file", "tar.gz")
	onlyHolds(t, spec.Destination, metaDir)
}

func TestAHardLinkOutlivesItsExcludedFirstName(t *testing.T) {
	b := box{"cache/blob": tartest.File("bytes"), "x": tartest.Hardlink("cache/blob"), "y/z": tartest.Hardlink("cache/blob")}
	for _, format := range formats {
		spec := newSpec(t)
		spec.Format, spec.Exclude = format, []string{"cache"}
		equal(t, exportOnce(t, b, spec).Files, 2)
		holds(t, spec, b)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

// oneFile streams a file of any size without holding it.
func oneFile(size int64, body io.Reader) export.Source {
	return tartest.SourceFunc(func() (io.ReadCloser, error) {
		var head bytes.Buffer
		err := tar.NewWriter(&head).WriteHeader(&tar.Header{Name: "work", Size: size, Mode: 0o644})
		return io.NopCloser(io.MultiReader(&head, io.LimitReader(body, size), io.LimitReader(zeros{}, 1536))), err
	})
}

func TestAHoleStaysAHoleInFlatMemory(t *testing.T) {
	const size = 256 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c := exportOnce(t, oneFile(size, zeros{}), newSpec(t))
	runtime.ReadMemStats(&after)
	info := stat(t, c.Path)
	equal(t, info.Size(), size)
	if st, _ := info.Sys().(*syscall.Stat_t); st.Blocks > 2048 {
		t.Errorf("the hole takes %d blocks", st.Blocks)
	}
	// The race detector makes sync.Pool drop a quarter of what it is given.
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/2 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

func failing(step, name string, err error) Options {
	return Options{faults: func(s, n string) error {
		if s == step && n == name {
			return err
		}
		return nil
	}}
}

func TestNamesTheDiskCannotHoldSuggestAnArchive(t *testing.T) {
	_, err := Stage(t.Context(), box{"A/x": tartest.File("1"), "a/x": tartest.File("2")}, newSpec(t), failing("create", "a", syscall.EEXIST))
	fails(t, err, nil, `"work/A" and "work/a"`, "tar.gz")
	_, err = Stage(t.Context(), box{"d/X": tartest.File("1"), "d/x": tartest.File("2")}, newSpec(t), failing("create", "d/x", syscall.EEXIST))
	fails(t, err, nil, `"work/d/X" and "work/d/x"`, "tar.gz")
	_, err = Stage(t.Context(), box{"\x1b" + strings.Repeat("n", 300): tartest.File("")}, newSpec(t), Options{})
	fails(t, err, syscall.ENAMETOOLONG, "tar.gz", `\x1b`)
	equal(t, strings.Contains(err.Error(), "\x1b"), false)
}

func TestPathsLongerThanTheHostsLimitWork(t *testing.T) {
	spec := newSpec(t)
	c := exportOnce(t, box{strings.Repeat(strings.Repeat("d", 254)+"/", 15) + strings.Repeat("f", 255): tartest.File("x")}, spec)
	equal(t, verify(t, c, true), "")
}

func TestADirectoryTooDeepForTheEngineIsRefusedEvenIfExcluded(t *testing.T) {
	spec := newSpec(t)
	spec.Exclude = []string{"d*"}
	_, err := Stage(t.Context(), box{"a": tartest.File("x"), strings.Repeat(strings.Repeat("d", 254)+"/", 16) + "file": tartest.File("x")}, spec, Options{})
	fails(t, err, export.ErrTooLarge, "move it up")
}

func TestADestinationMayPassThroughALink(t *testing.T) {
	parent := t.TempDir()
	check(t, os.Mkdir(parent+"/réel", 0o755))
	check(t, os.Symlink(parent+"/réel", parent+"/a link"))
	exportOnce(t, box{"a": tartest.File("x")}, specIn(parent+"/a link/new/out"))
	equal(t, read(t, filepath.Join(parent, "réel/new/out/work/a")), "x")
}

func TestAFullDiskLeavesThePreviousCopy(t *testing.T) {
	spec, old := newSpec(t), box{"a": tartest.File("old")}
	exportOnce(t, old, spec)
	_, err := Stage(t.Context(), large(), spec, failing("create", "d2/f002", syscall.ENOSPC))
	fails(t, err, syscall.ENOSPC, "is full", spec.Destination)
	holds(t, spec, old)
	equal(t, len(litter(spec)), 0)
}

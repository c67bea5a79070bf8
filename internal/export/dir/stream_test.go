//go:build unix

package dir

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/tartest"
)

var top = tartest.Dir(0o755).At("work/")

func invalidStreams() map[string]tartest.Raw {
	return map[string]tartest.Raw{
		"no entries":                tartest.Pack(),
		"not tar":                   tartest.Raw(strings.Repeat("x", 2048)),
		"dot dot":                   tartest.Pack(top, tartest.File("x").At("work/../x")),
		"leading dot dot":           tartest.Pack(top, tartest.File("x").At("../x")),
		"absolute":                  tartest.Pack(top, tartest.File("x").At("/work/x")),
		"another root":              tartest.Pack(top, tartest.File("x").At("worker/x")),
		"empty element":             tartest.Pack(top, tartest.File("x").At("work//x")),
		"no root":                   tartest.Pack(tartest.File("x").At("work/x")),
		"no parent":                 tartest.Pack(top, tartest.File("x").At("work/a/x")),
		"under a link":              tartest.Pack(top, tartest.Symlink("../../../..").At("work/l"), tartest.File("x").At("work/l/x")),
		"under a file":              tartest.Pack(tartest.File("x").At("work"), tartest.File("x").At("work/x")),
		"over a link":               tartest.Pack(top, tartest.Symlink("../../../../x").At("work/l"), tartest.File("x").At("work/l")),
		"root twice":                tartest.Pack(top, top),
		"link without a target":     tartest.Pack(top, tartest.Symlink("").At("work/l")),
		"hard link out of the tree": tartest.Pack(top, tartest.Hardlink("../x").At("work/h")),
		"hard link to a directory":  tartest.Pack(top, tartest.Hardlink("work").At("work/h")),
		"hard link to itself":       tartest.Pack(top, tartest.Hardlink("work/h").At("work/h")),
		"unknown type":              tartest.Pack(top, tartest.Node{Flag: 'Z'}.At("work/x")),
	}
}

func TestInvalidStreamsAreRefusedAndLeaveNothing(t *testing.T) {
	for name, stream := range invalidStreams() {
		t.Run(name, func(t *testing.T) {
			for _, format := range formats {
				spec := newSpec(t)
				spec.Format = format
				_, err := Stage(t.Context(), stream, spec, Options{})
				fails(t, err, export.ErrBadStream)
				onlyHolds(t, filepath.Dir(spec.Destination), "out")
				onlyHolds(t, spec.Destination, metaDir)
				equal(t, len(litter(spec)), 0)
			}
		})
	}
}

func onlyHolds(t tb, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Name())
	}
	equal(t, strings.Join(got, " "), strings.Join(want, " "))
}

func TestAnEngineErrorIsNotBlamedOnTheDestination(t *testing.T) {
	spec, old := newSpec(t), box{"a": tartest.File("old")}
	exportOnce(t, old, spec)
	half := tartest.Pack(top, tartest.File(strings.Repeat("b", 4*chunkSize)).At("work/big"))[:2*chunkSize]
	_, err := Stage(t.Context(), tartest.SourceFunc(func() (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(bytes.NewReader(half), iotest.ErrReader(fs.ErrPermission))), nil
	}), spec, Options{})
	fails(t, err, fs.ErrPermission, "from the sandbox")
	equal(t, strings.Contains(err.Error(), "read-only"), false)
	holds(t, spec, old)
}

func TestCancellingEndsAStalledRead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	go func() {
		_, _ = w.Write(tartest.Pack(top)[:512])
		cancel()
	}()
	_, err := Stage(ctx, tartest.SourceFunc(func() (io.ReadCloser, error) { return r, nil }), newSpec(t), Options{})
	fails(t, err, context.Canceled)
}

func FuzzExtract(f *testing.F) {
	for _, stream := range invalidStreams() {
		f.Add([]byte(stream))
	}
	f.Add([]byte(tartest.Pack(top, tartest.Dir(0o555).At("work/d/"), tartest.File("x").WithMode(0o4755).At("work/d/f"),
		tartest.Hardlink("work/d/f").At("work/h"), tartest.Symlink("../..").At("work/l"), tartest.Node{Flag: tar.TypeFifo}.At("work/p"))))
	f.Add([]byte(tartest.Pack(tartest.File("one file").At("work"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		spec := newSpec(t)
		spec.MaxSize = 1 << 20
		c, _, err := tryExport(t.Context(), tartest.Raw(data), spec, Options{})
		onlyHolds(t, filepath.Dir(spec.Destination), "out")
		equal(t, len(litter(spec)), 0)
		if err != nil {
			onlyHolds(t, spec.Destination, metaDir)
			return
		}
		onlyHolds(t, spec.Destination, metaDir, "work")
		equal(t, verify(t, c, true), "")
		equal(t, compare(t, c, tartest.Raw(data), spec), "")
		check(t, filepath.Walk(c.Path, func(_ string, info fs.FileInfo, _ error) error {
			if info != nil {
				equal(t, info.Mode()&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink), 0)
			}
			return nil
		}))
	})
}

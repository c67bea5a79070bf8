//go:build unix

package dir

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/export/tartest"
	"terraform-provider-sandbox/internal/paths"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

var formats = []export.Format{export.Directory, export.TarGz, export.TarZst}

// tb is what testing.T and rapid.T share.
type tb interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

// box is a fake sandbox that holds /work. Keys are relative to it, and
// directories that are not listed are implied.
type box map[string]tartest.Node

func (b box) with(rel string, n tartest.Node) box {
	c := maps.Clone(b)
	c[rel] = n
	return c
}

func (b box) without(rel string) box {
	c := b.complete()
	maps.DeleteFunc(c, func(p string, _ tartest.Node) bool { return paths.IsUnder(p, rel) })
	return c
}

func (b box) complete() box {
	c := box{"": tartest.Dir(0o755)}
	for rel := range b {
		for ; rel != ""; rel = export.Parent(rel) {
			c[rel] = tartest.Dir(0o755)
		}
	}
	maps.Copy(c, b)
	return c
}

func (b box) Open(_ context.Context, name string) (io.ReadCloser, error) {
	top := strings.TrimPrefix(strings.TrimPrefix(name, "/work"), "/")
	all := b.complete()
	if _, ok := all[top]; !ok {
		return nil, fs.ErrNotExist
	}
	var members []tartest.Member
	for _, rel := range slices.Sorted(maps.Keys(all)) {
		if !paths.IsUnder(rel, top) {
			continue
		}
		n := all[rel]
		if n.Flag == tar.TypeLink && rel == top {
			n = all[n.Body]
		} else if n.Flag == tar.TypeLink {
			n.Body = "work/" + n.Body
		}
		members = append(members, n.At(path.Join(path.Base(name), rel[len(top):])))
	}
	return io.NopCloser(bytes.NewReader(tartest.Pack(members...))), nil
}

// large has just enough files to get a stamp and to be built on.
func large() box {
	b := box{}
	for i := range manifest.SmallFiles + 4 {
		b[fmt.Sprintf("d%d/f%03d", i%4, i)] = tartest.File(fmt.Sprintf("body %03d", i))
	}
	return b
}

func specIn(destination string) Spec {
	origin := export.Origin{Sandbox: "sbx-a", Disk: "disk-1", Path: "/work"}
	return Spec{Spec: export.Spec{Origin: origin, Format: export.Directory}, Destination: destination}
}

func newSpec(t testing.TB) Spec {
	t.Helper()
	parent := t.TempDir()
	t.Cleanup(func() { wipe(parent) })
	return specIn(filepath.Join(parent, "out"))
}

func wipe(dir string) {
	if root, err := os.OpenRoot(filepath.Dir(dir)); err == nil {
		_ = removeAll(root, filepath.Base(dir))
		_ = root.Close()
	}
}

func from(spec Spec, sandbox string) Spec { spec.Origin.Sandbox = sandbox; return spec }

func tryExport(ctx context.Context, src export.Source, spec Spec, opts Options) (*Copy, Notes, error) {
	staged, err := Stage(ctx, src, spec, opts)
	if err != nil {
		return nil, Notes{}, err
	}
	defer staged.Discard()
	return staged.Publish(ctx)
}

func exportWith(t tb, src export.Source, spec Spec, opts Options) (*Copy, Notes) {
	t.Helper()
	c, notes, err := tryExport(t.Context(), src, spec, opts)
	check(t, err)
	return c, notes
}

func exportOnce(t tb, src export.Source, spec Spec) *Copy {
	t.Helper()
	c, notes := exportWith(t, src, spec, Options{})
	equal(t, notes.SetAsideWhy, "")
	return c
}

func find(t tb, spec Spec) *Copy {
	t.Helper()
	c, err := Find(t.Context(), spec)
	check(t, err)
	return c
}

func verify(t tb, c *Copy, thorough bool) string {
	t.Helper()
	d, err := c.Verify(t.Context(), thorough)
	check(t, err)
	return show(d)
}

func compare(t tb, c *Copy, src export.Source, spec Spec) string {
	t.Helper()
	d, err := c.Compare(t.Context(), src, spec)
	check(t, err)
	return show(d)
}

func show(d export.Diff) string {
	var parts []string
	for _, c := range d.First {
		parts = append(parts, c.Kind+" "+c.Path)
	}
	if more := d.Total - len(d.First); more != 0 {
		parts = append(parts, fmt.Sprintf("%d more", more))
	}
	return strings.Join(parts, ", ")
}

// holds checks that spec's copy is whole and current, and, without this
// package's help, that it has what the box has.
func holds(t tb, spec Spec, b box) *Copy {
	t.Helper()
	c := find(t, spec)
	equal(t, verify(t, c, false), "")
	equal(t, verify(t, c, true), "")
	equal(t, compare(t, c, b, spec), "")
	want, got := box{}, readOutput(t, c.Path, spec.Format)
	all := b.complete()
	for rel, n := range all {
		if n.Flag == tar.TypeLink {
			n = all[n.Body]
		}
		if spec.Format == export.Directory {
			if n.Flag == tar.TypeFifo || n.Flag == tar.TypeChar || n.Flag == tar.TypeBlock {
				continue
			}
			n.UID, n.Mode = 0, n.Mode&0o777|0o400
			switch n.Flag {
			case tar.TypeDir:
				n.Mode |= 0o100
			case tar.TypeSymlink:
				n.Mtime = 0
			}
		}
		if !export.Excluded(spec.Exclude, rel) {
			want[rel] = n
		}
	}
	for rel, n := range want {
		if got[rel] != n {
			t.Fatalf("%q is %.200q, want %.200q", rel, fmt.Sprintf("%+v", got[rel]), fmt.Sprintf("%+v", n))
		}
	}
	equal(t, len(got), len(want))
	return c
}

func readOutput(t tb, output string, format export.Format) box {
	t.Helper()
	if format.IsArchive() {
		return readArchive(t, output, format)
	}
	b := box{}
	check(t, filepath.Walk(output, func(name string, info fs.FileInfo, err error) error {
		check(t, err)
		n := tartest.Node{Flag: tar.TypeDir, Mode: int64(info.Mode() &^ fs.ModeDir), Mtime: info.ModTime().Unix() - tartest.Epoch}
		if info.Mode().IsRegular() {
			n.Flag, n.Body = tar.TypeReg, read(t, name)
		} else if !info.IsDir() {
			n = tartest.Symlink("")
			n.Body, err = os.Readlink(name)
		}
		b[strings.TrimPrefix(name[len(output):], "/")] = n
		return err
	}))
	return b
}

func readArchive(t tb, output string, format export.Format) box {
	t.Helper()
	var r io.Reader = strings.NewReader(read(t, output))
	var err error
	if format == export.TarGz {
		r, err = gzip.NewReader(r)
	} else {
		r, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	}
	check(t, err)
	rel := func(name string) string { return strings.Trim(strings.TrimPrefix(name, "work"), "/") }
	b := box{}
	for tr := tar.NewReader(r); ; {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return b
		}
		check(t, err)
		body, err := io.ReadAll(tr)
		check(t, err)
		b[rel(h.Name)] = tartest.Node{Flag: h.Typeflag, Body: string(body) + h.Linkname, Mode: h.Mode, UID: h.Uid, Major: int(h.Devmajor), Mtime: h.ModTime.Unix() - tartest.Epoch}
		if h.Typeflag == tar.TypeLink {
			b[rel(h.Name)] = b[rel(h.Linkname)]
		}
	}
}

// litter lists the staging and commit directories in a destination.
func litter(spec Spec) []string {
	entries, _ := os.ReadDir(filepath.Join(spec.Destination, metaDir))
	var names []string
	for _, e := range entries {
		if e.IsDir() && e.Name() != "kept" {
			names = append(names, e.Name())
		}
	}
	return names
}

func metaPath(spec Spec, ext string) string {
	return filepath.Join(spec.Destination, metaDir, spec.OutputName()+ext)
}

func read(t tb, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	check(t, err)
	return string(data)
}

func write(t tb, name, body string) {
	t.Helper()
	check(t, os.WriteFile(name, []byte(body), 0o644))
}

func stat(t tb, name string) fs.FileInfo {
	t.Helper()
	info, err := os.Lstat(name)
	check(t, err)
	return info
}

// tamper changes a file's last byte, and keeps its size, inode, mode and mtime.
func tamper(t tb, name string) {
	t.Helper()
	info, body := stat(t, name), []byte(read(t, name))
	body[len(body)-1] ^= 1
	check(t, os.Chmod(name, 0o600))
	write(t, name, string(body))
	check(t, os.Chmod(name, info.Mode()))
	check(t, os.Chtimes(name, time.Time{}, info.ModTime()))
}

func check(t tb, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func equal[T comparable](t tb, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

// fails checks that err is target, unless that is nil, and says all the words.
func fails(t tb, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v %q", err, target, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("error %q does not say %q", err, word)
		}
	}
}

// chunkSize is that in which a large file is copied.
const chunkSize = 512 << 10

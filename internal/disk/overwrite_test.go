//go:build unix

package disk

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/spec"
)

// dirDisk is a disk in a host directory, whose links must be relative.
type dirDisk string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newDirDisk takes the content of each file, or "-> target" for a link.
func newDirDisk(t *testing.T, files map[string]string) dirDisk {
	d := dirDisk(must(filepath.EvalSymlinks(t.TempDir())))
	for name, content := range files {
		must(0, os.MkdirAll(filepath.Dir(d.at(name)), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(0, os.Symlink(target, d.at(name)))
		} else {
			must(0, os.WriteFile(d.at(name), []byte(content), 0o644))
		}
	}
	return d
}

func (d dirDisk) at(name string) string { return filepath.Join(string(d), name) }

func (dirDisk) Close(context.Context) {}

func (d dirDisk) Stat(_ context.Context, name string) (backend.FileInfo, error) {
	info, err := os.Lstat(d.at(name))
	if os.IsNotExist(err) {
		return backend.FileInfo{}, backend.ErrAbsent
	} else if err != nil {
		return backend.FileInfo{}, err
	}
	var target string
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err = filepath.EvalSymlinks(d.at(name))
	}
	return backend.FileInfo{Mode: info.Mode(), LinkTarget: strings.TrimPrefix(target, string(d))}, err
}

func (d dirDisk) Open(_ context.Context, root string) (io.ReadCloser, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	err := filepath.Walk(d.at(root), func(name string, info fs.FileInfo, err error) error {
		if os.IsNotExist(err) {
			return backend.ErrAbsent
		} else if err != nil {
			return err
		}
		header := must(tar.FileInfoHeader(info, ""))
		header.Name = must(filepath.Rel(filepath.Dir(d.at(root)), name))
		content, _ := os.ReadFile(name)
		return addFile(archive, *header, content)
	})
	return io.NopCloser(&buffer), cmp.Or(err, archive.Close())
}

func (d dirDisk) Write(_ context.Context, dir string, stream io.Reader, _ bool) error {
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		switch name := filepath.Join(d.at(dir), header.Name); header.Typeflag {
		case tar.TypeDir:
			must(0, os.MkdirAll(name, 0o755))
		case tar.TypeLink:
			must(0, os.Link(filepath.Join(d.at(dir), header.Linkname), name))
		default:
			must(0, cmp.Or(os.RemoveAll(name), os.WriteFile(name, must(io.ReadAll(archive)), 0o644)))
		}
	}
}

func (d dirDisk) wantFiles(t *testing.T, want map[string]string) {
	t.Helper()
	for name, content := range want {
		if got, err := os.ReadFile(d.at(name)); string(got) != content {
			t.Errorf("%s has %q (%v), want %q", name, got, err, content)
		}
	}
}

func TestFillKeepsWork(t *testing.T) {
	type files = map[string]string
	for name, test := range map[string]struct {
		disk, source, want files
		mount, file        string
	}{
		"the source has the name that an edit would get": {
			mount: "/work", disk: files{"work/a": "edit"}, source: files{"a": "new", "a.edited-1": "other"},
			want: files{"work/a": "new", "work/a.edited-1": "other", "work/a.edited-2": "edit"},
		},
		"a file of the source replaces a directory above a mount": {
			mount: "/work/a/host", disk: files{"work/a/host/x": "mine"}, source: files{"a": "new"},
			want: files{"work/a.edited-1/host/x": "mine"},
		},
		"the working directory is a link into a mount": {
			mount: "/host", disk: files{"work": "-> host", "host/a": "mine"}, source: files{"a": "new"},
			want: files{"host/a": "new", "host/a.edited-1": "mine"},
		},
		"a file is written through a link into a mount": {
			mount: "/host", disk: files{"work/data": "-> ../host", "host/a": "mine"}, file: "/work/data/a",
			want: files{"host/a": "new", "host/a.edited-1": "mine"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDirDisk(t, test.disk)
			doc := &record.Sandbox{Spec: spec.Sandbox{Workdir: "/work", Mounts: []spec.Mount{{Target: test.mount}}}}
			var origin Origin
			if test.source != nil {
				doc.Spec.Source, origin.Source = &spec.Source{}, source.Dir{Path: string(newDirDisk(t, test.source))}
			} else {
				doc.Spec.Files = map[string]spec.File{test.file: {Content: "new", Mode: "0644"}}
			}
			if err := Fill(t.Context(), d, doc, origin); err != nil {
				t.Fatal(err)
			}
			d.wantFiles(t, test.want)
		})
	}
}

func TestUpdateFilesKeepsOnlyEdits(t *testing.T) {
	d := newDirDisk(t, map[string]string{"work/same": "old", "work/a": "edit", "work/once": "edit"})
	old, next := spec.File{Content: "old", Mode: "0644"}, spec.File{Content: "new", Mode: "0644"}
	doc := &record.Sandbox{Spec: spec.Sandbox{Workdir: "/work", Files: map[string]spec.File{"/work/same": old, "/work/a": old}}}
	doc.Disk.Files = []string{"/work/a", "/work/same"}
	err := UpdateFiles(t.Context(), d, doc, map[string]spec.File{
		"/work/same": next, "/work/a": next, "/work/a.edited-1": next, "/work/once": {Content: "new", Mode: "0644", Once: true},
	})
	if err != nil {
		t.Fatal(err)
	}
	d.wantFiles(t, map[string]string{
		"work/same": "new", "work/same.edited-1": "", "work/a": "new", "work/a.edited-2": "edit", "work/once": "edit",
	})
	if private := must(PrivateFiles(t.Context(), d, doc)); !slices.Contains(private, "/work/a.edited-2") {
		t.Errorf("a snapshot would have the edited file: it leaves out only %q", private)
	}
}

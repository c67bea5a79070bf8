package exporter

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// fakeDisk has files by their absolute paths. One whose text begins with "-> " is a link.
type fakeDisk map[string]string

func (d fakeDisk) Stat(_ context.Context, p string) (backend.FileInfo, error) {
	if body, ok := d[p]; strings.HasPrefix(body, "-> ") {
		return backend.FileInfo{Mode: fs.ModeSymlink, LinkTarget: body[3:]}, nil
	} else if ok {
		return backend.FileInfo{Size: int64(len(body))}, nil
	}
	for name := range d {
		if paths.IsUnder(name, p) {
			return backend.FileInfo{Mode: fs.ModeDir}, nil
		} else if paths.IsUnder(p, name) {
			return backend.FileInfo{}, errors.New("no clear answer")
		}
	}
	return backend.FileInfo{}, backend.ErrAbsent
}

func (d fakeDisk) Open(_ context.Context, p string) (io.ReadCloser, error) {
	tree := fstest.MapFS{}
	for name, body := range d {
		if paths.IsUnder(name, p) {
			tree[paths.RelativeTo(name, path.Dir(p))] = &fstest.MapFile{Data: []byte(body), Mode: 0o644}
		}
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	return io.NopCloser(&archive), errors.Join(w.AddFS(tree), w.Close())
}

func (fakeDisk) Write(context.Context, string, io.Reader, bool) error { return errors.ErrUnsupported }
func (fakeDisk) Close(context.Context)                                {}

// fakeLock is lost once it has an error.
type fakeLock struct {
	backend.Lock
	lost error
}

func (l *fakeLock) Check(context.Context) error { return l.lost }

// lab is a stopped sandbox that declares nothing.
type lab struct {
	*Exporter
	t      *testing.T
	lock   fakeLock
	locked Locked
}

func newLab(t *testing.T, root string, files fakeDisk) *lab {
	doc := &record.Sandbox{ID: "sbx-7f3a9c21d04e58b6", Spec: spec.Sandbox{Name: "lab"}, Created: true}
	l := &lab{t: t, Exporter: New(Env{
		Host:        destination.Host{Paths: hoststate.NewPaths(t.TempDir(), false)},
		InForce:     func(record.Declaration) bool { return true },
		Environment: func(context.Context) ([]string, error) { return nil, nil },
	}, &sandbox.Sandbox{Sandbox: doc}, Files{Disk: files, Root: root})}
	l.locked = Locked{Lock: &l.lock, Now: time.Now, Note: func(record.Event) {}}
	return l
}

func (l *lab) declare(p string, when spec.When, exclude ...string) *record.Declaration {
	l.s.Exports = append(l.s.Exports, record.Declaration{ID: spec.NewID("exp"), Export: spec.Export{
		Path: p, Destination: l.t.TempDir(), Format: spec.FormatDirectory, When: when, Exclude: exclude, Protect: true,
	}})
	return &l.s.Exports[len(l.s.Exports)-1]
}

func (l *lab) wantBlockedBy(what string, want ...string) {
	l.t.Helper()
	blockers, err := l.TakeFinalAndVerify(l.t.Context(), l.locked)
	if err != nil {
		l.t.Fatal(err)
	}
	wantEqual(l.t, what, guard.Words(blockers), want)
}

func (l *lab) wantCopied(decl *record.Declaration, name string, want bool) {
	l.t.Helper()
	_, err := os.Stat(filepath.Join(decl.Destination, name))
	wantEqual(l.t, name+" is on the host", err == nil, want)
}

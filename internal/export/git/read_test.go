//go:build linux

package git

import (
	"bytes"
	"context"
	"io"
	"os"
	"path"
	"reflect"
	"slices"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/supervisor/files"
)

// hostFiles is all that a reading asks of a sandbox.
type hostFiles struct {
	hostSource
	export.Browser
	env  []string
	sent *int
}

func (h hostFiles) Env(context.Context) ([]string, error) { return h.env, nil }

func (h hostFiles) Stat(ctx context.Context, name string) (export.FileInfo, error) {
	return h.hostSource.Stat(ctx, name)
}

func (h hostFiles) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	return h.hostSource.Open(ctx, name)
}

func (h hostFiles) OpenWithout(_ context.Context, name string, without []string) (io.ReadCloser, error) {
	var archive bytes.Buffer
	err := files.Pack(&archive, name, path.Base(name), without...)
	*h.sent += archive.Len()
	return io.NopCloser(&archive), err
}

// shortWays reads "box" again and again, as one sandbox's exports do.
type shortWays struct {
	lab
	inside  bool
	ignored []string
	sent    int
}

func (s *shortWays) read() (*Work, error) {
	s.sent = 0
	box := s.box()
	box.Cache, box.Ignored = s.dir+"/cache", s.ignored
	sandbox := hostFiles{env: box.Env, sent: &s.sent}
	r := &reading{box: box, spec: s.spec("scratch"), files: sandbox, plain: struct{ export.Files }{sandbox}, still: unfrozen}
	if !s.inside {
		r.files = r.plain
	}
	w, err := r.inspect(s.Context())
	if err == nil {
		s.ignored = w.state.Ignored
	}
	return w, err
}

// after requires the result of a reading that takes no short way, and a push that git accepts.
func (s *shortWays) after(script string, wantIgnored ...string) {
	s.Helper()
	s.sh("cd box; many() { mkdir -p $1; for i in $(seq 70); do echo $i >$1/$i; done; }; " + script)
	w, err := s.read()
	s.must(err)
	defer w.Close()
	want, err := s.capture("scratch").Inspect(s.Context())
	s.must(err)
	got := *w.state
	if got.Outside, want.Outside, want.Ignored = nil, nil, wantIgnored; !reflect.DeepEqual(got, want) {
		s.Fatalf("after %s:\ngot  %+v\nwant %+v", script, got, want)
	}
	s.sh("rm -rf empty.git; git init -q --bare empty.git; git -C empty.git config receive.fsckObjects true")
	_, err = w.Push(s.Context(), Target{Repository: "empty.git", Branch: "out"})
	s.must(err)
	s.prints("git -C empty.git rev-parse out^{tree}", want.Tree)
}

func TestShortWaysChangeNoResult(t *testing.T) {
	for name, inside := range map[string]bool{"running": true, "stopped": false} {
		t.Run(name, func(t *testing.T) {
			s := &shortWays{lab: newLab(t), inside: inside}
			s.clone("origin.git", "")
			s.after(`echo deps/ >>.gitignore; many deps; many new/deps; many scratch; head -c 3000000 /dev/urandom >big; save; git rm -q big; git rm -rq --cached scratch
				git commit -qm less; git gc -q; head -c 2000000 /dev/urandom >x.log`, "deps", "new/deps", "scratch", "x.log")
			s.after(`echo 2 >a; ln deps/1 linked; git add a; git commit -qm two`, "deps", "new/deps", "scratch", "x.log")
			if s.sent > 200<<10 {
				t.Errorf("an edit of one line cost %d bytes", s.sent)
			}
			s.after(`git add -f deps/2`, "new/deps", "scratch", "x.log")
			s.after(`git rm -qf deps/2; echo '!deps/' >new/.gitignore`, "deps", "scratch", "x.log")
			s.after(`rm -r deps; echo file >deps; git checkout -qb spike; git add a deps; git commit -qm spike; git checkout -q main`, "scratch", "x.log")
			s.after(`git gc -q --prune=now; printf '[core]\nexcludesFile = more\n' >scratch/config; echo new >more; git config include.path ../scratch/config`, "new", "scratch", "x.log")
			s.after(`: >more`, "scratch", "x.log")
			s.after(`for f in ../cache/packs/pack/*.pack; do rm -f $f; : >$f; done; echo 3 >a`, "scratch", "x.log")
			s.after(`rm -rf .git .gitignore; git init -q`, "scratch")
		})
	}
}

func TestAMirrorLetsNoBadObjectThrough(t *testing.T) {
	for name, plant := range badObjects {
		t.Run(name, func(t *testing.T) {
			s := &shortWays{lab: newLab(t), inside: true}
			s.clone("origin.git", "")
			s.after("")
			s.sh("cd box; " + plant)
			for range 2 {
				_, err := s.read()
				s.fails(err, "damaged or incomplete")
			}
		})
	}
}

func TestOnlyAnUnusedMirrorIsSwept(t *testing.T) {
	used, unused := t.TempDir(), t.TempDir()
	for _, dir := range []string{used, unused} {
		if err := os.Chtimes(dir, time.Time{}, time.Now().Add(-mirrorLife)); err != nil {
			t.Fatal(err)
		}
	}
	m := openMirror(used)
	defer m.close()
	if openMirror(used) != nil {
		t.Error("two runs have one mirror")
	}
	for _, dryRun := range []bool{true, false} {
		got := SweepMirrors([]string{used, unused}, dryRun)
		if _, err := os.Stat(unused); !slices.Equal(got, []string{unused}) || (err == nil) != dryRun {
			t.Errorf("with dryRun %t: got %q, and then %v", dryRun, got, err)
		}
	}
}

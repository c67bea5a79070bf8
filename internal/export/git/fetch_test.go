//go:build unix

package git

import (
	"archive/tar"
	"io"
	"os/exec"
	"testing"

	"terraform-provider-sandbox/internal/export"
)

func (l lab) fetch(from ...Upstream) []Update {
	l.Helper()
	f, err := Fetch(l.Context(), hostSource{}, l.dir+"/box", from)
	l.must(err)
	defer f.Close()
	l.must(export.PipeTar(func(archive *tar.Writer) error { return f.Pack(archive, 0, 0) }, func(archive io.Reader) error {
		unpack := exec.Command("tar", "-xf", "-", "-C", f.GitDir)
		unpack.Stdin = archive
		return unpack.Run()
	}))
	return f.Updates
}

func TestFetchBringsOnlyWhatIsNewAndTouchesNoBranch(t *testing.T) {
	origin := Upstream{Repository: "origin.git"}
	for name, clone := range map[string]string{
		"whole": "git clone -q --no-local origin.git box", "shallow": "git clone -q --depth 1 file://$PWD/origin.git box",
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.sh("cd seed; echo two > a; save; git push -q origin main; cd ..; " + clone + "; cd box; echo mine > b; save; echo dirty > c")
			if moved := l.fetch(origin); len(moved) > 0 {
				t.Errorf("with nothing new, it moved %v", moved)
			}
			const state = "cd box; git rev-parse HEAD; git status --short; git for-each-ref refs/heads"
			before := l.sh(state)
			l.sh("cd seed; echo review > a; save; git push -q origin main HEAD:refs/heads/team/task")
			if moved := l.fetch(origin); len(moved) != 2 {
				t.Errorf("it moved %v, want two refs", moved)
			}
			l.prints(state, before)
			l.prints("cd box; git fsck --no-dangling; git show origin/team/task:a; git merge -q --no-edit origin/main; cat a", "review\nreview")
			l.prints("cd box; git verify-pack -v $(ls -t .git/objects/pack/*.idx) | grep -c $(git rev-parse origin/main:.gitignore)", "1")
		})
	}
}

func TestFetchFromAForkTakesOnlyItsBranch(t *testing.T) {
	l := newLab(t)
	l.clone("origin.git", "")
	l.sh("git init -q --bare fork.git")
	both := []Upstream{{Repository: "origin.git"}, {Repository: "fork.git", Branch: "task"}}
	l.fetch(both...)
	l.fetch(Upstream{Repository: "fork.git"})
	l.sh("cd seed; echo fork > a; save; git push -q ../fork.git main main:task")
	l.fetch(both...)
	l.prints("cd box; git show origin/main:a origin/task:a", "one\nfork")
}

func TestFetchNeedsAGitDirectoryOfItsOwn(t *testing.T) {
	l := newLab(t)
	for _, script := range []string{"true", "mkdir box", "ln -s ../seed/.git box/.git"} {
		l.sh(script)
		_, err := Fetch(l.Context(), hostSource{}, l.dir+"/box", []Upstream{{Repository: "origin.git"}})
		l.fails(err, "no .git directory")
	}
}

//go:build unix

package git

import (
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/exporttest"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

func TestConformance(t *testing.T) {
	exporttest.Run(t, func(t *testing.T) exporttest.Store {
		l := newLab(t)
		t.Cleanup(func() { l.prints("ls tmp", "") })
		return exporttest.Store{
			Open: func(e spec.Export) export.Destination {
				e.Git = &spec.GitTarget{Repository: "origin.git", Branch: "out"}
				return Destination{Export: e, Cache: l.dir + "/cache", Repository: func() (string, error) { return l.dir + "/origin.git", nil }}
			},
			Read: func(record.Receipt) exporttest.Files {
				files := exporttest.Files{}
				for name := range strings.FieldsSeq(l.sh("git -C origin.git ls-tree -r --name-only out")) {
					files[name] = l.sh("git -C origin.git show out:" + name)
				}
				return files
			},
			Remove: func(record.Receipt) { l.sh("git -C origin.git branch -D out") },
			Damage: func(record.Receipt) {
				l.sh("git clone -qb out origin.git other; cd other; echo x >a; git commit -qa --amend -m x; git push -qf")
			},
			// A commit cannot change, and can only leave the branch.
			Damaged: export.StatusMissing,
			Ignore:  func(name string) exporttest.Files { return exporttest.Files{".gitignore": name} },
		}
	})
}

func TestLeftoverSaysWhichFilesMayHoldIt(t *testing.T) {
	history := []string{`branch "spike"`, `tag "v1"`, `linked worktree "w"`, "1 stash", "2 stashes", lfsObjects}
	leftover := func(work ...string) export.Leftover {
		return Destination{}.Leftover(&record.Receipt{Push: &record.Push{Left: work}})
	}
	for rel, want := range map[string]bool{".git": true, ".git/refs/stash": true, "sub/.git/HEAD": true, "a": false, "a.git/b": false} {
		if got := leftover(history...).MayBeIn(rel); got != want {
			t.Errorf("work in the history may be in %q: got %t, want %t", rel, got, want)
		}
		if !leftover(append(history, `the nested repository "sub"`)...).MayBeIn(rel) {
			t.Errorf("other work is said not to be in %q", rel)
		}
	}
}

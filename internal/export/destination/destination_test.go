//go:build unix

package destination

import (
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/spec"
)

var id = spec.NewID("sbx")

func toBranch(repository, branch string) spec.Export {
	return spec.Export{Path: "/work", Git: &spec.GitTarget{Repository: repository, Branch: branch}}
}

func TestARelativeDirectoryIsMissingUntilThisHostKnowsIt(t *testing.T) {
	hostPaths := hoststate.NewPaths(t.TempDir(), false)
	e := spec.Export{Path: "/work/", Destination: "out", Format: spec.FormatTarGz}
	found := (Host{Paths: hostPaths}).Open(id, e).Verify(t.Context(), export.Request{}).Findings
	if len(found) != 1 || found[0].Status != export.StatusMissing || !strings.Contains(found[0].Detail, "--to") {
		t.Errorf("found %+v, want it missing, with advice", found)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	(Host{Paths: hostPaths}).AssignDir(id, e, dir)
	for typed, want := range map[string]bool{"./out/": true, dir: true, dir + "/work.tar.gz": true, dir + "/work": false} {
		if got := (Host{Paths: hostPaths}).GoesTo(id, e, typed); got != want {
			t.Errorf("GoesTo(%q) = %t", typed, got)
		}
	}
}

func TestRememberKeepsCredentialsOutOfTheRecord(t *testing.T) {
	const url = "https://ci:secret@example.invalid/app.git"
	typed := toBranch(url, "out")
	recorded, err := Host{Paths: hoststate.NewPaths(t.TempDir(), true)}.Remember(id, typed)
	if err != nil || strings.Contains(Target(recorded), "secret") || typed.Git.Repository != url || !Same(typed, recorded) {
		t.Errorf("%q was recorded as %q", Target(typed), Target(recorded))
	}
	if Same(typed, toBranch(url, "other")) || Same(typed, spec.Export{Path: "/work"}) {
		t.Error("another destination counts as the same")
	}
}

func TestOnlyDirectoriesCollideByNesting(t *testing.T) {
	if e := (spec.Export{}); !Collides(e, "/a/b", "/a") || !Collides(e, "/a", "/a/b") || Collides(e, "/a", "/ab") {
		t.Error("a directory must collide with just those above and below it")
	}
	if e := toBranch("r", "a"); !Collides(e, "r#a", "r#a") || Collides(e, "r#a", "r#a/b") {
		t.Error("a branch must collide with just itself")
	}
}

//go:build unix

package source

import (
	"testing"

	"terraform-provider-sandbox/internal/spec"
)

func newRepositories(t *testing.T) lab {
	l := newLab(t)
	l.sh(`mkdir host; cd host
		for name in inner lib app; do git init -q $name; echo $name > $name/file; git -C $name add .; git -C $name commit -qm $name; done
		nest() { git -C $1 submodule -q add ../$2 $2; git -C $1 commit -qm "add $2"; }
		nest lib inner; nest app lib; git -C app submodule -q update --init --recursive
		git -C app worktree add -qb task ../task; git -C task submodule -q update --init --recursive
		git clone -q --bare app bare.git; git -C bare.git worktree add -q ../of-bare main
		echo staged > task/new; git -C task add new; echo edit >> task/file`)
	return l
}

func TestAWorktreeOrASubmoduleArrivesAsARepository(t *testing.T) {
	l := newRepositories(t)
	const look = "git status --short --branch | cut -d. -f1; git log --format=%s; git fsck --no-dangling; git submodule status --recursive | cut -c42- | cut -d' ' -f2"
	for _, dir := range []string{"task", "app/lib", "task/lib", "of-bare", "app"} {
		want := l.sh("cd host/" + dir + "; " + look)
		copied := l.copied(spec.Source{Directory: "host/" + dir})
		l.prints("mv host away; (cd box; "+look+"); mv away host", want)
		if planned, err := (Dir{Path: "host/" + dir}).Walk(t.Context(), nil); planned != copied || err != nil {
			t.Errorf("a plan would take %s for changed (%v)", dir, err)
		}
	}
	l.copied(spec.Source{Directory: "host/task", Exclude: []string{"**/.git"}})
	l.prints("find box -name .git", "")
	if l.warnings.Len() > 0 {
		t.Errorf("it warned: %s", l.warnings)
	}
}

func TestAPlantedGitFileBringsInNoRepositoryOfTheHost(t *testing.T) {
	l := newRepositories(t)
	l.sh(`mkdir planted beside; echo "$PWD/planted/.git" > beside/gitdir; echo "$PWD/host/app/.git" > beside/commondir`)
	for _, target := range []string{"../host/app/.git", "../host/app/.git/worktrees/task", "../host/app/.git/modules/lib", "../beside", "../absent"} {
		l.warnings.Reset()
		l.sh("echo gitdir: " + target + " > planted/.git")
		l.copied(spec.Source{Directory: "planted"})
		if l.prints(listBox, ".git"); l.warnings.String() != "Repository not copied" {
			t.Errorf("%s gave the warnings %q", target, l.warnings)
		}
	}
}

//go:build unix

package git

import (
	"errors"
	"reflect"
	"testing"

	"terraform-provider-sandbox/internal/export"
)

func TestPushCarriesCommitsAndThenChanges(t *testing.T) {
	l := newLab(t)
	l.clone("origin.git", "")
	head := l.sh(`cd box; echo two >a; save; git rev-parse HEAD`)
	target := toBranch("out")
	if got := l.push(target); got != head {
		t.Fatalf("a clean directory pushed %s, want its HEAD", got)
	}

	l.sh(`echo three >box/a; echo noise >box/x.log`)
	first := l.push(target)
	l.prints(`git -C origin.git log -1 --format='%H %P %ae%n%B' out`, first+" "+head+" sandbox@example.invalid\n"+defaultMessage+"\n\nSandbox-Lineage: sbx-1")
	l.prints(`cd origin.git; git ls-tree --name-only out; git show out:a`, ".gitignore\na\nthree")
	// With no Previous, as after a kill.
	if again := l.push(target); again != first {
		t.Errorf("nothing changed, yet %s was pushed", again)
	}

	head = l.sh(`git config -f .gitconfig user.name Me; git config -f .gitconfig user.email me@example.invalid
		git config -f .gitconfig commit.gpgSign true; git config -f .gitconfig push.gpgSign true
		cd box; echo four >a; save; git rev-parse HEAD`)
	target.Message = "--amend"
	second := l.push(target)
	l.prints(`git -C origin.git log -1 --format='%H %P %ae %s' out`, second+" "+first+" "+head+" me@example.invalid --amend")
	l.holds(target, first, true)
	l.holds(toBranch("main"), first, true)
	l.holds(toBranch("absent"), first, true)
	l.sh("git -C origin.git branch -qD out")
	l.holds(toBranch("main"), first, false)
	l.holds(toBranch("absent"), first, false)
}

func TestPushBuildsOnItsPreviousCommitAfterAnAmend(t *testing.T) {
	l := newLab(t)
	l.clone("origin.git", "")
	l.sh(`cd box; echo two >a; save`)
	target := toBranch("out")
	target.Previous = l.push(target)
	head := l.sh(`cd box; git commit -q --amend -m better; git rev-parse HEAD`)
	l.push(target)
	l.prints(`git -C origin.git log -1 --format=%P out`, target.Previous+" "+head)
}

func TestPushNeverOverwritesSomeoneElse(t *testing.T) {
	l := newLab(t)
	l.clone("origin.git", "")
	target := toBranch("main")
	moved := func(target Target) {
		t.Helper()
		tip := l.sh(`git -C origin.git rev-parse main`)
		if _, err := l.capture().Push(t.Context(), target); !errors.Is(err, ErrMoved) {
			t.Errorf("got %v, want ErrMoved", err)
		}
		l.prints(`git -C origin.git rev-parse main`, tip)
	}
	l.sh(`echo two >box/a`)
	target.Previous = l.push(target)
	moved(Target{Repository: "origin.git", Branch: "main", Lineage: "sbx-2"})

	l.sh(`cd seed; git pull -q origin main; echo theirs >b; save; git push -q origin main`)
	if got := l.push(target); got != target.Previous {
		t.Errorf("got %s, want the previous commit, which the branch contains", got)
	}
	l.sh(`echo three >box/a`)
	moved(target)
	head := l.sh(`cd box; git checkout -q a; git rev-parse HEAD`)
	if got := l.push(target); got != head {
		t.Errorf("got %s, want HEAD, which the branch contains", got)
	}
}

func TestARejectedPushGivesTheRemotesWords(t *testing.T) {
	l := newLab(t)
	l.clone("origin.git", "")
	l.sh(`cd origin.git/hooks; printf '#!/bin/sh\necho branch is protected; exit 1' >pre-receive; chmod +x pre-receive`)
	_, err := l.capture().Push(t.Context(), toBranch("out"))
	l.fails(err, `cannot push to branch "out"`, "branch is protected", "another branch")
}

func TestADirectoryThatIsNoRepositoryIsPushed(t *testing.T) {
	l := newLab(t)
	l.sh(`mkdir box; echo 1 >box/kept; echo 1 >box/edited; echo 1 >box/gone`)
	first := l.push(toBranch("out"))
	l.sh(`cd box; echo 2 >edited; rm gone; touch n1 n2 n3 n4`)
	want := export.Diff{Total: 6, First: []export.Change{
		{Kind: export.Changed, Path: "edited"}, {Kind: export.Removed, Path: "gone"},
		{Kind: export.Added, Path: "n1"}, {Kind: export.Added, Path: "n2"}, {Kind: export.Added, Path: "n3"},
	}}
	if got := l.capture().Changes(t.Context(), toBranch("out"), first); !reflect.DeepEqual(got, want) {
		t.Errorf("Changes = %v, want %v", got, want)
	}
	second := l.push(toBranch("out"))
	l.prints(`git -C origin.git rev-list out`, second+"\n"+first)
}

func TestShallowAndSHA256RepositoriesArePushed(t *testing.T) {
	l := newLab(t)
	l.sh(`cd seed; echo two >a; save; git push -q origin main; cd ..
		git clone -q --depth 1 "file://$PWD/origin.git" box; echo three >box/a`)
	l.push(toBranch("out"))
	l.sh(`echo four >box/a`)
	l.push(toBranch("out"))
	l.prints(`git -C origin.git rev-list --count out`, "4")

	l.sh(`git init -q --object-format=sha256 wide; cd wide; echo one >a; save`)
	l.clone("wide", "")
	l.sh(`echo two >box/a`)
	target := Target{Repository: "wide", Branch: "out"}
	l.holds(target, l.push(target), true)
}

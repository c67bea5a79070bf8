//go:build unix

package git

import "testing"

func TestCloneChecksOutEachKindOfRef(t *testing.T) {
	l := newLab(t)
	l.sh(`cd seed; echo two >a; save; git push -q origin HEAD:refs/heads/dev HEAD:refs/heads/--dash
		echo three >a; save; git tag -am release v1; git push -q origin v1
		echo four >a; save; git push -q origin HEAD:refs/pull/1/head`)
	for ref, want := range map[string]string{
		"":                 "one\n## main...origin/main",
		"dev":              "two\n## dev...origin/dev",
		"--dash":           "two\n## --dash...origin/--dash",
		"v1":               "three\n## HEAD (no branch)",
		"refs/pull/1/head": "four\n## HEAD (no branch)",
		l.sh(`git -C seed rev-parse --short HEAD~2`): "two\n## HEAD (no branch)",
		l.sh(`git -C seed rev-parse HEAD`):           "four\n## HEAD (no branch)",
	} {
		l.clone("origin.git", ref)
		l.prints(`cd box; cat a; git status -sb`, want)
	}
	_, _, err := Clone(t.Context(), "origin.git", "--upload-pack=true", false)
	l.fails(err, `no branch, tag or commit "--upload-pack=true"`)
	l.prints(`ls tmp`, "")
}

func TestCloneOfARepositoryWithoutADefaultBranch(t *testing.T) {
	l := newLab(t)
	l.sh(`git init -q --bare -b absent empty.git`)
	l.clone("empty.git", "")
	if state := l.leaves(); state.Head != "" {
		t.Errorf("Head = %q, want none", state.Head)
	}
	l.clone("empty.git", "start")
	l.prints(`git -C box symbolic-ref HEAD`, "refs/heads/start")

	l.sh(`git -C seed push -q ../empty.git main`)
	l.clone("empty.git", "")
	l.prints(`cat box/a`, "one")

	l.sh(`git -C seed push -q ../empty.git main:other`)
	_, _, err := Clone(t.Context(), "empty.git", "", false)
	l.fails(err, "no default branch")
}

func TestCloneHoldsNothingOfTheHost(t *testing.T) {
	l := newLab(t)
	l.sh(`cd seed; echo 'a filter=mine' >.gitattributes; save; git push -q origin main; cd ..
		mkdir -p template/hooks; echo hostname >template/hooks/pre-commit
		git config -f .gitconfig init.templateDir "$PWD/template"; git config -f .gitconfig core.autocrlf true
		git config -f .gitconfig filter.mine.smudge 'echo smudged'; git config -f .gitconfig user.name hostname
		git config -f .gitconfig clone.defaultRemoteName upstream`)
	l.clone("origin.git", "")
	l.prints(`cd box; wc -c <a; git remote get-url origin`, "4\norigin.git")
	l.prints(`grep -rlE "hostname|$PWD" box || true; find box -type f -links +1 -o -name alternates`, "")
}

func TestARepositoryThatStartsWithADashIsAPath(t *testing.T) {
	l := newLab(t)
	target := Target{Repository: "--upload-pack=touch ran", Branch: "--delete"}
	l.sh(`mv origin.git './--upload-pack=touch ran'`)
	l.clone(target.Repository, "")
	l.holds(target, l.push(target), true)
	l.prints(`ls -d ran 2>/dev/null || true`, "")
}

func TestAnInheritedRepositoryIsLeftAlone(t *testing.T) {
	l := newLab(t)
	const fingerprint = `find seed -type f -exec cksum {} + | sort`
	before := l.sh(fingerprint)
	for name, value := range map[string]string{"GIT_DIR": ".git", "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": ".git/index", "GIT_OBJECT_DIRECTORY": ".git/objects"} {
		t.Setenv(name, l.dir+"/seed/"+value)
	}
	l.clone("origin.git", "")
	l.sh(`echo new >box/b`)
	l.push(toBranch("out"))
	l.prints(fingerprint, before)
}

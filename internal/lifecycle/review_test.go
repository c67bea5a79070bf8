package lifecycle_test

import (
	"testing"

	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/spec"
)

// review pushes a commit on top of the branch.
func (l *lab) review() {
	l.Helper()
	l.shell("cd seed; git fetch -q ../remote.git task; git checkout -q FETCH_HEAD; echo fix >> review; git add .; git commit -qm review; git push -q ../remote.git HEAD:task")
}

func TestAReviewersCommitIsFetchedMergedAndBuiltOn(t *testing.T) {
	inGitLab(t, func(l *lab) {
		l.create(clonedAt("main")).ok()
		l.workOnTheClone()
		l.declare(pushTo("remote.git")).ok()
		l.review()
		l.write("more", "work\n")
		used := l.observe().Billed
		l.cli("export").fails("has moved", "on_diverged").follow("bring the branch in")
		expect(l, "the used time", l.observe().Billed, used)
		l.inWorkdir("git add -A; git commit -qm more; git merge -q --no-edit origin/task")
		l.cli("export").ok()
		l.destroy().ok()
		expect(l, "the branch", l.shell("git -C remote.git show task:review task:more task:file | xargs"), "fix work one two")
	})
}

func TestADivergedExportGoesToANewBranchUntilItHasMerged(t *testing.T) {
	inGitLab(t, func(l *lab) {
		l.create(clonedAt("main")).ok()
		l.workOnTheClone()
		block := pushTo("remote.git")
		block.Git.OnDiverged = spec.OnDivergedNewBranch
		l.declare(block).ok().lacks("new branch")
		l.review()
		reviewed, other := l.shell("git -C remote.git rev-parse task"), "task-"+l.id
		for _, content := range []string{"work", "more work"} {
			l.write("more", content)
			l.declare(block).ok("Pushed to a new branch", other)
			l.cli("export").ok()
			l.planIsEmpty()
			expect(l, "where it went", l.observe().Exports[0].PushedBranch(), other)
			expect(l, "the branches", l.shell("cd remote.git; git rev-parse task; git show "+other+":more"), reviewed+"\n"+content)
		}
		l.cli("fetch").ok()
		l.inWorkdir("git add -A; git commit -qm more; git merge -q --no-edit origin/task")
		l.declare(block).ok().lacks("new branch")
		expect(l, "where it went", l.observe().Exports[0].PushedBranch(), "task")
		l.destroy().ok()
	})
}

func TestABranchThatWasMergedAndDeletedIsNotPushedAgain(t *testing.T) {
	for _, holder := range []string{"refs/heads/main", "refs/tags/v2", "refs/pull/1/head"} {
		inGitLab(t, func(l *lab) {
			l.create(clonedAt("main")).ok()
			l.workOnTheClone()
			block := pushTo("remote.git")
			block.When = spec.WhenAlways
			l.declare(block).ok()
			pushed := l.shell("git -C remote.git rev-parse task")
			l.review()
			reviewed := l.shell("git -C remote.git rev-parse task")
			l.shell("git -C remote.git branch -qD task")
			expect(l, "the status", l.standing(block), guard.Missing)

			l.shell("git -C remote.git update-ref " + holder + " " + reviewed)
			l.planIsEmpty()
			l.cli("export").ok()
			expect(l, "the commit", l.observe().Exports[0].Receipt.Push.Commit, pushed)
			l.destroy().ok()
			expect(l, "the branch", l.shell("git -C remote.git branch --list task"), "")
		})
	}
}

func TestNewWorkBringsBackABranchThatWasMergedAndDeleted(t *testing.T) {
	inGitLab(t, func(l *lab) {
		l.create(clonedAt("main")).ok()
		l.workOnTheClone()
		l.declare(pushTo("remote.git")).ok()
		l.shell("git -C remote.git branch -qM task main")
		l.write("more", "work")
		l.cli("rm").blocked("stale").follow("Export it")
		expect(l, "the file", l.shell("git -C remote.git show task:more"), "work")
	})
}

func TestFetchGoesByTheRecordAlone(t *testing.T) {
	inGitLab(t, func(l *lab) {
		l.create().ok()
		l.write("file", "one")
		l.inWorkdir("git init -q; git remote add origin ../remote.git")
		l.cli("fetch").fails("Nothing to fetch from")
	})
}

//go:build unix

package main

import (
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

// makeRepository takes the megabytes of history and the number of ignored files. It tracks 2,000 files of 4 KB,
// and each megabyte is ten commits.
const makeRepository = `git init -q -b main /workspace; cd /workspace
git config user.name Bench; git config user.email bench@example.invalid
python3 - %d %d <<'END' | git -c core.compression=1 fast-import --quiet
import os, sys
megabytes, ignored = map(int, sys.argv[1:])
out = sys.stdout.buffer
def commit(files):
    out.write(b"commit refs/heads/main\ncommitter Bench <bench@example.invalid> 0 +0000\ndata 0\n")
    for name, data in files:
        out.write(b"M 644 inline %%s\ndata %%d\n%%s\n" %% (name.encode(), len(data), data))
def source(i): return f"src/{i %% 50}/{i %% 2000}", os.urandom(2000).hex().encode()
commit([(".gitignore", b"node_modules/\n")] + [source(i) for i in range(2000)])
for i in range(megabytes * 10):
    commit([source(i), ("asset", os.urandom(100000))])
for i in range(ignored):
    os.makedirs(f"node_modules/{i // 30}", exist_ok=True)
    open(f"node_modules/{i // 30}/{i}", "wb").write(os.urandom(1024))
END
git reset -q --hard`

const editOneLine = "echo edit >> /workspace/src/0/0"

// repository gives a running sandbox with one, which is factor times the usual size.
func (r *run) repository(image string, factor int) *enginetest.Lab {
	l := enginetest.NewLab(r).Config(runningSandbox(fmt.Sprintf("image = %q", image)))
	l.Apply().OK()
	l.Sh(l.Name, fmt.Sprintf(makeRepository, r.sizes.history*factor, r.sizes.ignored*factor))
	return l
}

func exportedToGit(l *enginetest.Lab) *enginetest.Lab {
	l.Run("git", "init", "--quiet", "--bare", "origin.git").OK()
	l.WriteFile("export.tf", `
resource "sandbox_export" "work" {
  sandbox_id = sandbox.lab.id
  path       = "/workspace"
  git        = { repository = "./origin.git", branch = "work" }
}`)
	l.Apply().OK()
	return l
}

func editAndExport(l *enginetest.Lab) func() time.Duration {
	return func() time.Duration {
		l.Sh(l.Name, editOneLine)
		took, _ := export(l)
		if pushed, edited := l.Run("git", "-C", "origin.git", "show", "work:src/0/0").OK().Line(), l.Sh(l.Name, "cat /workspace/src/0/0"); pushed != edited {
			l.T.Fatalf("the branch lacks the edit")
		}
		return took
	}
}

// planAfter times a plan that follows a script, if there is one. Its exit code is 2 if it finds a change.
func planAfter(l *enginetest.Lab, script string, code int) func() time.Duration {
	return func() time.Duration {
		if script != "" {
			l.Sh(l.Name, script)
		}
		return timed(func() { l.Plan().Exits(code) })
	}
}

func gitBesideGit(r *run) []row {
	image := r.debian()
	ours, theirs := exportedToGit(r.repository(image, 1)), r.repository(image, 1)
	theirs.Sh(theirs.Name, "git clone -q --bare /workspace /tmp/origin.git")
	byHand := func() time.Duration {
		theirs.Sh(theirs.Name, editOneLine)
		return fromSyncedDisk(func() {
			theirs.Docker("exec", theirs.Name, "sh", "-ec", "cd /workspace; git add -A; git commit -qm edit; git push -q /tmp/origin.git main").OK()
		})
	}
	name := fmt.Sprintf("git export of one edited line, with %d MB of history and %s ignored files", r.sizes.history, thousands(r.sizes.ignored))
	const without = "a plan without it"
	return []row{
		r.inTurn(editAndExport(ours), byHand).row(name, "`docker exec` of add, commit and push", 5),
		r.inTurn(planAfter(ours, "", 0), planAfter(theirs, "", 0)).row("its plan, current", without, 1.5),
		r.inTurn(planAfter(ours, editOneLine, 2), planAfter(theirs, editOneLine, 0)).row("its first plan after an edit", without, 1.5),
		r.inTurn(planAfter(ours, "", 2), planAfter(theirs, "", 0)).row("its later plans, still stale", without, 1.5),
	}
}

func gitAtScale(r *run) []row {
	const usualSize, flat = "at the usual size", 1.25
	image := r.debian()
	huge, usual := exportedToGit(r.repository(image, 10)), exportedToGit(r.repository(image, 1))
	return []row{
		r.inTurn(editAndExport(huge), editAndExport(usual)).row("that export, with ten times the history and ignored files", usualSize, flat),
		r.inTurn(planAfter(huge, "", 0), planAfter(usual, "", 0)).row("its plan, current", usualSize, flat),
		r.inTurn(planAfter(huge, editOneLine, 2), planAfter(usual, editOneLine, 2)).row("its first plan after an edit", usualSize, flat),
	}
}

package acceptance

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

// newGitLab gives a lab with a bare repository, remote.git, that has one commit on main.
func newGitLab(t *testing.T) *lab {
	t.Helper()
	l := newLab(t)
	l.WriteFile(l.Home+"/gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n")
	l = l.With("GIT_CONFIG_GLOBAL="+l.Home+"/gitconfig", "GIT_CONFIG_NOSYSTEM=1")
	host(l, `git init -q seed && cd seed && echo one > file && echo '*.log' > .gitignore && git add . && git commit -qm first && git tag v1
		git clone -q --bare . ../remote.git && git -C ../remote.git config http.receivepack true`)
	return l
}

func host(l *lab, script string) string {
	l.T.Helper()
	return l.Run("sh", "-ec", script).OK().Line()
}

// gitInSandbox does what git in the sandbox would. The image has none, so the repository is copied out and back.
func gitInSandbox(l *lab, script string) {
	l.T.Helper()
	host(l, fmt.Sprintf(`rm -rf inside; docker cp %[1]s:/workspace inside; (cd inside; %[2]s)
		tar -C inside -c . | %[3]q exec %[1]s -- sh -c 'rm -rf .git; tar -x'`, l.Name, script, enginetest.Binary))
}

func gitConfig(repository string) string {
	return fmt.Sprintf(`
resource "sandbox" "lab" {
  name   = local.name
  image  = local.image
  mode   = "stopped"
  source = { git_repository = %[1]q, git_ref = "main" }
  # sandbox
}
resource "sandbox_exec" "work" {
  sandbox_id = sandbox.lab.id
  script     = "echo two >> file; echo noise > build.log"
}
resource "sandbox_export" "branch" {
  sandbox_id = sandbox_exec.work.sandbox_id
  path       = "/workspace"
  git        = { repository = %[1]q, branch = "task", message = "Uncommitted work" }
}
`, repository)
}

func TestGitExportCarriesCommitsAndChangesAndNeverForces(t *testing.T) {
	l := newGitLab(t)
	subjects := func() string { return host(l, "git -C remote.git log --format=%s task | sort | xargs -d '\\n'") }
	l.Config(gitConfig("remote.git")).Apply().OK()
	first := l.Attr("sandbox_export.branch", "commit")
	equal(t, "the branch", host(l, "cd remote.git; git rev-parse task; git show task:file; git ls-tree --name-only task | xargs"), first+"\none\ntwo\n.gitignore file")

	// Nothing changed, or only what is ignored: no new commit.
	l.Sh(l.Name, "echo more noise > build.log")
	l.Plan().OK()
	l.CLI("export", l.Name, "--json").OK(first)

	gitInSandbox(l, "git commit -qam inside")
	l.Sh(l.Name, "echo three > extra")
	l.Destroy().Fails(blocked, "stale", "added extra")
	l.Apply().OK()
	equal(t, "the commits", subjects(), "Uncommitted work Uncommitted work first inside")

	// Somebody else rewrites the branch.
	host(l, "cd seed; git commit -q --allow-empty -m theirs; git push -qf ../remote.git HEAD:task")
	l.Apply().Fails("has moved")
	equal(t, "the commits", subjects(), "first theirs")
	l.Destroy().Fails(blocked, "missing", "no longer holds")
	l.Edit(`"task"`, `"task-2"`).Apply().OK()
	l.Destroy().OK()
	equal(t, "the other branch", host(l, "git -C remote.git show task-2:extra"), "three")
}

func TestGitOverHTTPKeepsTheTokenOnTheHost(t *testing.T) {
	l := newGitLab(t)
	git, err := exec.LookPath("git")
	l.Must(err)
	token := enginetest.Unique("t0ken")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + l.Dir, "GIT_HTTP_EXPORT_ALL=1"}}
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); down.Load() {
			panic(http.ErrAbortHandler)
		} else if password != token {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			backend.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	l.Config(gitConfig(strings.Replace(server.URL, "://", "://ci:"+token+"@", 1) + "/remote.git")).Apply().OK()
	l.With("SOUGHT="+token).CLI("exec", l.Name, "--env", "SOUGHT", "--", "sh", "-c", `grep -r "$SOUGHT" /workspace /.sandbox /proc/1/cmdline`).Exits(1)
	l.Docker("inspect", l.Name, l.ID("sandbox.lab")+"-record").OK().Lacks(token)

	l.Sh(l.Name, "echo three >> file")
	l.WriteFile("remote.git/hooks/pre-receive", "#!/bin/sh\necho pushes are frozen; exit 1")
	host(l, "chmod +x remote.git/hooks/pre-receive")
	l.CLI("export", l.Name).Fails("pushes are frozen").Lacks(token)
	l.CLI("rm", l.Name, "--yes").Exits(3, "stale").Lacks(token)
	host(l, "rm remote.git/hooks/pre-receive")
	l.CLI("export", l.Name).OK()

	down.Store(true)
	l.Destroy().Fails(blocked, "missing", "could not confirm")
	down.Store(false)
	l.Destroy().OK()
	l.Run("grep", "-r", token, l.Home).Exits(1)
}

func TestExampleAgentReviewMergesAReviewersCommit(t *testing.T) {
	l := newGitLab(t)
	l = fromExample(l, "agent-review", "repository=remote.git", "name="+l.Name, "user=1000")
	l.Apply(`-var=rounds=["First try"]`).OK()
	equal(t, "where it went", l.Attr("sandbox_export.work", "pushed_branch"), "agent/review")
	host(l, "cd seed; git pull -q ../remote.git agent/review; echo fix > review; git add .; git commit -qm review; git push -q ../remote.git HEAD:agent/review")

	const both = `-var=rounds=["First try", "Second try"]`
	l.Apply(both).OK("Pushed to a new branch")
	equal(t, "where it went", l.Attr("sandbox_export.work", "pushed_branch"), "agent/review-"+l.ID("sandbox.task"))
	l.Plan(both).OK()

	l.CLI("fetch", l.Name).OK("origin/agent/review", "new ->")
	l.CLI("stop", l.Name).OK()
	host(l, "cd seed; echo again >> review; git commit -qam again; git push -q ../remote.git HEAD:agent/review")
	l.CLI("fetch", l.Name, "--json").OK(`"ref":"origin/agent/review"`, host(l, "git -C seed rev-parse HEAD"))
	equal(t, "whether it was started", l.Inspect(l.Name).State.Running, false)
	l.CLI("fetch", l.Name).OK("up to date")
	equal(t, "what is not the user's", l.Sh(l.Name, "find . ! -user 1000"), "")
	gitInSandbox(l, "git fsck --no-dangling; git add -A; git commit -qm work; git merge -q --no-edit -X ours origin/agent/review")
	l.Apply(both).OK().Lacks("new branch")
	l.Destroy(both).OK()
	equal(t, "the branch", host(l, "git -C remote.git show agent/review:review agent/review:NOTES.md | xargs"), "fix again First try Second try")
}

func TestALinkedWorktreeArrivesAsARepository(t *testing.T) {
	l := newGitLab(t)
	host(l, "git -C seed worktree add -qb task ../task; echo edit >> task/file")
	l.Config(scratchConfig).Edit("# sandbox", `source = { directory = "task" }`).Apply().OK()
	l.Plan().OK().Lacks("Warning")
	equal(t, "git's status", host(l, "rm -r seed; docker cp "+l.Name+":/workspace inside >/dev/null; git -C inside status --short --branch"), "## task\n M file")
}

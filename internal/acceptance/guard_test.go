package acceptance

import (
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

// withUnexportedWork applies a configuration and then changes the exported report in the sandbox.
func withUnexportedWork(l *lab, config string) (id string) {
	l.T.Helper()
	l.Config(config).Apply().OK()
	id = l.ID("sandbox.lab")
	l.Sh(id, "echo second > "+report)
	return id
}

func TestCoreGuardFailsThePlanOnEveryPathThatAPlanCanSee(t *testing.T) {
	l := newLab(t)
	config := strings.Replace(workConfig, "name  = local.name", "", 1) + `resource "terraform_data" "version" { input = 1 }`
	id := withUnexportedWork(l, config)
	const forced = "env = { A = 1 }"
	const beforeDestroy = "lifecycle { create_before_destroy = true }"

	for _, c := range []struct {
		name, config string
		args         []string
	}{
		{"destroy", config, []string{"-destroy"}},
		{"destroy without refresh", config, []string{"-destroy", "-refresh=false"}},
		{"destroy with -target", config, []string{"-destroy", "-target=sandbox.lab"}},
		{"a removed block", `resource "terraform_data" "version" { input = 1 }`, nil},
		{"an attribute that forces replacement", strings.Replace(config, "# sandbox", forced, 1), nil},
		{"an unknown value that may force replacement", strings.Replace(config, "# sandbox", "triggers = { at = timestamp() }", 1), nil},
		{"-replace", config, []string{"-replace=sandbox.lab"}},
		{"replace_triggered_by", strings.NewReplacer("# sandbox", "lifecycle { replace_triggered_by = [terraform_data.version] }", "input = 1", "input = 2").Replace(config), nil},
		{"create_before_destroy", strings.Replace(config, "# sandbox", forced+"\n"+beforeDestroy, 1), nil},
		{"-replace with create_before_destroy", strings.Replace(config, "# sandbox", beforeDestroy, 1), []string{"-replace=sandbox.lab"}},
	} {
		t.Log(c.name)
		l.Config(c.config).Apply(c.args...).Fails(blocked, "stale: /workspace/results", "changed report").Lacks("Destroying...", "Creating...")
	}
	equal(t, "resources in the state", len(l.State()), 5)
	holds(t, l, id, report, "second\n")
}

func TestGuardHoldsWhenCountOrForEachShrinks(t *testing.T) {
	l := newLab(t)
	l.Config(`
resource "sandbox" "counted" {
  count = 2
  image = local.image
  mode  = "stopped"
}
resource "sandbox" "named" {
  for_each = toset(["a", "b"])
  image    = local.image
  mode     = "stopped"
}`).Apply().OK()
	second, b := l.ID("sandbox.counted[1]"), l.ID(`sandbox.named["b"]`)
	l.Edit("count = 2", "count = 1").Edit(`"a", "b"`, `"a"`)
	l.Plan().Fails(blocked, "no export", "disposable = true")

	// The waiver is for the IDs that it names, and takes nothing looser.
	l.With("SANDBOX_DISCARD="+second).Plan().Fails(blocked, "SANDBOX_DISCARD="+b)
	l.With("SANDBOX_DISCARD=*").Plan().Fails(blocked, "no name or wildcard")
	l.With("SANDBOX_DISCARD="+second+", "+b).Apply().OK("Work discarded", "2 destroyed")
	equal(t, "the journal", l.Journal(b).Kinds(), "created discarded removed")
	equal(t, "containers", len(l.Owned("container")), 2)
}

func TestCoreTaintedSandboxIsRefusedInDeleteAndNothingRunsAgain(t *testing.T) {
	l := newLab(t)
	id := withUnexportedWork(l, workConfig)
	command := l.ID("sandbox_exec.work")
	l.TF("taint", "sandbox.lab").OK()
	l.Apply().Fails("Existing sandbox holds work", blocked, "stale")
	holds(t, l, l.Name, report, "second\n")
	equal(t, "resources left in the state", len(l.State()), 1)
	if l.Sh(id, "true"); l.Ls(id).RemainingSeconds == nil {
		t.Fatal("the budget went with its resource")
	}

	l.TF("untaint", "sandbox.lab").OK()
	l.Apply().OK("3 added")
	holds(t, l, l.Name, "/tmp/runs", "ran\n")
	equal(t, "the command's ID", l.ID("sandbox_exec.work"), command)
	equal(t, "the export", l.ReadFile("out/results/report"), "second\n")

	// A replacement that is meant still runs it.
	l.Apply("-replace=sandbox_exec.work").OK()
	holds(t, l, l.Name, "/tmp/runs", "ran\nran\n")
}

func TestTaintWithCreateBeforeDestroyKeepsTheDeposedSandbox(t *testing.T) {
	l := newLab(t)
	old := withUnexportedWork(l, strings.Replace(workConfig, "name  = local.name", "lifecycle { create_before_destroy = true }", 1))
	l.TF("taint", "sandbox.lab").OK()
	l.Apply().Fails(blocked, "stale", ".sandbox-export/kept/")
	holds(t, l, old, report, "second\n")

	refusal := l.Plan().Fails(blocked, old)
	l.Follow(refusal, "Export it").OK()
	l.Apply().OK("1 destroyed")
	// Each sandbox's work is on the host, wherever it was moved to.
	equal(t, "the copies", l.Run("sh", "-c", `find out -name report | xargs cat | sort -u | xargs`).OK().Line(), "first second")
	l.Destroy().OK()
}

func TestCoreSavedPlanIsRefusedAfterTheFilesChangeAndTheBudgetHolds(t *testing.T) {
	l := newLab(t)
	l.Config(workConfig).Edit(`"10m"`, `"25s"`).Apply().OK()
	l.TF("plan", "-destroy", "-out=saved").OK()
	// The same size, and the same modification time.
	l.Sh(l.Name, `cp -p results/report /tmp/was && echo FIRST > results/report && touch -r /tmp/was results/report`)
	refusal := l.TF("apply", "saved").Fails(blocked, "stale", "changed report")
	holds(t, l, l.Name, report, "FIRST\n")
	equal(t, "refusals in the journal", len(l.Journal(l.Name).Of("destroy_refused")), 1)

	l.Follow(refusal, "Export it").OK()
	l.CLI("exec", l.Name, "--", "sleep", "600").Exits(143, "budget")
	l.Apply().OK("3 added")
	holds(t, l, l.Name, "/tmp/runs", "ran\n")
	l.Destroy().OK()
	equal(t, "the export", l.ReadFile("out/results/report"), "FIRST\n")
}

func TestDeclarationOutlivesStateRmAndEndsWithProtectFalse(t *testing.T) {
	l := newLab(t)
	withUnexportedWork(l, strings.Replace(workConfig, "# sandbox", "disposable = true", 1))
	l.TF("state", "rm", "sandbox_export.results").OK()
	l.Destroy().Fails(blocked, "stale")
	l.Apply().OK("1 added").Lacks("Earlier export kept")

	l.Sh(l.Name, "rm -r results")
	l.Edit("# export", "protect = false").Apply().OK("Export not taken")
	l.Destroy().OK()
	equal(t, "the last copy", l.ReadFile("out/results/report"), "second\n")
}

func TestCoreTeardownOfTerraformTestIsRefused(t *testing.T) {
	l := newLab(t)
	l.WriteFile("main.tftest.hcl", `run "create" {}`)
	tested := l.Config(strings.Replace(scratchConfig, "disposable = true", "", 1)).TF("test")
	if !tested.Says(blocked) {
		t.Fatalf("the teardown was not refused:\n%s", tested.Output)
	}
	refusal := l.CLI("rm", l.Name, "--yes").Exits(3, blocked, "no export")
	l.Follow(refusal, "discard the work").OK("Work discarded")
	removed(t, l)
}

func TestCoreSessionBlocksDestroyEvenWithDiscard(t *testing.T) {
	l := newLab(t)
	l.Config(workConfig).Edit("# sandbox", `mode = "keep_alive"`).Apply().OK()
	id := l.ID("sandbox.lab")
	l.TF("plan", "-destroy", "-out=saved").OK()
	if onDocker() {
		l.Docker("exec", "--detach", l.Name, "sleep", "600").OK()
	} else {
		l.Start("kubectl", "--namespace", l.Namespace, "exec", l.Pod(id), "--", "sleep", "600")
	}
	l.AwaitStatus(id, "active")
	l.Must(os.RemoveAll(l.Path("out")))

	l.Destroy().Fails(blocked, `active session: docker or kubectl exec of "sleep"`, "missing")
	refusal := l.With("SANDBOX_DISCARD="+id).TF("apply", "saved").Fails(blocked, "active session")
	equal(t, "running", l.Inspect(l.Name).State.Running, true)
	l.Follow(refusal, "end it now").OK()
	l.Follow(l.Destroy().Fails(blocked, "missing"), "Export it").OK()
	l.Destroy().OK()
}

func TestRemediesRunAsPrintedWhileAReplacementIsPending(t *testing.T) {
	// The advice must survive a shell, and carry the settings of the provider block.
	l := newLab(t).With("SANDBOX_OWNER=")
	l.Dir = l.Path("it's a $dir")
	const dir = "a\u200cb"
	l.Config(scratchConfig+"provider \"sandbox\" {\nowner = \""+l.Owner+"\"\n}").
		Edit("disposable = true", `setup = ["mkdir `+dir+`; echo first > `+dir+`/report"]
required_exports = ["/workspace/`+dir+`"]`).Apply().OK()
	old := l.ID("sandbox.lab")
	l.Follow(l.Edit("# sandbox", "env = { A = 1 }").Plan().Fails(blocked, "no export"), "Export it").OK()
	equal(t, "the copy", l.ReadFile(l.Name+"-export/"+dir+"/report"), "first\n")

	l.With("SANDBOX_OWNER="+l.Owner).Sh(l.Name, "rm -r "+dir)
	refusal := l.Apply().Fails(blocked, "stale").Lacks("terraform destroy")
	// Elsewhere a provider cannot tell what Terraform was asked to do.
	if runtime.GOOS == "linux" {
		l.Follow(refusal, "discard the work").OK("Work discarded", "1 added")
		equal(t, "the sandbox is new", l.ID("sandbox.lab") != old, true)

		l.Follow(l.Plan("-destroy").Fails(blocked, "no export"), "give that path up").OK()
		l.Destroy().OK()
		removed(t, l)
	}
}

func TestRefusalListsEveryCauseAndPrintsNoControlCodes(t *testing.T) {
	l := newLab(t)
	l.Config(workConfig).Edit("# sandbox", `required_exports = ["/etc"]`).Apply().OK()
	l.Sh(l.Name, `cd results; touch "$(printf 'a\033]0;owned\007\nb')"; for i in 1 2 3 4 5 6 7; do touch z$i; done`)
	l.WriteFile("out/results/report", "edited")
	for _, refusal := range []result{l.Destroy().Fails(), l.CLI("rm", l.Name, "--yes").Exits(3)} {
		refusal.Exits(refusal.Code, "no export: /etc", "damaged: /workspace/results", "stale: /workspace/results", `a\x1b]0;owned\a\nb`, "(and 3 more)", `when = "always"`).Lacks("\x1b", "\a")
	}
	l.CLI("ls").OK("blocked: no export, damaged, stale")
}

func TestLargeExportIsStaleAfterAChangeThatKeepsSizeAndTime(t *testing.T) {
	l := newLab(t)
	l.Config(workConfig).Edit("# sandbox", `mode = "keep_alive"`).Edit("&& echo ran", "&& (cd results; seq 400 | xargs touch) && echo ran").Apply().OK()
	proxy := l.StartProxy()
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if enginetest.IsCopyOf(r, "/workspace/results") {
			t.Error("a plan read an export that had not changed")
		}
		next.ServeHTTP(w, r)
	})
	l.Via(proxy).Plan().OK()
	l.CLI("stop", l.Name).OK()
	l.Via(proxy).Plan("-destroy").Exits(2)
	l.Sh(l.Name, `cp -p results/report /tmp/was && echo FIRST > results/report && touch -r /tmp/was results/report`)
	l.Destroy().Fails(blocked, "changed report")

	// A copy into a stopped sandbox leaves no trace that a plan can see. Delete sees it, and then so does the plan.
	l.Edit(`"keep_alive"`, `"stopped"`).Apply().OK()
	l.WriteFile("replacement", "other\n")
	l.Docker("cp", "replacement", l.Name+":"+report).OK()
	l.Destroy().Fails(blocked, "changed report")
	l.Apply().OK()
	equal(t, "the export", l.ReadFile("out/results/report"), "other\n")
	l.Via(proxy).Plan().OK()
}

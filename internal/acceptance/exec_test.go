package acceptance

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func execConfig(command string) string {
	return strings.Replace(scratchConfig, "# sandbox", `mode = "keep_alive"`, 1) + `
resource "sandbox_exec" "run" {
  sandbox_id = sandbox.lab.id
  ` + command + "\n}\n"
}

func sleepers(l *lab) string {
	l.T.Helper()
	return l.Sh(l.Name, "pidof sleep | wc -w")
}

func TestCoreCommandReturnsItsStreamsAndExitCode(t *testing.T) {
	l := newLab(t)
	l.Config(execConfig(`
  command    = ["sh", "-c", "echo \"$1|$A|$(id -u)|$PWD|$(cat)\"; echo err >&2; echo >> /tmp/runs; exit 7", "sh", "$(two words)"]
  env        = { A = "a=b" }
  user       = "app"
  workdir    = "/tmp"
  stdin      = "input"
  on_failure = "continue"`)).Apply().OK()
	for attribute, want := range map[string]string{
		"stdout": "$(two words)|a=b|1000|/tmp|input\n", "stderr": "err\n", "exit_code": "7", "status": "failed", "truncated": "false", "timeout": "1h",
	} {
		equal(t, attribute, l.Attr("sandbox_exec.run", attribute), want)
	}

	l.Edit(`"/tmp"`, "\"/tmp/\"\ntimeout = \"5m\"").Apply().OK("0 added, 1 changed, 0 destroyed")
	holds(t, l, l.Name, "/tmp/runs", "\n")
	l.Edit(`timeout = "5m"`, `triggers = { again = 1 }`).Apply().OK("1 added, 0 changed, 1 destroyed")
	holds(t, l, l.Name, "/tmp/runs", "\n\n")
}

func TestExitCodeIsRightWhenTheEngineIsSlowToStartTheCommand(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig).Apply().OK()
	proxy := l.StartProxy()
	var once sync.Once
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/exec/") && strings.HasSuffix(r.URL.Path, "/start") {
			// So slow that the sandbox has stopped by itself meanwhile.
			once.Do(func() { _ = l.Command("docker", "wait", l.Name).Run() })
		}
		next.ServeHTTP(w, r)
	})
	l.Via(proxy).CLI("exec", l.Name, "--", "sh", "-c", "echo >> runs; exit 7").Exits(7)
	holds(t, l, l.Name, "/workspace/runs", "\n")
}

func TestCoreTimeoutEndsTheWholeProcessTree(t *testing.T) {
	l := newLab(t)
	l.Config(execConfig(`
  script  = "echo begun; setsid sleep 600 & (setsid sh -c 'sleep 600 &' &); trap '' TERM; sleep 600"
  timeout = "2s"`)).Apply().Fails("Command timed out", "| begun")
	equal(t, "the status", l.Attr("sandbox_exec.run", "status"), "timed_out")
	equal(t, "processes left", sleepers(l), "0")
	l.CLI("exec", l.Name, "--timeout=1s", "--", "sleep", "600").Exits(124)
}

func TestCoreInterruptEndsTheCommandAndSavesTheState(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			l := newLab(t)
			l.Config(jobConfig).Edit("exit 3\"", "setsid sleep 600 & sleep 600\"\nlog_file = \"live.log\"").Edit("image = local.image", "image = local.image\nmode = \"keep_alive\"")
			apply := l.Start(enginetest.Terraform, "apply", "-auto-approve")
			enginetest.Eventually(t, "the command has begun", func() bool { return l.Exists("live.log") && l.ReadFile("live.log") != "" })
			apply.SignalGroup(signal)
			apply.Wait().Fails("Command interrupted")
			equal(t, "the status in the state", l.Attr("sandbox_exec.tests", "status"), "interrupted")
			equal(t, "processes left", sleepers(l), "0")
			l.Destroy().OK()
			equal(t, "the cancelled job's log", l.ReadFile("out/logs/log"), "test 3 failed\n")
		})
	}
}

func TestDeathOfTerraformOrTheProviderEndsTheCommand(t *testing.T) {
	l := newLab(t)
	l.Config(execConfig(`script = "setsid sleep 600 & sleep 600"`)).Apply("-target=sandbox.lab").OK()
	state := l.ReadFile("terraform.tfstate")
	for _, kill := range []func(*enginetest.Process){
		func(p *enginetest.Process) { p.SignalGroup(syscall.SIGKILL) },
		func(p *enginetest.Process) { _ = syscall.Kill(p.PID(), syscall.SIGKILL) },
	} {
		l.WriteFile("terraform.tfstate", state)
		apply := l.Start(enginetest.Terraform, "apply", "-auto-approve")
		enginetest.Eventually(t, "the command runs", func() bool { return sleepers(l) == "2" })
		kill(apply)
		enginetest.Eventually(t, "the command has ended", func() bool { return sleepers(l) == "0" })
		<-apply.Done()
	}
}

func TestGigabyteOfBinaryOutputLeavesMemoryFlatAndTheStateValid(t *testing.T) {
	l := newLab(t)
	l.Config(execConfig(`
  script   = "dd if=/dev/zero bs=1M count=1024 2>/dev/null; printf 'end\\377\\376é'; head -c 100000 /dev/urandom >&2"
  log_file = "logs/all.log"`))
	// Terraform has waited for the provider, so this is the larger of the two.
	between(t, "peak memory in KiB", peakMemory(t, l, enginetest.Terraform, "apply", "-auto-approve"), 1, 300<<10)

	info, err := os.Stat(l.Path("logs/all.log"))
	l.Must(err)
	equal(t, "the log's size", info.Size(), 1<<30+7+100000)
	l.Must(os.Remove(l.Path("logs/all.log")))
	equal(t, "stdout", l.Attr("sandbox_exec.run", "stdout"), strings.Repeat("\x00", 64<<10-7)+"end?é")
	equal(t, "truncated", l.Attr("sandbox_exec.run", "truncated"), "true")
	l.Plan().OK()
}

func TestCoreSecretReachesOnlyTheCommand(t *testing.T) {
	l := newLab(t)
	secret := enginetest.Unique("s3cr3t")
	l = l.With("TF_VAR_token="+secret, "TOKEN="+secret)
	l.Config(scratchConfig + `
variable "token" { ephemeral = true }
resource "sandbox_exec" "each" {
  for_each      = toset(["attached", "detached"])
  sandbox_id    = sandbox.lab.id
  script        = "echo \"is $TOKEN\"; printf %.9s $TOKEN >&2; usleep 100000; echo $TOKEN | cut -c10- >&2; echo $TOKEN | wc -c"
  secret_env_wo = { TOKEN = var.token }
  detach        = each.key == "detached"
  log_file      = "${each.key}.log"
}`)
	l.TF("plan", "-out=saved").OK().Lacks(secret)
	l.With("TF_LOG=trace", "TF_LOG_PATH=trace.log").TF("apply", "saved").OK().Lacks(secret)
	l.CLI("wait", l.Name).OK()
	l.Refresh()
	for _, address := range []string{`sandbox_exec.each["attached"]`, `sandbox_exec.each["detached"]`} {
		equal(t, "stdout", l.Attr(address, "stdout"), fmt.Sprintf("is ***\n%d\n", len(secret)+1))
		equal(t, "stderr", l.Attr(address, "stderr"), "***\n")
	}
	l.CLI("exec", l.Name, "--env", "TOKEN", "--", "sh", "-c", "echo is $TOKEN").OK("is ***")

	places := []result{l.TF("show", "-json", "saved"), l.CLI("logs", l.Name), l.CLI("journal", l.Name, "--json")}
	if onDocker() {
		places = append(places, l.Docker("inspect", l.Name), l.Docker("volume", "inspect", l.ID("sandbox.lab")+"-record"), l.Docker("logs", l.Name), l.Docker("cp", l.Name+":/.sandbox", "-"))
	} else {
		places = append(places, l.Kubectl("get", "pods,pvc,events", "--output=json"), l.Kubectl("logs", l.Pod(l.Name)), l.Run("tar", "-c", l.VolumeOf(l.Pod(l.Name))))
	}
	for _, seen := range places {
		seen.OK().Lacks(secret)
	}
	l.Run("grep", "-rl", secret, l.Dir, l.Home).Exits(1)
}

func TestCoreDetachedCommandRunsOnAndAnswersForItself(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig + `
resource "sandbox_exec" "job" {
  sandbox_id = sandbox.lab.id
  script     = "echo begun; until [ -e go ]; do usleep 100000; done; echo done | tee result >&2; exit 4"
  detach     = true
}
resource "sandbox_export" "result" {
  sandbox_id  = sandbox.lab.id
  path        = "/workspace/result"
  destination = "out"
  when        = "destroy"
}`).Apply().OK()
	equal(t, "the status", l.Attr("sandbox_exec.job", "status"), "running")
	equal(t, "the timeout", l.Attr("sandbox_exec.job", "timeout"), "null")
	l.Destroy().Fails(blocked, "active session: detached command", `on_destroy = "kill"`).Lacks("Destroying...")
	l.Plan("-replace=sandbox_exec.job").Fails(blocked, "active session")
	l.CLI("wait", l.Name, "--timeout=1s").Exits(124)

	follow, wait := l.Start(enginetest.Binary, "logs", l.Name, "--follow"), l.Start(enginetest.Binary, "wait", l.Name, "--export")
	enginetest.Eventually(t, "the first line is followed", func() bool { return strings.Contains(follow.Output(), "begun") })
	l.Sh(l.Name, "touch go")
	equal(t, "the followed output", follow.Wait().OK("done").Stdout, "begun\n")
	wait.Wait().OK("1 file")
	equal(t, "the export", l.ReadFile("out/result"), "done\n")

	l.Apply().OK("Detached command did not succeed", "0 added, 0 changed")
	for attribute, want := range map[string]string{"status": "failed", "exit_code": "4", "stdout": "begun\n", "stderr": "done\n"} {
		equal(t, attribute, l.Attr("sandbox_exec.job", attribute), want)
	}
	l.Destroy().OK()
}

func TestDetachedCommandSetToBeKilledLetsDestroyPass(t *testing.T) {
	l := newLab(t)
	l.Config(execConfig("script = \"setsid sleep 600 & sleep 600\"\ndetach = true\non_destroy = \"kill\"")).Apply().OK()
	l.Apply("-replace=sandbox_exec.run").OK()
	enginetest.Eventually(t, "only the new command's processes run", func() bool { return sleepers(l) == "2" })
	l.Destroy().OK()
	removed(t, l)
}

func TestSandboxCannotForgeEvents(t *testing.T) {
	l := newLab(t)
	prepared(l, `echo '{"time":"2099-01-01T00:00:00Z","run":"2099-01-01T00:00:00Z","kind":"stopped"}' > /tmp/event
		(cat /tmp/event > /proc/1/fd/1) 2>/dev/null || touch refused
		/.sandbox-bin/supervisor terminal forged true || touch not-admitted`)
	equal(t, "what was refused", l.Sh(l.Name, "ls | xargs"), "not-admitted refused")
	equal(t, "the journal", l.Journal(l.Name).Kinds(), "created started exec_started exec_finished exec_started exec_finished")
}

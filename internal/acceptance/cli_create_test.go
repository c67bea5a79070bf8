package acceptance

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
	"terraform-provider-sandbox/internal/spec"
)

// created gives a lab with a sandbox that the command line has made.
func created(t *testing.T, flags ...string) *lab {
	t.Helper()
	l := newLab(t)
	l.CLI(append([]string{"create", l.Name, "--image", enginetest.Image}, flags...)...).OK()
	return l
}

func TestCoreACreatedSandboxIsGuardedBudgetedAndImportable(t *testing.T) {
	l := newLab(t)
	l.WriteFile("src/main.c", "int main;")
	create := []string{"create", l.Name, "--image", enginetest.Image, "--source", "src", "--user", "app", "--setup", `echo "${HOME} %{x}" > set-up`, "--budget", "1h",
		"--export", "/workspace/results=out", "--label", "class=go", "--env", "A=b", "--memory", "64m", "--required-exports", "/tmp/note"}
	if onDocker() {
		create = append(create, "--mount", "src:/src")
	}
	l.CLI(create...).OK()
	l.CLI("exec", l.Name, "sh", "-c", "mkdir results; cat main.c > results/r; echo note > /tmp/note; echo $A; id -un").OK("b app")
	l.CLI("inspect", l.Name).OK("blocked: no export", `"class":"go"`, "1h", "/workspace/results", "sh", "succeeded")
	l.CLI("rm", l.Name, "--yes").Exits(3, "no export")
	l.CLI("export", l.Name, "/tmp/note", "--to", "notes", "--if-missing", "skip").OK()
	l.CLI("extend", l.Name, "10m").OK()

	l.WriteFile("main.tf", l.CLI("inspect", l.Name, "--hcl").OK().Stdout)
	l.TF("init").OK()
	l.Apply().OK("4 imported, 0 added, 0 changed, 0 destroyed")
	l.Plan().OK()
	equal(t, "the extension", l.Attr("sandbox_timebox."+strings.ReplaceAll(l.Name, "-", "_"), "extended_seconds"), "600")
	l.Destroy().OK()
	equal(t, "the result", l.ReadFile("out/results/r"), "int main;")
	removed(t, l)
}

func TestCreateHasTheResourcesDefaultsAndChecks(t *testing.T) {
	l := newLab(t)
	settings := func() (config spec.Sandbox) {
		var all struct{ Settings json.RawMessage }
		l.Must(json.Unmarshal([]byte(l.CLI("inspect", l.Name, "--json").OK().Stdout), &all))
		l.Must(json.Unmarshal(all.Settings, &config))
		return config
	}
	const config = `resource "sandbox" "lab" {
  name       = local.name
  image      = local.image
  disposable = true
  # more
}`
	l.Config(config).Apply().OK()
	// This form does not tell an empty list from none.
	want := fmt.Sprintf("%+v", settings())
	l.Destroy().OK()
	for flag, attribute := range map[string]string{
		"--memory=1k": `memory = "1k"`, "--idle-timeout=0s": `idle_timeout = "0s"`, "--workdir=here": `workdir = "here"`, "--network=host": `network = "host"`,
		"--port=80": "ports = [{ internal = 80 }]", "--allow=https://a.test/": `egress = { allow = ["https://a.test/"] }`, "--user=a b": `user = "a b"`,
	} {
		refusal := l.CLI("create", l.Name, "--image", enginetest.Image, flag).Exits(2).Stderr
		refusal, _, _ = strings.Cut(refusal, "\nRun `")
		words := strings.Fields(refusal)
		l.Config(config).Edit("# more", attribute).Plan().Fails(strings.Join(words[len(words)-4:], " "))
	}
	l.CLI("create", l.Name, "--image", enginetest.Image, "--export", "/a/x=out", "--export", "/b/x=out").Exits(1, "Output path is shared")
	removed(t, l)
	l.CLI("create", l.Name, "--image", enginetest.Image, "--disposable").OK()
	equal(t, "the settings", fmt.Sprintf("%+v", settings()), want)
}

func TestRunRemovesOnlyOnceItsExportsAreTaken(t *testing.T) {
	l := newLab(t)
	run := func(script string) []string {
		return []string{"run", "--rm", l.Name, "--image", enginetest.Image, "--export", "/workspace/r=out", "--", "sh", "-c", script}
	}
	l.CLI("run", "--rm", "--image", enginetest.Image, "--", "echo", "-n", "hello").OK("hello")
	l.CLI(run("echo failed > r; exit 7")...).Exits(7)
	equal(t, "the export", l.ReadFile("out/r"), "failed\n")
	removed(t, l)

	running := l.Start(enginetest.Binary, run("echo interrupted > r; echo begun; sleep 600")...)
	enginetest.Eventually(t, "it has begun", func() bool { return strings.Contains(running.Output(), "begun") })
	running.SignalGroup(syscall.SIGINT)
	running.Wait().Exits(130)
	equal(t, "the export", l.ReadFile("out/r"), "interrupted\n")
	removed(t, l)

	kept := l.CLI(run("echo misplaced > s")...).Exits(3, "The sandbox is kept")
	l.CLI("run", l.Name, "mv", "s", "r").OK()
	l.Follow(kept, "finish with").OK()
	equal(t, "the export", l.ReadFile("out/r"), "misplaced\n")

	// --rm waives nothing for a sandbox that was there before.
	l.CLI("run", l.Name, "--image", enginetest.Image, "--", "touch", "work").OK()
	l.CLI("run", "--rm", l.Name, "--", "true").Exits(3, "no export")
	w := openWindow(t, l, "run", "--rm", "--image", enginetest.Image)
	w.types("", "# ")
	w.types("exit 4\r", "")
	equal(t, "the shell's exit code", w.exitCode(), 4)
	equal(t, "the sandboxes left", len(l.Owned("container", "sandbox")), 1)
}

func TestManySandboxesAreActedOnByLabel(t *testing.T) {
	l := newLab(t).Config(`resource "sandbox_template" "course" {
  name  = "course"
  image = local.image
}`)
	l.Apply().OK()
	ada, bob, other := l.Name+"-ada", l.Name+"-bob", l.Name+"-other"
	for name, class := range map[string]string{ada: "go", bob: "go", other: "c"} {
		l.CLI("create", name, "--template", "course", "--label", "class="+class, "--budget", "1h", "--mode", "keep_alive").OK()
	}
	l.CLI("__complete", "create", "--template", "").OK("course")
	l.CLI("__complete", "stop", "--label", "class=").OK("class=c class=go")
	l.CLI("ls", "--label", "class=c").OK(other).Lacks(ada)

	l.Sh(ada, "touch passed")
	l.CLI("exec", "--label", "class=go", "ls", "-l", "passed").Exits(1, ada+" | -rw", ada+" done", bob+" failed: exit code 1").Lacks(other)
	l.CLI("exec", "--all", "--json", "--", "echo", "hi").OK(`"name":"`+other+`","exit_code":0,"result":{`, `"stdout":"hi\n"`)
	l.CLI("exec", "--all", "-d", "--", "sh", "-c", "until [ -e go ]; do usleep 50000; done; test -e passed").OK()
	l.CLI("exec", "--all", "touch", "go").OK()
	l.CLI("wait", "--all", "--exit-code").Exits(1, ada+" done", bob+" failed")
	l.CLI("extend", "--label", "class=go", "10m").OK(ada+" done", bob+" done")
	l.CLI("stop", "--label", "class=rust").Exits(4, "No sandbox matches")
	l.CLI("stop", ada, "--all").Exits(2)
	l.CLI("stop", "--all").OK()
	l.CLI("start", "--all").OK()

	l.CLI("export", "--label", "class=go", "/workspace", "--to", "in").OK()
	equal(t, "whose work has passed", fmt.Sprint(l.Exists("in/"+ada+"/workspace/passed"), l.Exists("in/"+bob+"/workspace/passed")), "true false")
	l.CLI("reset", "--label", "class=go").Exits(1, "[y/N]")
	l.CLI("rm", "--all").Exits(1, ada+", "+bob+", "+other, "nothing was removed")
	l.CLI("rm", "--all", "--yes").Exits(3, ada+" done", other+" failed: Destroy blocked")
	equal(t, "the sandboxes left", len(l.Owned("container", "sandbox")), 1)
}

//go:build linux

package kubetests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestTheGuardHoldsOverRunsAndStops(t *testing.T) {
	t.Parallel()
	l := newLab(t, "baseline")
	l.Config(`
resource "sandbox" "lab" {
  name  = local.name
  image = local.image
  mode  = "keep_alive"
  user  = "app"
  env   = { TEXT = "$(HOSTNAME) $$" }
  files = { "/etc/motd" = { content = "hello" } }
}
resource "sandbox_exec" "note" {
  sandbox_id = sandbox.lab.id
  script     = "mkdir out; (id -un; cat /etc/motd; echo $TEXT; ls /var/run/secrets) > out/note; head -c 30000000 /dev/urandom > out/large"
}
resource "sandbox_export" "note" {
  sandbox_id  = sandbox_exec.note.sandbox_id
  path        = "/workspace/out"
  destination = "."
}`).Apply().OK("Network may be open")
	l.equal("the note", l.ReadFile("out/note"), "app\nhello$(HOSTNAME) $$\n")
	l.Plan().OK()
	l.CLI("exec", "--user", "root", l.Name, "sh", "-c", "echo more >> out/note; mkdir /unkept").OK()
	l.CLI("export", l.Name, "/unkept", "--to", "other").Fails("Path is not kept")
	l.CLI("forget", l.Name, "/unkept")
	l.Destroy().Fails("stale")
	running := l.CLI("exec", "-d", l.Name, "sleep", "600").OK().Line()
	l.CLI("rm", l.Name, "--yes").Exits(3, "active session", running)
	l.CLI("stop", l.Name).OK("stopped (requested)")
	l.CLI("rm", l.Name, "--yes").Exits(3, "stale")
	used := l.usedSeconds()
	l.CLI("diff", l.Name, "out", "--patch").OK("+more")
	l.CLI("export", l.Name).OK()
	l.equal("the used time after an export", fmt.Sprint(l.usedSeconds()), fmt.Sprint(used))

	// Another namespace is no proof that it is gone.
	l.With("KUBECONFIG="+os.Getenv("KUBECONFIG"), "SANDBOX_HOST=kubernetes://default").Plan().Fails("Different engine")
	l.With("KUBECONFIG="+os.Getenv("KUBECONFIG"), "SANDBOX_HOST=kubernetes://absent").Plan().Fails("Namespace not found")
	l.Destroy().OK()
	l.equal("the note", l.ReadFile("out/note"), "app\nhello$(HOSTNAME) $$\nmore\n")
	l.hasNothingLeft()
}

func TestABudgetHoldsWithNoClientAndAPodsEndLosesNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, "baseline")
	pod := l.create("--mode", "keep_alive", "--budget", "3s", "--memory", "64m", "--export", "/workspace/work=out", "--network", "bridge", "--port", "80:8080")
	l.Kubectl("wait", "--for=jsonpath={.status.phase}=Failed", "pod/"+pod).OK()
	l.CLI("ls").OK("stopped (budget)")
	l.CLI("extend", l.Name, "1h").OK()
	l.CLI("start", l.Name).OK("8080/tcp -> " + l.Kubectl("get", "services", "--output=jsonpath={.items[0].spec.clusterIP}").OK().Line() + ":80")
	l.WriteFile("eviction", `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+pod+`"}}`)
	var want string
	for name, end := range map[string]func(){
		"evicted": func() {
			l.Kubectl("create", "--raw", "/api/v1/namespaces/"+l.Namespace+"/pods/"+pod+"/eviction", "--filename", "eviction").OK()
			l.Kubectl("wait", "--for=delete", "pod/"+pod).OK()
		},
		"killed": func() {
			id := strings.TrimPrefix(l.Kubectl("get", "pod", pod, "--output=jsonpath={.status.containerStatuses[0].containerID}").OK().Line(), "containerd://")
			l.Cluster("on", l.nodeOf(pod), "ctr", "--namespace=k8s.io", "task", "kill", "--signal=KILL", id).OK()
			l.Kubectl("wait", "--for=jsonpath={.status.phase}=Failed", "pod/"+pod).OK()
		},
	} {
		l.Sh(l.Name, "echo "+name+" >> work")
		want += name + "\n"
		before := l.usedSeconds()
		end()
		l.CLI("ls").OK("stopped (crashed)")
		// A kill can lose what has passed since the last heartbeat.
		if after := l.usedSeconds(); after < before-1.5 || name == "evicted" && after < before {
			t.Errorf("once %s, its used time fell from %v to %v", name, before, after)
		}
	}
	l.CLI("rm", l.Name, "--yes").OK()
	l.equal("the work", l.ReadFile("out/work"), want)
	l.hasNothingLeft()
}

// nodeOf gives a node's number.
func (l lab) nodeOf(pod string) string {
	return strings.TrimPrefix(l.Kubectl("get", "pod", pod, "--output=jsonpath={.spec.nodeName}").OK().Line(), "node")
}

func TestTheClassroomNeedsOnlyAnotherHost(t *testing.T) {
	t.Parallel()
	l := newLab(t, "baseline")
	l.Must(os.CopyFS(l.Dir, os.DirFS(filepath.Join(enginetest.Repo(), "examples", "classroom"))))
	l.Lab = l.With("TF_VAR_image="+enginetest.Image, `TF_VAR_students=["ada"]`)
	l.TF("init").OK()
	l.Apply().OK()
	l.Sh("shell-101-ada", "wc -l < /opt/course/words.txt > answer.txt")
	l.CLI("fork", "shell-101-ada", "twin").OK()
	l.CLI("cp", "twin:/workspace/answer.txt", ".").OK()
	l.equal("the fork's answer", l.ReadFile("answer.txt"), "3\n")
	l.CLI("export", "twin", "/workspace", "--to", "twin").OK()
	l.CLI("rm", "twin", "--yes").OK()
	l.Destroy().OK()
	l.equal("the answer", l.ReadFile("out/ada/workspace/answer.txt"), "3\n")
	l.hasNothingLeft()
}

func TestARestrictedNamespaceKeepsLessAndSaysSo(t *testing.T) {
	t.Parallel()
	l := newLab(t, "restricted")
	l.CLI("create", "--image", enginetest.Image, "--user", "root").Fails("Namespace forbids root")
	l.WriteFile("src/given", "given\n")
	l.CLI("create", l.Name, "--image", enginetest.Image, "--source", "src", "--export", "/workspace=out").OK("keeps only /home/sandbox, /tmp, /workspace")
	l.Sh(l.Name, "id -u > ~/id; chmod 600 given")
	l.CLI("export", l.Name, "/var", "--to", "other").Fails("Path is not kept")
	l.CLI("forget", l.Name, "/var")
	l.CLI("stop", l.Name).OK()
	l.Sh(l.Name, "cat ~/id >> given; stat -c %a given >> given")
	l.CLI("rm", l.Name, "--yes").OK()
	l.equal("the file", l.ReadFile("out/workspace/given"), "given\n1000\n600\n")
}

//go:build unix

package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
	"terraform-provider-sandbox/internal/objectstore/storetest"
)

// everythingConfig takes the store's setting, the command, and the bucket's URL.
const everythingConfig = `
provider "sandbox" {
%s
}
resource "sandbox_template" "base" {
  name  = local.name
  image = local.image
  setup = ["mkdir -p /opt; echo once >> /opt/prepared"]
}
resource "sandbox" "lab" {
  name        = local.name
  template_id = sandbox_template.base.id
  mode        = "keep_alive"
  egress      = { allow = ["api.example.invalid"] }
}
resource "sandbox_secret" "key" {
  sandbox_id       = sandbox.lab.id
  env              = "KEY"
  hosts            = ["api.example.invalid"]
  value_wo         = "not for the sandbox"
  value_wo_version = 1
}
resource "sandbox_exec" "work" {
  sandbox_id = sandbox_secret.key.sandbox_id
  script     = %q
}
resource "sandbox_export" "copies" {
  for_each    = { disk = "disk/out", store = %q }
  sandbox_id  = sandbox_exec.work.sandbox_id
  path        = "/workspace/results"
  destination = each.value
  when        = "always"
}
resource "sandbox_export" "branch" {
  sandbox_id = sandbox_exec.work.sandbox_id
  path       = "/workspace/results"
  git        = { repository = "disk/origin.git", branch = "work" }
  when       = "always"
}`

// everything is a sandbox from a template, with a gateway and all three kinds of export. It is seen only through the
// command line, so it serves for either back end. The directory, the remote and the host's state are on one small disk.
type everything struct {
	*site
	wire   *wire
	bucket *storetest.Bucket
}

func newEverything(t *testing.T, store *storetest.Server) everything {
	e := everything{bucket: store.Bucket(t)}
	l := enginetest.NewLabOnEither(t)
	l.Run("sh", "-ec", "mkdir disk; mount -t tmpfs -o size=16m none disk; git init -q --bare disk/origin.git").OK()
	t.Cleanup(func() { _ = l.Command("umount", "--lazy", "disk").Run() })
	e.site = newSite(t, l.With(storetest.Env(e.bucket.LeastRights())...).With("XDG_STATE_HOME="+l.Path("disk/state")), dice(t))
	e.wire = e.startWire()
	e.Lab = e.With(e.wire.env...)
	e.Config(fmt.Sprintf(everythingConfig, storetest.ProviderSetting(store.Endpoint), "test -e results || { "+writeWork(first)+"; }", e.bucket.URL()))
	return e
}

// copies gives the version at each destination.
func (e everything) copies() []string {
	pushed := e.t.TempDir()
	e.Run("sh", "-ec", `git -C disk/origin.git archive work | tar -x -C "$0"`, pushed).OK()
	stored := e.bucket.Unpack(e.bucket.URL("results.tar.gz"))
	return []string{e.versionIn("disk/out/results"), e.versionIn(pushed), versionOf(stored)}
}

func (e everything) requireWorkKept() {
	e.t.Helper()
	copied := e.t.TempDir()
	e.CLI("cp", e.Name+":"+results, copied)
	inSandbox := e.versionIn(filepath.Join(copied, "results"))
	for i, version := range e.copies() {
		if version != second && (version != first || inSandbox != second) {
			e.t.Fatalf("WORK LOST: the sandbox's copy is %s, and that of destination %d is %s", inSandbox, i, version)
		}
	}
}

// harms get in the way of a process that is held at a step. They give what undoes that while it runs, and once it has ended.
var harms = []struct {
	name string
	do   func(e everything, p *enginetest.Process) (meanwhile, after func())
}{
	{"kill", func(e everything, p *enginetest.Process) (_, _ func()) {
		// Terraform itself is spared: what a lost state needs is tested on its own.
		victims := e.children(p.PID())
		if !strings.Contains(e.Run("ps", "-o", "args=", "-p", fmt.Sprint(p.PID())).Stdout, "-auto-approve") {
			victims = []int{p.PID()}
		}
		for _, pid := range victims {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return nil, nil
	}},
	{"cut", func(e everything, _ *enginetest.Process) (_, _ func()) { e.wire.cut(); return nil, nil }},
	{"suspend", func(e everything, p *enginetest.Process) (_, _ func()) {
		p.SignalGroup(syscall.SIGSTOP)
		return func() {
			defer p.SignalGroup(syscall.SIGCONT)
			// It may fail, as there may be no sandbox yet or any more. It must not hang.
			e.CLI("export", e.Name).Lacks(crashes...)
		}, nil
	}},
	{"full_disk", func(e everything, _ *enginetest.Process) (_, _ func()) {
		if err := os.WriteFile(e.Path("disk/filler"), make([]byte, 16<<20), 0o600); err == nil {
			e.t.Fatal("the disk is not full")
		}
		return nil, func() { e.Must(os.Remove(e.Path("disk/filler"))) }
	}},
}

func TestEverythingAtOnceSurvivesEachHarm(t *testing.T) {
	needFull(t)
	if os.Geteuid() != 0 {
		t.Skip("mounting a small disk takes root")
	}
	t.Parallel()
	store := storetest.Start(t)
	verbs := []string{"create", "export", "destroy"}
	// The steps of each, when nothing disturbs it.
	var rehearsal sync.Once
	steps := map[string]int64{}
	for i := range count(0, 3*len(verbs)*len(harms)) {
		harmed, harm := verbs[i%len(verbs)], harms[i%len(harms)]
		t.Run(fmt.Sprintf("%03d_%s_%s", i, harmed, harm.name), func(t *testing.T) {
			t.Parallel()
			rehearsal.Do(func() {
				e := newEverything(t, store)
				e.live(func(verb string, command []string) {
					e.wire.steps.Store(0)
					e.Run(command[0], command[1:]...).OK()
					steps[verb] = e.wire.steps.Load()
				})
			})
			if len(steps) < len(verbs) {
				t.Fatal("the rehearsal failed")
			}
			e := newEverything(t, store)
			e.live(func(verb string, command []string) {
				if verb != harmed {
					e.Run(command[0], command[1:]...).OK()
					return
				}
				e.disturb(command, steps[verb], harm.do)
				if verb != "create" {
					e.requireWorkKept()
				}
				e.finish(command, toRemove)
			})
		})
	}
}

// live takes the sandbox from its creation to its end, with run for each step.
func (e everything) live(run func(verb string, command []string)) {
	run("create", terraform("apply"))
	equal(e.t, "what the template's setup wrote", e.Sh(e.Name, "cat /opt/prepared"), "once")
	equal(e.t, "the secret in the sandbox", e.Sh(e.Name, "echo $KEY"), e.Attr("sandbox_secret.key", "placeholder"))
	all := func(version string) {
		e.t.Helper()
		equal(e.t, "the copies", fmt.Sprint(e.copies()), fmt.Sprint(slices.Repeat([]string{version}, 3)))
	}
	all(first)
	e.Sh(e.Name, writeWork(second))
	run("export", cli("export", e.Name))
	all(second)
	e.Sh(e.Name, writeWork(first))
	e.CLI("export", e.Name).OK()
	e.Sh(e.Name, writeWork(second))
	run("destroy", terraform("destroy"))
	all(second)
	e.requireNothingLeft()
	if e.Namespace != "" {
		enginetest.Eventually(e.t, "the namespace is empty", func() bool { return e.LeftInCluster() == "" })
	}
}

// disturb aims past the first third of the steps, which mostly only look, and short of the last tenth, which a run may not reach.
func (e everything) disturb(command []string, steps int64, harm func(everything, *enginetest.Process) (meanwhile, after func())) {
	step := steps/3 + e.dice.Int64N(steps*9/10-steps/3)
	reached, released := make(chan struct{}), make(chan struct{})
	e.wire.steps.Store(0)
	e.wire.onStep.Store(new(func(n int64) {
		if n == step {
			close(reached)
			<-released
		}
	}))
	p := e.Start(command[0], command[1:]...)
	select {
	case <-reached:
	case <-p.Done():
		e.t.Skipf("it ended before step %d of %d", step, steps)
	}
	meanwhile, after := harm(e, p)
	if close(released); meanwhile != nil {
		meanwhile()
	}
	result := p.Wait().Lacks(crashes...)
	if e.wire.onStep.Store(nil); after != nil {
		after()
	}
	_, failure, _ := strings.Cut(result.Output, "Error: ")
	e.t.Logf("harmed at step %d of %d, it exited with %d: %.300s", step, steps, result.Code, failure)
}

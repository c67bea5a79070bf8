//go:build unix

package main

import (
	"fmt"
	"os"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

const labConfig = `
resource "sandbox" "lab" {
  name  = local.name
  image = local.image
}
resource "sandbox_exec" "note" {
  sandbox_id = sandbox.lab.id
  script     = "echo kept > /tmp/note"
}
resource "sandbox_export" "note" {
  sandbox_id  = sandbox.lab.id
  path        = "/tmp/note"
  destination = "out"
  triggers    = { run = sandbox_exec.note.id }
}`

// labCycle gives an apply and a destroy of labConfig, or of its like.
func labCycle(l *enginetest.Lab) func() time.Duration {
	once := func() time.Duration {
		took := timed(func() { l.Apply().OK(); l.Destroy().OK() })
		if note := l.ReadFile("out/note"); note != "kept\n" {
			l.T.Fatalf("the copy holds %q", note)
		}
		l.Must(os.RemoveAll(l.Path("out")))
		return took
	}
	// The first use of an engine installs the supervisor, and reads each provider from disk.
	once()
	return once
}

func oneSandbox(r *run) []row {
	ours := enginetest.NewLab(r).Config(labConfig)
	theirs := r.peerLab(`name = local.name
  provisioner "local-exec" {
    command = "docker exec ${self.name} sh -c 'echo kept > /tmp/note'"
  }
  provisioner "local-exec" {
    command = "mkdir -p out && docker cp ${self.name}:/tmp/note out/"
  }`)
	return []row{r.inTurn(labCycle(ours), labCycle(theirs)).row("apply and destroy of one sandbox, one exec and one export", "Docker provider and local-exec", 0.9)}
}

func numbered(n int) string {
	return fmt.Sprintf("count = %d\n  name = \"${local.name}-${count.index}\"", n)
}

func fleetConfig(n int) string {
	return `
resource "sandbox" "lab" {
  ` + numbered(n) + `
  image      = local.image
  mode       = "keep_alive"
  disposable = true
}`
}

func fleetCycle(l *enginetest.Lab) func() time.Duration {
	return func() time.Duration { return timed(func() { l.Apply().OK(); l.Plan().OK(); l.Destroy().OK() }) }
}

func fleet(r *run) []row {
	n := r.sizes.fleet
	times := r.inTurn(fleetCycle(enginetest.NewLab(r).Config(fleetConfig(n))), fleetCycle(r.peerLab(numbered(n))))
	return []row{times.row(fmt.Sprintf("apply, plan and destroy of %d keep-alive sandboxes", n), fmt.Sprintf("%d docker_container", n), 1.1)}
}

func planUnchanged(r *run, p payload) []row {
	with, without := r.keepAlive(p, fmt.Sprintf(`
resource "sandbox_export" "data" {
  sandbox_id  = sandbox.lab.id
  path        = %q
  destination = "out"
}`, p.path())), r.keepAlive(oneFile(1), "")
	compare := func(state string) row {
		return r.inTurn(planAfter(with, "", 0), planAfter(without, "", 0)).row(fmt.Sprintf("plan with an unchanged export of %s, %s", p, state), "a plan without it", 1.5)
	}
	running := compare("running")
	for _, l := range []*enginetest.Lab{with, without} {
		l.Edit(`"keep_alive"`, `"stopped"`).Apply().OK()
	}
	return []row{running, compare("stopped")}
}

func warmWorkspace(r *run) []row {
	var times pairs
	for range r.rounds {
		l := enginetest.NewLab(r).Config(fmt.Sprintf(`
resource "sandbox_workspace" "bench" {
  name = local.name
}
resource "sandbox" "lab" {
  image        = local.image
  workspace_id = sandbox_workspace.bench.id
  setup        = ["sleep %.0f && touch /usr/installed"]
  disposable   = true
}`, r.sizes.setup.Seconds()))
		first := timed(func() { l.Apply().OK() })
		times.add(timed(func() { l.Apply("-replace=sandbox.lab").OK() }), first)
		l.Sh(l.ID("sandbox.lab"), "test -e /usr/installed")
		l.Purge()
	}
	return []row{times.row(fmt.Sprintf("replacing the sandbox in a warm workspace, with a %.0f s setup", r.sizes.setup.Seconds()), "the first apply", 0.25)}
}

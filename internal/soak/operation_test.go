//go:build unix

package soak

import (
	"fmt"
	"slices"
)

// operation is a job that gets disturbed.
type operation struct {
	name string
	// prepare gives the command that does the job.
	prepare func(*site) []string
	// done requires the job to be finished.
	done func(*site)
	// fresh says that there is no work yet, and removes that no sandbox is left in the end.
	fresh, removes bool
	// bySubcommand says that no Terraform is involved.
	bySubcommand bool
}

// The slice gets as far as the first four.
var operations = []operation{
	{name: "create", fresh: true, done: created, prepare: func(s *site) []string {
		s.Config(workConfig("", ""))
		return terraform("apply")
	}},
	{name: "export", done: exported, prepare: func(s *site) []string {
		s.withUnexportedWork("", "")
		return terraform("apply")
	}},
	{name: "reclaim", done: reclaimed, prepare: func(s *site) []string {
		s.withUnexportedWork(ephemeral, always)
		s.Edit(`"keep_alive"`, `"stopped"`)
		return terraform("apply")
	}},
	{name: "destroy", removes: true, done: destroyed, prepare: func(s *site) []string {
		s.withUnexportedWork("", always)
		return terraform("destroy")
	}},
	{name: "create_with_setup", fresh: true, done: createdWithSetup, prepare: func(s *site) []string {
		s.Config(workConfig(`setup = ["cat /etc/given >> /etc/prepared"]`+"\n"+`files = { "/etc/given" = { content = "once" } }`, ""))
		return terraform("apply")
	}},
	{name: "export_subcommand", bySubcommand: true, done: exported, prepare: func(s *site) []string {
		s.withUnexportedWork("", "")
		return cli("export", s.Name)
	}},
	{name: "reclaim_subcommand", bySubcommand: true, done: reclaimed, prepare: func(s *site) []string {
		s.withUnexportedWork(ephemeral, always)
		return cli("stop", s.Name)
	}},
}

const (
	ephemeral = `on_stop = "reclaim"`
	always    = `when = "always"`
)

// workConfig has a command that leaves existing work alone: Terraform runs it again after losing its state.
func workConfig(sandbox, export string) string {
	return fmt.Sprintf(`
resource "sandbox" "lab" {
  name  = local.name
  image = local.image
  mode  = "keep_alive"
  %s
}
resource "sandbox_timebox" "lab" {
  sandbox_id = sandbox.lab.id
  budget     = "1h"
}
resource "sandbox_exec" "work" {
  sandbox_id = sandbox_timebox.lab.sandbox_id
  script     = %q
}
resource "sandbox_export" "results" {
  sandbox_id  = sandbox.lab.id
  path        = %q
  destination = "out"
  triggers    = { run = sandbox_exec.work.id }
  %s
}
`, sandbox, "test -e results || { "+writeWork(first)+"; }", results, export)
}

func (s *site) withUnexportedWork(sandbox, export string) {
	s.Config(workConfig(sandbox, export)).Apply().OK()
	s.Sh(s.Name, writeWork(second))
}

func created(s *site) {
	equal(s.t, "the export", s.onHost(), first)
	equal(s.t, "the number of sandboxes", len(s.Owned("volume", "record")), 1)
	listed := s.Ls(s.Name)
	equal(s.t, "the status", listed.Status, "keep_alive")
	equal(s.t, "the sandbox in the state", s.ID("sandbox.lab"), listed.ID)
	equal(s.t, "having a budget", listed.RemainingSeconds != nil, true)
	s.Plan().OK()
}

func createdWithSetup(s *site) {
	created(s)
	prepared, _ := s.FileIn(s.Name, "/etc/prepared")
	equal(s.t, "what setup wrote", prepared, "once")
}

func exported(s *site) {
	equal(s.t, "the export", s.onHost(), second)
	equal(s.t, "the sandbox's copy", s.inSandbox(), second)
}

func reclaimed(s *site) {
	equal(s.t, "the status", s.Ls(s.Name).Status, "reclaimed")
	equal(s.t, "the export", s.onHost(), second)
}

func destroyed(s *site) {
	equal(s.t, "the export", s.onHost(), second)
	none(s.t, "sandboxes left", slices.Concat(s.Owned("container", "sandbox"), s.Owned("volume", "record")))
	equal(s.t, "the number of resources in the state", len(s.State()), 0)
}

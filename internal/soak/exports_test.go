//go:build unix

package soak

import (
	"fmt"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

const exitBlocked = 3

func atOnce() int { return count(5, 20) }

const oneSandbox = `
resource "sandbox" "lab" {
  name  = local.name
  image = local.image
  mode  = "keep_alive"
}
`

func (s *site) writeParts(version string) {
	s.Sh(s.Name, fmt.Sprintf("for i in $(seq 0 %d); do mkdir -p part-$i && echo %s $i > part-$i/file; done", atOnce()-1, version))
}

func (s *site) requireParts(version string) {
	s.t.Helper()
	for i := range atOnce() {
		equal(s.t, "an exported file", s.ReadFile(fmt.Sprintf("out/part-%d/file", i)), fmt.Sprintf("%s %d\n", version, i))
	}
}

// all runs the commands at once, and requires each to succeed.
func (s *site) all(command func(i int) []string) {
	s.t.Helper()
	var running []*enginetest.Process
	for i := range atOnce() {
		running = append(running, s.start(command(i)))
	}
	for _, p := range running {
		p.Wait().OK()
	}
}

func TestManyProcessesExportOneSandbox(t *testing.T) {
	s := parallelSite(t)
	s.Config(oneSandbox).Apply().OK()
	s.writeParts(first)
	s.all(func(i int) []string {
		return cli("export", s.Name, fmt.Sprintf("/workspace/part-%d", i), "--to", "out")
	})
	s.requireParts(first)
	equal(t, "the number of exports in the journal", len(s.Journal(s.Name).Of("exported")), atOnce())

	// A declaration that another process wrote over would leave its path unguarded.
	s.writeParts(second)
	refusal := s.CLI("rm", s.Name, "--yes")
	for i := range atOnce() {
		refusal.Exits(exitBlocked, fmt.Sprintf("stale: /workspace/part-%d ->", i))
	}
	equal(t, "being frozen", s.frozen(), false)
	none(t, "holders", s.Owned("container", "holder"))
	none(t, "temporary files", s.temporaryFiles())
}

func TestManyProcessesExportOnePath(t *testing.T) {
	needFull(t)
	s := parallelSite(t)
	s.withUnexportedWork("", "")
	s.all(func(int) []string { return cli("export", s.Name) })
	exported(s)
	equal(t, "having set a copy aside", s.Exists("out/.sandbox-export/kept"), false)
	s.Destroy().OK()
	s.requireNothingLeft()
}

func TestManyResourcesExportOneSandbox(t *testing.T) {
	needFull(t)
	s := parallelSite(t)
	together := fmt.Sprintf("-parallelism=%d", atOnce())
	s.Config(oneSandbox).Apply().OK()
	s.writeParts(first)
	s.Config(oneSandbox + fmt.Sprintf(`
resource "sandbox_export" "part" {
  count       = %d
  sandbox_id  = sandbox.lab.id
  path        = "/workspace/part-${count.index}"
  destination = "out"
  when        = "always"
}`, atOnce())).Apply(together).OK()
	s.requireParts(first)
	s.Plan(together).OK()
	s.writeParts(second)
	s.Destroy(together).OK()
	s.requireParts(second)
	s.requireNothingLeft()
}

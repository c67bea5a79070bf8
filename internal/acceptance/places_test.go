package acceptance

import (
	"fmt"
	"testing"
)

func TestAnotherConfigurationDoesNotMoveASandboxsRelativeDestinations(t *testing.T) {
	l := newLab(t)
	l.Config(workConfig).Apply().OK()
	guest := l.Checkout().Config(fmt.Sprintf(`
resource "sandbox_export" "runs" {
  sandbox_id  = %q
  path        = "/tmp/runs"
  destination = "out"
}`, l.ID("sandbox.lab")))
	guest.Apply().OK()
	equal(t, "safe to destroy", l.Ls(l.Name).SafeToDestroy, true)

	l.Sh(l.Name, "echo second > results/report; echo more >> /tmp/runs")
	l.CLI("export", l.Name).OK()
	equal(t, "the owner's export", l.ReadFile("out/results/report"), "second\n")
	equal(t, "the guest's export", guest.ReadFile("out/runs"), "ran\nmore\n")
	equal(t, "a copy in the wrong directory", guest.Exists("out/results") || l.Exists("out/runs"), false)

	// Nor does the owner's plan move the guest's.
	l.Plan().OK()
	l.CLI("rm", l.Name, "--yes").OK()
}

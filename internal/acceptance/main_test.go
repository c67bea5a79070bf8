// Package acceptance tests the provider binary with a real Terraform against a
// real engine. Tests named TestCore… also run on OpenTofu, on other versions of Terraform, and on Kubernetes.
package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

const peakFileVariable = "SANDBOX_TEST_PEAK_FILE"

func TestMain(m *testing.M) {
	if file := os.Getenv(peakFileVariable); file != "" {
		command := exec.Command(os.Args[1], os.Args[2:]...)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		if command.Run() != nil || os.WriteFile(file, fmt.Append(nil, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss), 0o600) != nil {
			os.Exit(1)
		}
		return
	}
	enginetest.Main(m)
}

// peakMemory runs a program that must succeed, and gives the most KiB that it or a child held.
// A fresh copy of the test binary starts it, because Linux counts the parent's size into a child's peak.
func peakMemory(t *testing.T, l *lab, command ...string) float64 {
	t.Helper()
	self, err := os.Executable()
	l.Must(err)
	l.With(peakFileVariable+"=peak").Run(self, command...).OK()
	if runtime.GOOS == "darwin" {
		return number(t, l.ReadFile("peak")) / 1024
	}
	return number(t, l.ReadFile("peak"))
}

type (
	lab    = enginetest.Lab
	result = enginetest.Result
)

// newLab starts a parallel test.
func newLab(t *testing.T) *lab {
	t.Helper()
	t.Parallel()
	return enginetest.NewLabOnEither(t)
}

// onDocker is for the steps of a core test that look at the engine itself, or use what a cluster lacks.
func onDocker() bool { return enginetest.ClusterDir() == "" }

// skipOnCluster is for a core test that is all of that kind.
func skipOnCluster(t *testing.T) {
	t.Helper()
	if !onDocker() {
		t.Skip("this test is about a Docker engine")
	}
}

// needRoot is for tests that start an engine or mount a disk of their own.
func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("this test needs root, for an engine or a mount of its own")
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %#v, want %#v", what, got, want)
	}
}

func between[T float64 | time.Duration | int | int64](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Fatalf("%s is %v, want %v to %v", what, got, least, most)
	}
}

func none(t *testing.T, what string, found []string) {
	t.Helper()
	if len(found) > 0 {
		t.Fatalf("there are %s: %q", what, found)
	}
}

// holds requires a sandbox to have a file, without starting it.
func holds(t *testing.T, l *lab, container, path, want string) {
	t.Helper()
	got, found := l.FileIn(container, path)
	if !found || got != want {
		t.Fatalf("%s in %s is %q (found: %t), want %q", path, container, got, found, want)
	}
}

// removed requires that nothing of any sandbox is left on the engine.
func removed(t *testing.T, l *lab) {
	t.Helper()
	none(t, "containers or records left", slices.Concat(l.Owned("container"), l.Owned("volume", "record")))
}

const blocked = "Destroy blocked"

// workConfig is a sandbox with a budget, one command and an export of what the command wrote.
const workConfig = `
resource "sandbox" "lab" {
  name  = local.name
  image = local.image
  # sandbox
}
resource "sandbox_timebox" "lab" {
  sandbox_id = sandbox.lab.id
  budget     = "10m"
}
resource "sandbox_exec" "work" {
  sandbox_id = sandbox_timebox.lab.sandbox_id
  script     = "mkdir -p results && echo first > results/report && echo ran >> /tmp/runs"
}
resource "sandbox_export" "results" {
  sandbox_id  = sandbox.lab.id
  path        = "/workspace/results"
  destination = "out"
  triggers    = { run = sandbox_exec.work.id }
  # export
}
`

const report = "/workspace/results/report"

// scratchConfig is a sandbox that the guard lets go.
const scratchConfig = `
resource "sandbox" "lab" {
  name       = local.name
  image      = local.image
  disposable = true
  # sandbox
}
`

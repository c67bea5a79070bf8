package acceptance

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"terraform-provider-sandbox/internal/enginetest"
)

// testCase runs steps against the installed binary. The library's in-process server
// would not exit with Terraform, and so would stay present in every sandbox.
func testCase(t *testing.T, l *lab, steps ...resource.TestStep) {
	t.Helper()
	var cluster string
	if !onDocker() {
		cluster = fmt.Sprintf("host = %q\nhelper_image = %q\nallow_open_network = true", "kubernetes://"+l.Namespace, enginetest.Image)
	}
	for i := range steps {
		if steps[i].Config != "" {
			steps[i].Config += fmt.Sprintf(`
terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}
provider "sandbox" {
  owner       = %q
  journal_dir = %q
  %s
}
locals {
  image = %q
  name  = %q
  dir   = %q
}
`, l.Owner, l.JournalDir(), cluster, enginetest.Image, l.Name, l.Dir)
		}
	}
	resource.Test(t, resource.TestCase{
		ExternalProviders: map[string]resource.ExternalProvider{"sandbox": {Source: "terraform.local/sandbox/sandbox"}},
		Steps:             steps,
		CheckDestroy: func(*terraform.State) error {
			if left := l.Owned("container"); len(left) > 0 {
				return fmt.Errorf("containers are left: %q", left)
			}
			return nil
		},
	})
}

func is(address, attribute string, want knownvalue.Check) statecheck.StateCheck {
	return statecheck.ExpectKnownValue(address, tfjsonpath.New(attribute), want)
}

func plans(checks ...plancheck.PlanCheck) resource.ConfigPlanChecks {
	return resource.ConfigPlanChecks{PreApply: checks}
}

// fileIs checks the host's disk.
func fileIs(l *lab, name, want string) resource.TestCheckFunc {
	return func(*terraform.State) error {
		got, err := os.ReadFile(l.Path(name))
		if err == nil && string(got) != want {
			err = fmt.Errorf("%s holds %q, want %q", name, got, want)
		}
		return err
	}
}

const labConfig = `
resource "sandbox" "lab" {
  name             = local.name
  image            = local.image
  required_exports = ["/tmp/lifecycle-note"]
}
resource "sandbox_timebox" "lab" {
  sandbox_id = sandbox.lab.id
  budget     = "10m"
}
resource "sandbox_exec" "note" {
  sandbox_id = sandbox_timebox.lab.sandbox_id
  script     = "echo 'keep me' > /tmp/lifecycle-note"
}
`

const labExport = `
resource "sandbox_export" "note" {
  sandbox_id  = sandbox.lab.id
  path        = "/tmp/lifecycle-note"
  destination = "${local.dir}/out"
  triggers    = { run = sandbox_exec.note.id }
}
`

func TestCoreLabIsRefusedUntilEachCauseIsMended(t *testing.T) {
	l := newLab(t)
	const note, config = "out/lifecycle-note", labConfig + labExport
	refused := func(word string, spoil func()) resource.TestStep {
		return resource.TestStep{PreConfig: spoil, Config: config, Destroy: true, ExpectError: regexp.MustCompile(`(?s)Destroy blocked.*` + word + `: /tmp/lifecycle-note`)}
	}
	mended := func(content string) resource.TestStep {
		return resource.TestStep{
			Config: config, Check: fileIs(l, note, content),
			ConfigPlanChecks: plans(plancheck.ExpectResourceAction("sandbox_export.note", plancheck.ResourceActionUpdate), plancheck.ExpectResourceAction("sandbox_exec.note", plancheck.ResourceActionNoop)),
		}
	}
	testCase(t, l,
		resource.TestStep{Config: labConfig, ConfigStateChecks: []statecheck.StateCheck{
			is("sandbox.lab", "id", knownvalue.StringRegexp(regexp.MustCompile(`^sbx-[0-9a-f]{16}$`))),
			is("sandbox_exec.note", "exit_code", knownvalue.Int64Exact(0)),
			is("sandbox_timebox.lab", "exhausted", knownvalue.Bool(false)),
		}},
		resource.TestStep{Config: labConfig, Destroy: true, ExpectError: regexp.MustCompile(`(?s)Destroy blocked.*no export: /tmp/lifecycle-note`)},
		resource.TestStep{Config: config, Check: fileIs(l, note, "keep me\n"), ConfigStateChecks: []statecheck.StateCheck{
			is("sandbox_export.note", "status", knownvalue.StringExact("current")),
			is("sandbox_export.note", "sha256", knownvalue.StringExact(fmt.Sprintf("%x", sha256.Sum256([]byte("keep me\n"))))),
			is("sandbox_export.note", "file_count", knownvalue.Int64Exact(1)),
			is("sandbox_export.note", "size_bytes", knownvalue.Int64Exact(8)),
		}},
		refused("missing", func() { l.Must(os.Remove(l.Path(note))) }),
		mended("keep me\n"),
		refused("damaged", func() { l.WriteFile(note, "KEEP ME\n") }),
		mended("keep me\n"),
		refused("stale", func() { l.Sh(l.Name, "echo more >> /tmp/lifecycle-note") }),
		mended("keep me\nmore\n"),
	)
	equal(t, "the note after destroy", l.ReadFile(note), "keep me\nmore\n")
	l.Run("sh", "-c", "cd out && sha256sum -c .sandbox-export/lifecycle-note.sha256").OK("lifecycle-note: OK")
}

func TestCoreFileSurvivesAStopAndThePlanStaysEmpty(t *testing.T) {
	l := newLab(t)
	const config = scratchConfig + `
resource "sandbox_exec" "write" {
  sandbox_id = sandbox.lab.id
  script     = "echo survivor > /tmp/note"
}
`
	testCase(t, l,
		resource.TestStep{Config: config},
		resource.TestStep{
			PreConfig: func() { l.AwaitStop(l.Name) }, Config: config, ConfigPlanChecks: plans(plancheck.ExpectEmptyPlan()),
			ConfigStateChecks: []statecheck.StateCheck{
				is("sandbox.lab", "status", knownvalue.StringExact("stopped")),
				is("sandbox.lab", "stop_reason", knownvalue.StringExact("idle")),
			},
		},
		resource.TestStep{
			Config: config + `
resource "sandbox_exec" "read" {
  sandbox_id = sandbox.lab.id
  command    = ["cat", "/tmp/note"]
}`,
			ConfigStateChecks: []statecheck.StateCheck{is("sandbox_exec.read", "stdout", knownvalue.StringExact("survivor\n"))},
		},
	)
}

func TestLimitsAndModesChangeInPlace(t *testing.T) {
	l := newLab(t)
	var first string
	step := func(settings string, check func(enginetest.Container) bool) resource.TestStep {
		s := resource.TestStep{
			Config: "resource \"sandbox\" \"lab\" {\nname = local.name\nimage = local.image\ndisposable = true\n" + settings + "\n}",
			Check: func(*terraform.State) error {
				c := l.Inspect(l.Name)
				if first == "" {
					first = c.ID
				}
				if c.ID != first {
					return errors.New("the container was replaced")
				}
				if !check(c) {
					return fmt.Errorf("after %s the container is %+v", settings, c)
				}
				return nil
			},
		}
		return s
	}
	testCase(t, l,
		step(`mode = "stopped"`, func(c enginetest.Container) bool { return c.State.StartedAt.IsZero() && c.HostConfig.PidsLimit == 4096 }),
		step("mode = \"keep_alive\"\ncpus = 0.3\nmemory = \"64m\"", func(c enginetest.Container) bool {
			return c.State.Running && c.HostConfig.NanoCpus == 3e8 && c.HostConfig.Memory == 64<<20
		}),
		step("mode = \"stopped\"\ncpus = 1\nmemory = \"128MiB\"\npids_limit = 100", func(c enginetest.Container) bool {
			stopped := !c.State.Running
			// Podman shows a stopped container with the limits of its last run.
			if enginetest.OnPodman() {
				l.Sh(l.Name, "true")
				c = l.Inspect(l.Name)
			}
			return stopped && c.HostConfig.NanoCpus == 1e9 && c.HostConfig.Memory == 128<<20 && c.HostConfig.PidsLimit == 100
		}),
	)
}

//go:build unix

package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

const changeFiveMegabytes = "head -c 5000000 /dev/urandom > /usr/changed"

// debian imports the large image, and gives its name.
func (r *run) debian() string {
	l := enginetest.NewLab(r)
	image := l.Debian()
	if _, size := r.layersAndSize(l, image); size < 400 {
		r.Fatalf("the Debian image has only %d MB", size)
	}
	return image
}

// layersAndSize gives the size in MB.
func (r *run) layersAndSize(l *enginetest.Lab, image string) (layers, size int) {
	count, bytes, _ := strings.Cut(l.Docker("image", "inspect", "--format", "{{len .RootFS.Layers}} {{.Size}}", image).OK().Line(), " ")
	layers, err := strconv.Atoi(count)
	l.Must(err)
	size, err = strconv.Atoi(bytes)
	l.Must(err)
	return layers, size / 1e6
}

// runningSandbox is the configuration of one with these settings.
func runningSandbox(settings string) string {
	return `
resource "sandbox" "lab" {
  name       = local.name
  mode       = "keep_alive"
  disposable = true
  ` + settings + `
}`
}

func replaceInWorkspace(r *run) []row {
	image := r.debian()
	from := fmt.Sprintf("image = %q", image)
	with := enginetest.NewLab(r).Config(`resource "sandbox_workspace" "bench" {}` + runningSandbox(from+"\nworkspace_id = sandbox_workspace.bench.id"))
	replace := func(l *enginetest.Lab) func() time.Duration {
		l.Apply().OK()
		return func() time.Duration {
			l.Sh(l.Name, changeFiveMegabytes)
			return timed(func() { l.Apply("-replace=sandbox.lab").OK() })
		}
	}
	replaceWith := replace(with)
	var mostLayers, mostSize int
	times := r.inTurn(func() time.Duration {
		took := replaceWith()
		with.Sh(with.Name, "test -s /usr/changed")
		layers, size := r.layersAndSize(with, with.Owned("image", "snapshot")[0])
		mostLayers, mostSize = max(mostLayers, layers), max(mostSize, size)
		return took
	}, replace(enginetest.NewLab(r).Config(runningSandbox(from))))

	const name, peer = "replacing a Debian sandbox in a workspace, with 5 MB changed", "without a workspace"
	_, size := r.layersAndSize(with, image)
	return []row{times.row(name, peer, 1.5), times.meanRow("the same, as the mean of all uses", peer, 1.5), {
		name: "the largest snapshot in those uses", ours: fmt.Sprintf("%d layers, %d MB", mostLayers, mostSize),
		peer: fmt.Sprintf("%d MB, the image", size), target: "at most 41 layers and twice the size",
		met: mostLayers <= 41 && mostSize <= 2*size, rounds: r.rounds,
	}}
}

// creation times an apply, and undoes it.
func creation(l *enginetest.Lab, check string) func() time.Duration {
	once := func() time.Duration {
		took := timed(func() { l.Apply().OK() })
		l.Sh(l.Name, check)
		l.Destroy().OK()
		return took
	}
	// An owner's first sandbox installs the supervisor.
	once()
	return once
}

func startFromTemplate(r *run) []row {
	from := fmt.Sprintf("image = %q", r.debian())
	builder := enginetest.NewLab(r).Config(fmt.Sprintf(`
resource "sandbox_template" "course" {
  %s
  setup = ["sleep %.0f", %q]
}`, from, r.sizes.setup.Seconds(), changeFiveMegabytes))
	builder.Apply().OK()
	ours := enginetest.NewLab(r).Config(runningSandbox(fmt.Sprintf("template_id = %q", builder.ID("sandbox_template.course"))))
	times := r.inTurn(creation(ours, "test -s /usr/changed"), creation(enginetest.NewLab(r).Config(runningSandbox(from)), "true"))
	name := fmt.Sprintf("a Debian sandbox from a template whose setup took %.0f s", r.sizes.setup.Seconds())
	return []row{times.row(name, "from the bare image", 1.1)}
}

func forkBesideCreate(r *run) []row {
	config := runningSandbox(fmt.Sprintf("image = %q", r.debian()))
	l := enginetest.NewLab(r).Config(config)
	l.Apply().OK()
	l.Sh(l.Name, changeFiveMegabytes)
	twin := l.Name + "-twin"
	times := r.inTurn(func() time.Duration {
		took := timed(func() { l.CLI("fork", l.Name, twin).OK() })
		l.Sh(twin, "test -s /usr/changed")
		l.CLI("rm", twin, "--yes").OK()
		return took
	}, creation(enginetest.NewLab(r).Config(config), "true"))
	return []row{times.row("fork of a running Debian sandbox, with 5 MB changed", "an apply that creates a bare one", 2)}
}

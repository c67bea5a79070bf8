//go:build unix

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
	"terraform-provider-sandbox/internal/text"
)

// crowd makes n sandboxes with a label, two at a time, and gives their names.
func crowd(l *enginetest.Lab, n int, mode string) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(l.Name, "-", i))
	}
	create := text.Shell(enginetest.Binary, "create", "--image", enginetest.Image, "--disposable", "--label", "crowd=yes", "--mode", mode)
	l.Run("sh", "-c", "echo "+strings.Join(names, " ")+" | xargs -n 1 -P 2 "+create).OK()
	return names
}

func timing(l *enginetest.Lab, program string, args ...string) func() time.Duration {
	// The first run fills the caches.
	l.Run(program, args...).OK()
	return func() time.Duration { return timed(func() { l.Run(program, args...).OK() }) }
}

// startUp is what the libraries of Kubernetes and S3 cost a user who has neither. The first release had none of them.
func startUp(r *run) []row {
	l := enginetest.NewLab(r)
	first := l.Run(filepath.Join(enginetest.Repo(), "scripts", "tools.sh"), "first-release").OK().Line()
	return []row{r.inTurn(timing(l, enginetest.Binary, "--help"), timing(l, first, "--help")).addedRow("the program's start-up", "the first release", 5*time.Millisecond)}
}

func execBesideDocker(r *run) []row {
	l := enginetest.NewLab(r)
	name := crowd(l, 1, "keep_alive")[0]
	return []row{r.inTurn(timing(l, enginetest.Binary, "exec", name, "true"), timing(l, "docker", "exec", name, "true")).row("`exec` in a running sandbox", "`docker exec`", 1.1)}
}

func wakeBesideRun(r *run) []row {
	l := enginetest.NewLab(r)
	ours := timing(l, enginetest.Binary, "exec", crowd(l, 1, "stopped")[0], "true")
	return []row{r.inTurn(ours, timing(l, "docker", "run", "--rm", "--network=none", enginetest.Image, "true")).row("wake, command and stop", "`docker run --rm`", 1.3)}
}

func listBesideDocker(r *run) []row {
	l, n := enginetest.NewLab(r), 4*r.sizes.fleet
	crowd(l, n, "stopped")
	l.CLI("exec", "--all", "true").OK()
	return []row{r.inTurn(timing(l, enginetest.Binary, "ls"), timing(l, "docker", "ps", "-a")).row(fmt.Sprintf("`ls` of %d stopped sandboxes", n), "`docker ps -a`", 3)}
}

func execByLabel(r *run) []row {
	l := enginetest.NewLab(r)
	names := crowd(l, min(30, r.sizes.fleet), "keep_alive")
	loop := "for name in " + strings.Join(names, " ") + "; do " + text.Shell(enginetest.Binary) + " exec $name true || exit; done"
	times := r.inTurn(timing(l, enginetest.Binary, "exec", "--label", "crowd=yes", "true"), timing(l, "sh", "-c", loop))
	return []row{times.row(fmt.Sprintf("a command in %d running sandboxes, by `--label`", len(names)), "a shell loop of `exec`", 0.6)}
}

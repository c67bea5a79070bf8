//go:build unix

package enginetest

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Docker runs the docker command against the lab's engine.
func (l *Lab) Docker(args ...string) Result {
	l.T.Helper()
	return l.Run("docker", args...)
}

// Container is the part of `docker inspect` that tests look at.
type Container struct {
	ID    string
	State struct {
		Status                string
		Running, Paused       bool
		ExitCode, Pid         int
		StartedAt, FinishedAt time.Time
	}
	Config struct {
		User, WorkingDir string
		Env              []string
		Labels           map[string]string
	}
	HostConfig struct {
		NanoCpus, Memory, PidsLimit int64
		NetworkMode                 string
	}
}

// Ran is the length of a stopped container's latest run, as the engine timed it.
func (c Container) Ran() time.Duration { return c.State.FinishedAt.Sub(c.State.StartedAt) }

// Inspect describes a container that must exist. A sandbox with no name of its own is named by its ID.
func (l *Lab) Inspect(name string) Container {
	l.T.Helper()
	if l.Namespace != "" {
		return l.inspectPod(name)
	}
	var found []Container
	l.Must(json.Unmarshal([]byte(l.Docker("container", "inspect", name).OK().Stdout), &found))
	return found[0]
}

// AwaitStop waits until a container is not running.
func (l *Lab) AwaitStop(name string) (c Container) {
	l.T.Helper()
	Eventually(l.T, name+" has stopped", func() bool { c = l.Inspect(name); return !c.State.Running && !c.State.Paused })
	return c
}

// FileIn reads a file of a container without starting it. It reports false if there is none.
func (l *Lab) FileIn(name, path string) (content string, found bool) {
	l.T.Helper()
	if l.Namespace != "" {
		data, err := os.ReadFile(filepath.Join(l.VolumeOf(l.Pod(name)), path))
		return string(data), err == nil
	}
	read := func() bool {
		copied := l.Docker("cp", name+":"+path, "-")
		archive := tar.NewReader(strings.NewReader(copied.Stdout))
		_, headerErr := archive.Next()
		data, err := io.ReadAll(archive)
		if found = copied.Code == 0 && headerErr == nil && err == nil; found {
			content = string(data)
		}
		return found
	}
	if !read() && OnPodman() {
		// Podman fails or cuts a copy from a container that is stopping, so a failure counts only if no stop came near it.
		Eventually(l.T, name+" is not stopping", func() bool {
			status := l.Inspect(name).State.Status
			return read() || status == "exited" || status == "created" || l.Docker("exec", name, "true").Code == 0
		})
	}
	return content, found
}

// Owned lists the lab's objects of a kind: "container", "volume", "network" or "image". role, if given, narrows that.
func (l *Lab) Owned(kind string, role ...string) []string {
	l.T.Helper()
	if l.Namespace != "" {
		return l.ownedInCluster(strings.Join(role, ""))
	}
	format := map[string]string{"container": "{{.Names}}", "volume": "{{.Name}}", "network": "{{.Name}}", "image": "{{.ID}}"}[kind]
	list := func(label string) []string {
		args := []string{kind, "ls", "--filter", "label=" + label, "--format", format}
		if kind == "container" {
			args = append(args, "--all")
		}
		return strings.Fields(l.Docker(args...).OK().Stdout)
	}
	owned := list(OwnerLabel + "=" + l.Owner)
	// Asked apart, since Podman joins label filters on volumes with "or".
	for _, role := range role {
		having := list("terraform-provider-sandbox.role=" + role)
		owned = slices.DeleteFunc(owned, func(name string) bool { return !slices.Contains(having, name) })
	}
	return owned
}

// Purge removes everything that has the lab's owner.
func (l *Lab) Purge() {
	for _, kind := range []string{"container", "volume", "image", "network"} {
		// Not through Run, which would register a clean-up during the clean-up.
		args := []string{kind, "ls", "-q", "--filter", "label=" + OwnerLabel + "=" + l.Owner}
		if kind == "container" {
			args = append(args, "--all")
		}
		if out, _ := l.Command("docker", args...).Output(); len(out) > 0 {
			remove := []string{kind, "rm", "--force"}
			if kind == "network" {
				remove = remove[:2] // which has no such flag in 20.10
			}
			_ = l.Command("docker", append(remove, strings.Fields(string(out))...)...).Run()
		}
	}
}

// Import makes an image of the lab's own from a root, with Dockerfile instructions such as "USER app".
func (l *Lab) Import(root []byte, changes ...string) string {
	l.T.Helper()
	tag := "localhost/" + Unique("sandbox-test") + ":latest"
	args := []string{"import", "--change", "LABEL " + OwnerLabel + "=" + l.Owner}
	for _, change := range changes {
		args = append(args, "--change", change)
	}
	command := l.Command("docker", append(args, "-", tag)...)
	command.Stdin = bytes.NewReader(root)
	Spawn(l.T, command).Wait().OK()
	return tag
}

// PrivateEngine is an engine that a test may restart, kill or prune. Starting one takes root.
type PrivateEngine struct {
	Dir, Host string
	lab       *Lab
}

// StartEngine starts an engine that has Image, and removes it when the test ends.
// options are those of scripts/private-engine.sh.
func StartEngine(t T, options ...string) *PrivateEngine {
	t.Helper()
	// Short, since a socket's path is limited to about 100 bytes.
	parent, err := os.MkdirTemp("", "sbx-")
	if err != nil {
		t.Fatalf("%v", err)
	}
	dir := filepath.Join(parent, "e")
	e := &PrivateEngine{Dir: dir, Host: "unix://" + filepath.Join(dir, "docker.sock"), lab: &Lab{T: t, Dir: parent}}
	e.lab.Env = []string{"DOCKER_HOST=" + e.Host, "DOCKER_CONTEXT=", "DOCKER_TLS_VERIFY="}
	t.Cleanup(func() {
		_ = e.lab.Command(engineScript(), "stop", dir).Run()
		_ = os.RemoveAll(parent)
	})
	if OnPodman() && len(options) == 0 {
		options = []string{"--podman"}
	}
	e.lab.Run(engineScript(), append([]string{"start", dir}, options...)...).OK()
	command := e.lab.Command("docker", "import", "-", Image)
	command.Stdin = bytes.NewReader(ImageRoot)
	Spawn(t, command).Wait().OK()
	return e
}

func engineScript() string { return filepath.Join(Repo(), "scripts", "private-engine.sh") }

// Lab makes a lab on this engine.
func (e *PrivateEngine) Lab(t T) *Lab {
	l := NewLab(t)
	l.Env = append(l.Env, e.lab.Env...)
	return l
}

// Kill ends the daemon with SIGKILL. Its containers run on.
func (e *PrivateEngine) Kill() { e.lab.Run(engineScript(), "kill", e.Dir).OK() }

// Restart stops the daemon if it runs, and starts it on the same data.
func (e *PrivateEngine) Restart() { e.lab.Run(engineScript(), "restart", e.Dir).OK() }

// RestartWith is Restart with one more flag, which overrides an earlier one of its name.
func (e *PrivateEngine) RestartWith(flag string) {
	flags := filepath.Join(e.Dir, "engine", "flags")
	e.lab.WriteFile(flags, e.lab.ReadFile(flags)+flag+"\n")
	e.Restart()
}

// Debian imports the image of scripts/debian-root.sh, which has curl, git, ssh, Python and Node.
func (l *Lab) Debian() string {
	l.T.Helper()
	tag := "localhost/" + Unique("sandbox-debian") + ":latest"
	root := l.Run(filepath.Join(Repo(), "scripts", "tools.sh"), "debian").OK().Line()
	l.Docker("import", "--change", "LABEL "+OwnerLabel+"="+l.Owner, root, tag).OK()
	return tag
}

package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
)

// Container is what the engine says of a container now.
type Container struct {
	backend.State
	Name  string
	Stamp Stamp
	// Image is the ID of the one that it was made from.
	Image string
	// Env has the variables that its commands start with, its image's included.
	Env []string
	// Volumes maps a mount point to its volume's name.
	Volumes map[string]string

	execIDs []string
	pid     int
	network string
	// heartbeat is the counter that a holder's process raises.
	heartbeat int64
}

// foundDead is the exit code that Docker gives a container which it finds dead when it starts.
const foundDead = 255

// Container inspects a container by ID or name.
func (e *Engine) Container(ctx context.Context, id string) (*Container, error) {
	var raw container.InspectResponse
	err := e.call(ctx, func(ctx context.Context, c *client.Client) (err error) {
		raw, err = c.ContainerInspect(ctx, id)
		return err
	})
	if err != nil {
		return nil, vanished(definite(err))
	}
	if raw.ContainerJSONBase == nil || raw.State == nil || raw.Config == nil || raw.HostConfig == nil {
		return nil, errors.New("the engine's description of a container is incomplete. Check that the host is a Docker engine")
	}
	found := &Container{
		State: backend.State{
			ID: raw.ID, Running: raw.State.Running || raw.State.Paused || raw.State.Status == "stopping",
			Paused: raw.State.Paused, Dead: raw.State.Dead, LogCommand: "docker logs " + raw.ID,
			StartedAt: engineTime(raw.State.StartedAt), FinishedAt: engineTime(raw.State.FinishedAt),
			ExitCode: raw.State.ExitCode, EndUnknown: raw.State.ExitCode == foundDead, Endpoints: map[string]string{},
		},
		Name: strings.TrimPrefix(raw.Name, "/"), Stamp: stampOf(raw.Config.Labels), Env: raw.Config.Env, Volumes: map[string]string{},
		Image: raw.Image, execIDs: raw.ExecIDs, pid: raw.State.Pid, network: string(raw.HostConfig.NetworkMode),
		heartbeat: raw.HostConfig.CPUShares + int64(raw.HostConfig.RestartPolicy.MaximumRetryCount),
	}
	for _, m := range raw.Mounts {
		found.Volumes[m.Destination] = m.Name
	}
	if raw.NetworkSettings != nil && found.Running {
		for port, bindings := range raw.NetworkSettings.Ports {
			if len(bindings) > 0 {
				found.Endpoints[string(port)] = net.JoinHostPort(cmp.Or(bindings[0].HostIP, "0.0.0.0"), bindings[0].HostPort)
			}
		}
	}
	return found, nil
}

// vanished is for a call on one container. If that is being removed, Podman answers 500, and Docker 409 for its log.
func vanished(err error) error {
	endings := []string{": no such container", "container has already been removed", "which is dead or marked for removal"}
	if err != nil && slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(err.Error(), ending) }) {
		return kindError{backend.ErrNotFound, err.Error()}
	}
	return err
}

func engineTime(s string) time.Time {
	if t, err := time.Parse(time.RFC3339Nano, s); err == nil && t.Unix() > 0 {
		return t.UTC()
	}
	return time.Time{}
}

// Containers lists the IDs of the containers that have the set fields of like.
func (e *Engine) Containers(ctx context.Context, like Stamp) (ids []string, err error) {
	err = e.call(ctx, func(ctx context.Context, c *client.Client) error {
		list, err := c.ContainerList(ctx, container.ListOptions{All: true, Filters: like.filter()})
		for _, raw := range list {
			ids = append(ids, raw.ID)
		}
		return err
	})
	return ids, err
}

// SandboxContainer finds the container of the sandbox with this record volume,
// or nil. The name is only a short cut: what proves it is the stamp and the mount.
func (e *Engine) SandboxContainer(ctx context.Context, record Volume) (*Container, error) {
	like := Stamp{Role: RoleSandbox, ID: record.Stamp.ID}
	try := func(ref string) (*Container, error) {
		c, err := e.Container(ctx, ref)
		if err != nil || !like.matches(c.Stamp) || !slices.Contains(slices.Collect(maps.Values(c.Volumes)), record.Name) {
			return nil, absent(err)
		}
		return c, nil
	}
	// The engine takes a name in hex for the start of an ID too, and fails if several begin so.
	if name := record.Stamp.Name; strings.Trim(name, "0123456789abcdef") != "" {
		if c, err := try(name); c != nil || err != nil {
			return c, err
		}
	}
	ids, err := e.Containers(ctx, like)
	for _, id := range ids {
		if c, err := try(id); c != nil || err != nil {
			return c, err
		}
	}
	return nil, err
}

// Start starts a container, on whichever network now has the name of its own. aliases are those that it was made with.
func (e *Engine) Start(ctx context.Context, id string, aliases ...string) error {
	start := func(ctx context.Context, c *client.Client) error {
		return c.ContainerStart(ctx, id, container.StartOptions{})
	}
	err := e.call(ctx, start)
	if err == nil || !networkNotFound.MatchString(err.Error()) {
		return err
	}
	if err := e.rejoinNetwork(ctx, id, aliases); err != nil {
		return err
	}
	return e.call(ctx, start)
}

// Stop sends TERM to PID 1, and KILL after patience.
func (e *Engine) Stop(ctx context.Context, id string, patience time.Duration) error {
	return e.callWithin(ctx, e.timeout+patience, func(ctx context.Context, c *client.Client) error {
		return c.ContainerStop(ctx, id, container.StopOptions{Timeout: new(int(math.Ceil(patience.Seconds())))})
	})
}

// Pause freezes every process of a container.
func (e *Engine) Pause(ctx context.Context, id string) error {
	return e.call(ctx, func(ctx context.Context, c *client.Client) error { return c.ContainerPause(ctx, id) })
}

// Unpause leaves a container unfrozen, whether or not it was frozen.
func (e *Engine) Unpause(ctx context.Context, id string) error {
	err := e.call(ctx, func(ctx context.Context, c *client.Client) error { return c.ContainerUnpause(ctx, id) })
	if err != nil && !errors.Is(err, problem.ErrUnreachable) {
		if c, again := e.Container(ctx, id); errors.Is(again, backend.ErrNotFound) || again == nil && !c.Paused {
			return nil
		}
	}
	return err
}

// RemoveContainer removes a stopped container with its anonymous volumes. It refuses a running one.
func (e *Engine) RemoveContainer(ctx context.Context, id string) error {
	return poll.Until(ctx, 20*time.Millisecond, poll.Forever, func() (bool, error) {
		err := absent(vanished(e.call(ctx, func(ctx context.Context, c *client.Client) error {
			return c.ContainerRemove(ctx, id, container.RemoveOptions{RemoveVolumes: true})
		})))
		if err != nil && strings.Contains(err.Error(), "already in progress") {
			return false, nil
		}
		return true, err
	})
}

package engine

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/network"

	"terraform-provider-sandbox/internal/problem"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/nat"
)

// NoNetwork is the network that has only loopback.
const NoNetwork = "none"

// ContainerSpec is the container of a sandbox or a gateway.
type ContainerSpec struct {
	Name  string
	Stamp Stamp
	// Image is empty for one with no files.
	Image   string
	Argv    []string
	Env     []string
	Labels  map[string]string
	User    string
	Workdir string
	Mounts  []Mount
	Network string
	// BareNetwork skips the engine's network set-up, which is most of a start's
	// time. It leaves /etc/hosts empty, and only makes sense with NoNetwork.
	BareNetwork bool
	// Resolver, if set, is the only DNS server. Any user may listen on its port, and on every other.
	Resolver        string
	Aliases         []string
	Ports           []Port
	Limits          Limits
	NoNewPrivileges bool
	CapDrop         []string
	Runtime         string
}

// Mount is a volume, or else a directory of the engine's host.
type Mount struct {
	Volume, HostDir string
	Target          string
	ReadOnly        bool
	// Anonymous asks for a new volume, which is removed with the container.
	Anonymous bool
	// Seed fills an empty volume with what the image has at Target.
	Seed bool
}

// Port is a published port. An External of zero lets the engine choose.
type Port struct {
	Internal, External int
	IP, Protocol       string
}

// Limits are resource limits. Zero is none.
type Limits struct {
	CPUs   float64
	Memory int64
	PIDs   int64
}

func (l Limits) resources() container.Resources {
	// Swap equal to memory means no swap, so the limit is the whole of it.
	return container.Resources{NanoCPUs: int64(math.Round(l.CPUs * 1e9)), Memory: l.Memory, MemorySwap: l.Memory, PidsLimit: &l.PIDs}
}

func (e *Engine) mounts(mounts []Mount) []mount.Mount {
	var raw []mount.Mount
	for _, m := range mounts {
		if m.Volume == "" && !m.Anonymous {
			raw = append(raw, mount.Mount{Type: mount.TypeBind, Source: m.HostDir, Target: m.Target, ReadOnly: m.ReadOnly})
			continue
		}
		// The labels apply only if the engine makes the volume, which has no name or has vanished.
		options := &mount.VolumeOptions{NoCopy: !m.Seed, Labels: e.labels(Stamp{Role: RoleStray}, nil)}
		raw = append(raw, mount.Mount{Type: mount.TypeVolume, Source: m.Volume, Target: m.Target, ReadOnly: m.ReadOnly, VolumeOptions: options})
	}
	return raw
}

// CreateContainer makes a stopped container. A taken name is ErrInUse.
func (e *Engine) CreateContainer(ctx context.Context, spec ContainerSpec) (string, error) {
	config := &container.Config{
		Entrypoint: spec.Argv[:1], Cmd: spec.Argv[1:],
		Env: spec.Env, Labels: e.labels(spec.Stamp, spec.Labels), User: spec.User, WorkingDir: spec.Workdir,
		NetworkDisabled: spec.BareNetwork, ExposedPorts: nat.PortSet{},
		StopSignal: "SIGTERM",
		// An image's health check would run as an exec, and so count as work.
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}
	host := &container.HostConfig{
		Mounts: e.mounts(spec.Mounts), NetworkMode: container.NetworkMode(spec.Network), PortBindings: nat.PortMap{},
		Resources: spec.Limits.resources(), CapDrop: spec.CapDrop, Runtime: spec.Runtime,
		// The supervisor must be PID 1 and its events readable, whatever the engine's defaults.
		Init:      new(false),
		LogConfig: container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "4m", "max-file": "2"}},
	}
	if spec.NoNewPrivileges {
		host.SecurityOpt = []string{"no-new-privileges"}
	}
	for _, p := range spec.Ports {
		port, binding := nat.Port(strconv.Itoa(p.Internal)+"/"+p.Protocol), nat.PortBinding{HostIP: p.IP}
		if p.External != 0 {
			binding.HostPort = strconv.Itoa(p.External)
		}
		config.ExposedPorts[port] = struct{}{}
		host.PortBindings[port] = append(host.PortBindings[port], binding)
	}
	if spec.Resolver != "" {
		host.DNS, host.DNSSearch = []string{spec.Resolver}, []string{"."}
		host.Sysctls = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
	}
	var endpoints *network.NetworkingConfig
	if len(spec.Aliases) > 0 {
		endpoints = &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{spec.Network: {Aliases: spec.Aliases}}}
	}
	create := func(image string) (string, error) {
		config.Image = image
		return e.create(ctx, spec.Name, config, host, endpoints)
	}
	if spec.Image == "" {
		return e.fromEmptyImage(ctx, create)
	}
	return create(spec.Image)
}

func (e *Engine) create(
	ctx context.Context, name string, config *container.Config, host *container.HostConfig, endpoints *network.NetworkingConfig,
) (id string, err error) {
	var created container.CreateResponse
	err = e.call(ctx, func(ctx context.Context, c *client.Client) error {
		created, err = c.ContainerCreate(ctx, config, host, endpoints, nil, name)
		return err
	})
	// What a container that never runs lacks, or one with no network lacks for a network, is no news.
	warn(ctx, slices.DeleteFunc(created.Warnings, func(warning string) bool {
		return stampOf(config.Labels).Role == RoleHolder || host.NetworkMode.IsNone() && strings.Contains(warning, "forwarding")
	}))
	return created.ID, err
}

// SetLimits changes limits in place. The engine cannot take a CPU or memory limit away.
func (e *Engine) SetLimits(ctx context.Context, id string, limits Limits) error {
	info, err := e.Info(ctx)
	if err != nil {
		return err
	}
	resources := limits.resources()
	// Podman accepts a new NanoCPUs and ignores it. Docker refuses a quota once NanoCPUs is set.
	if info.podman && limits.CPUs > 0 {
		const period = 100_000
		resources.NanoCPUs, resources.CPUPeriod, resources.CPUQuota = 0, period, int64(math.Round(limits.CPUs*period))
	}
	return e.call(ctx, func(ctx context.Context, c *client.Client) error {
		updated, err := c.ContainerUpdate(ctx, id, container.UpdateConfig{Resources: resources})
		// Docker checks the limits as if they were a whole container's settings, with a network.
		warn(ctx, slices.DeleteFunc(updated.Warnings, func(w string) bool { return strings.Contains(w, "forwarding") }))
		return err
	})
}

// warn passes on what the engine accepted of a sandbox's settings only in part.
func warn(ctx context.Context, warnings []string) {
	for _, warning := range warnings {
		problem.Warn(ctx, problem.New("Engine warning", "The engine accepted the sandbox's settings, and said: %s", warning))
	}
}

package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Supports implements backend.Runtime.
func (b *Backend) Supports(ctx context.Context, config spec.Sandbox) error {
	if config.DiskSize != "" {
		problem.Warn(ctx, problem.New("Disk size not enforced", "Docker sets no limit on a disk, so disk_size has an effect only on Kubernetes.").At("disk_size"))
	}
	return nil
}

// Check implements backend.Runtime.
func (b *Backend) Check(ctx context.Context, config spec.Sandbox) error {
	if err := b.checkNetwork(ctx, config.Network); err != nil {
		return err
	}
	return b.checkRuntime(ctx, config)
}

func (b *Backend) checkNetwork(ctx context.Context, network string) error {
	if network == engine.NoNetwork || network == spec.Bridge {
		return nil
	}
	shares, err := b.engine.SharesHostNetwork(ctx, network)
	switch {
	case errors.Is(err, backend.ErrNotFound):
		return problem.New("Network not found", "The engine has no network %q. Create it with `docker network create`, or use \"bridge\".", network).At("network")
	case shares:
		return problem.New("Host network refused", "%q is the host's own network, which a sandbox never shares. Use \"bridge\" and publish ports.", network).At("network")
	}
	return err
}

func (b *Backend) checkRuntime(ctx context.Context, config spec.Sandbox) error {
	info, err := b.engine.Info(ctx)
	if err != nil {
		return err
	}
	if err := info.CheckRuntime(config.Runtime); err != nil {
		return problem.New("Runtime would lose files", "Sandbox %q was not made: %w.", config.Name, err).At("runtime")
	}
	return nil
}

// Create implements backend.Runtime.
func (b *Backend) Create(ctx context.Context, r backend.Record, doc *record.Sandbox, snapshot string) error {
	// The engine's settings may have changed since the sandbox's first disk was made.
	if err := b.checkRuntime(ctx, doc.Spec); err != nil {
		return err
	}
	container, err := b.containerSpec(ctx, doc, snapshot)
	if err != nil {
		return err
	}
	if _, err := b.engine.CreateVolume(ctx, b.volumeOf(supervisorProgram), engine.Stamp{Role: engine.RoleSupervisor}); err != nil {
		return err
	}
	if doc.Spec.Egress != nil {
		if _, err := (gateway{r.(*recordVolume)}).createVolume(ctx, socketVolume(doc.ID)); err != nil {
			return err
		}
	}
	id, err := b.engine.CreateContainer(ctx, container)
	switch {
	case errors.Is(err, backend.ErrInUse):
		return b.nameConflict(ctx, doc, err)
	case problem.Interrupted(ctx, err):
		return err
	case err != nil:
		return problem.New("Engine refused the sandbox",
			"Creating the container of %q failed: %v\n\nCorrect the setting that it names.", doc.Spec.Name, err)
	}
	return b.install(ctx, supervisorProgram, id, b.volumeOf(supervisorProgram), doc.Base.ID)
}

func (b *Backend) containerSpec(ctx context.Context, doc *record.Sandbox, snapshot string) (engine.ContainerSpec, error) {
	first := doc.Policy()
	if first.Egress != nil {
		first.Egress = &wire.Egress{} // The rules are the gateway's, and might not fit in an argument.
	}
	policy, err := json.Marshal(first)
	if err != nil {
		return engine.ContainerSpec{}, err
	}
	config := doc.Spec
	config.Env = doc.Env()
	maps.Copy(config.Env, doc.ProxyEnv())
	if doc.WantsHome() {
		config.Env[wire.SpareHomeVariable] = wire.SpareHome
	}
	if config.NoNewPrivileges && doc.HandsOverWorkdir() {
		// With the engine's own setting, Docker 20.10 gives root no capabilities in another user's container.
		config.NoNewPrivileges, config.Env[wire.NoNewPrivilegesVariable] = false, "1"
	}
	container := engine.ContainerSpec{
		Name: config.Name, Stamp: engine.Stamp{Role: engine.RoleSandbox, ID: doc.ID, Name: config.Name},
		Image: cmp.Or(snapshot, doc.Base.ID), Argv: []string{wire.Binary, wire.RoleInit, string(policy)},
		Env: spec.Pairs(config.Env), Labels: config.Labels, User: doc.User(), Workdir: path.Clean(config.Workdir),
		Mounts: []engine.Mount{
			{Volume: volumeName(doc.ID), Target: wire.RecordDir, ReadOnly: true},
			{Volume: b.volumeOf(supervisorProgram), Target: wire.BinDir, ReadOnly: true},
		},
		Network: config.Network, Aliases: config.Aliases,
		// The supervisor writes /etc/hosts in the engine's place, which takes root.
		BareNetwork: config.Network == engine.NoNetwork && doc.RunsAsRoot() && config.Runtime == "",
		Limits:      limitsOf(config), NoNewPrivileges: config.NoNewPrivileges,
		CapDrop: capabilities(config.CapDrop), Runtime: config.Runtime,
	}
	if config.Egress != nil {
		container.Mounts = append(container.Mounts, engine.Mount{Volume: socketVolume(doc.ID), Target: wire.GatewayDir, ReadOnly: true})
	}
	if config.Egress != nil || doc.Network.Private {
		// Before version 26, the engine passes a private network's lookups on to the host's own resolver.
		container.Resolver, container.BareNetwork = wire.Resolver, false
	}
	if doc.Network.Private {
		// A frame that is made by hand could reach the host's end of the network.
		container.CapDrop = capabilities(append(container.CapDrop, "NET_RAW"))
	}
	if snapshot != "" {
		// A snapshot of the first release has no settings of its own.
		base, err := b.engine.Image(ctx, doc.Base.ID)
		if err != nil {
			return engine.ContainerSpec{}, err
		}
		inherited := slices.DeleteFunc(slices.Clone(base.Env), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			_, overridden := config.Env[name]
			return overridden
		})
		container.Env, container.Labels = append(inherited, container.Env...), map[string]string{}
		maps.Copy(container.Labels, base.Labels)
		maps.Copy(container.Labels, config.Labels)
	}
	if doc.Disk.Workdir != "" {
		container.Mounts = append(container.Mounts, engine.Mount{Volume: doc.Disk.Workdir, Target: container.Workdir, Seed: true})
	}
	if config.WorkspaceID != "" || doc.Service() != nil {
		// Logs in the container's own layer would make each snapshot read the whole image to take them out.
		container.Mounts = append(container.Mounts, engine.Mount{Target: wire.LogDir, Anonymous: true})
	}
	for _, mount := range config.Mounts {
		container.Mounts = append(container.Mounts, engine.Mount{
			HostDir: doc.HostDirs[mount.Source], Target: path.Clean(mount.Target), ReadOnly: mount.ReadOnly,
		})
	}
	for _, port := range config.Ports {
		container.Ports = append(container.Ports, engine.Port(port))
	}

	return container, nil
}

func limitsOf(config spec.Sandbox) engine.Limits {
	return engine.Limits{CPUs: config.CPUs, Memory: config.Memory.Bytes(), PIDs: config.PIDsLimit}
}

// capabilities gives each once, as the engine spells it.
func capabilities(typed []string) (names []string) {
	for _, name := range typed {
		names = append(names, spec.NormalCapability(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// nameConflict explains why the engine refused a container's name.
func (b *Backend) nameConflict(ctx context.Context, doc *record.Sandbox, cause error) error {
	holder, err := b.engine.Container(ctx, doc.Spec.Name)
	switch {
	case err != nil || holder.Name != doc.Spec.Name:
		return cause
	case holder.Stamp.Role == engine.RoleSandbox:
		return problem.New("Name already taken", "Sandbox %s has the container name %q. Choose another name, or import it:\n  terraform import sandbox.<name> %s",
			holder.Stamp.ID, doc.Spec.Name, holder.Stamp.ID).At("name")
	}
	return problem.New("Name already taken",
		"Container %s is already named %q. It is not a sandbox, so it was not touched and `terraform import` cannot take it. Choose another name, or rename that container.",
		holder.ID, doc.Spec.Name).At("name")
}

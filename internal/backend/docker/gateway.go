package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func gatewayName(id string) string  { return id + "-gateway" }
func vaultVolume(id string) string  { return id + "-vault" }
func socketVolume(id string) string { return id + "-socket" }

var gatewayLimits = engine.Limits{Memory: 512 << 20, PIDs: 256}

// maxVaultFile is far above any that is written.
const maxVaultFile = 16 << 20

// gateway is a backend.Gateway: a container on the default bridge, with no files but its program.
type gateway struct{ *recordVolume }

func (g gateway) stamp() engine.Stamp {
	return engine.Stamp{Role: engine.RoleGateway, ID: g.id(), Name: g.volume.Stamp.Name}
}

func (g gateway) createVolume(ctx context.Context, name string) (engine.Volume, error) {
	return g.engine.CreateVolume(ctx, name, g.stamp())
}

func (g gateway) openVault(ctx context.Context, vault engine.Volume) (*engine.Holder, error) {
	return g.engine.Hold(ctx, engine.HolderSpec{Name: spec.NewID(g.id() + "-view"), Volume: vault, Target: wire.VaultDir})
}

func (g gateway) Read(ctx context.Context, name string) ([]byte, error) {
	vault, err := g.engine.Volume(ctx, vaultVolume(g.id()), engine.RoleGateway)
	var view *engine.Holder
	if err == nil {
		view, err = g.openVault(ctx, vault)
	}
	if errors.Is(err, backend.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer view.Release(ctx)
	// The gateway may replace the file in the middle of the copy.
	for attempt := 1; ; attempt++ {
		content, err := g.readFile(ctx, view.ID, path.Join(wire.VaultDir, name))
		if errors.Is(err, backend.ErrAbsent) {
			return nil, nil
		} else if !errors.Is(err, export.ErrCutStream) || attempt == 5 {
			return content, view.LostIfGone(err)
		}
	}
}

func (g gateway) readFile(ctx context.Context, via, name string) ([]byte, error) {
	stream, err := g.engine.ReadTar(ctx, via, name)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	archive := export.NewTarReader(ctx, stream)
	if _, err := archive.Next(); err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(archive, maxVaultFile))
	if err != nil {
		return nil, err
	} else if _, err := archive.Next(); !errors.Is(err, io.EOF) {
		return nil, export.ErrCutStream
	}
	return content, nil
}

func (g gateway) Write(ctx context.Context, name string, content []byte) error {
	vault, err := g.createVolume(ctx, vaultVolume(g.id()))
	if err != nil {
		return err
	}
	view, err := g.openVault(ctx, vault)
	if err != nil {
		return err
	}
	defer view.Release(ctx)
	return view.LostIfGone(g.writeFiles(ctx, view.ID, wire.VaultDir, file{name, 0o600, time.Now().Truncate(time.Second), content}))
}

// container gives nil if there is none.
func (g gateway) container(ctx context.Context) (*engine.Container, error) {
	c, err := g.engine.Container(ctx, gatewayName(g.id()))
	if errors.Is(err, backend.ErrNotFound) {
		return nil, nil
	} else if err == nil && c.Stamp.Role != engine.RoleGateway {
		return nil, fmt.Errorf("the container %s is not the provider's, and has a name that the provider needs. Rename it", c.Name)
	}
	return c, err
}

func (g gateway) IsUp(ctx context.Context) (bool, error) {
	c, err := g.container(ctx)
	return c != nil && c.Running && !c.Paused, err
}

func (g gateway) Start(ctx context.Context) error {
	c, err := g.container(ctx)
	if c != nil && c.Dead {
		c, err = nil, g.engine.RemoveContainer(ctx, c.ID)
	}
	if c == nil && err == nil {
		c, err = g.create(ctx)
	}
	if err == nil {
		// One that still runs may be about to end with the run before.
		err = g.end(ctx, c)
	}
	if err == nil {
		err = g.install(ctx, gatewayProgram, c.ID, c.Volumes[wire.BinDir], "")
	}
	if err != nil {
		return err
	}
	return g.engine.Start(ctx, c.ID)
}

func (g gateway) create(ctx context.Context) (*engine.Container, error) {
	_, err := g.engine.CreateVolume(ctx, g.volumeOf(gatewayProgram), engine.Stamp{Role: engine.RoleSupervisor})
	for _, name := range []string{vaultVolume(g.id()), socketVolume(g.id())} {
		if err == nil {
			_, err = g.createVolume(ctx, name)
		}
	}
	if err != nil {
		return nil, err
	}
	id, err := g.engine.CreateContainer(ctx, engine.ContainerSpec{
		Name: gatewayName(g.id()), Stamp: g.stamp(), Argv: []string{wire.GatewayBinary}, User: "0", Workdir: "/",
		Network: spec.Bridge, Limits: gatewayLimits, CapDrop: []string{"ALL"},
		Mounts: []engine.Mount{
			{Volume: g.volume.Name, Target: wire.RecordDir, ReadOnly: true},
			{Volume: g.volumeOf(gatewayProgram), Target: wire.BinDir, ReadOnly: true},
			{Volume: socketVolume(g.id()), Target: wire.GatewayDir},
			{Volume: vaultVolume(g.id()), Target: wire.VaultDir},
		},
	})
	if err != nil {
		return nil, err
	}
	return g.engine.Container(ctx, id)
}

func (b *Backend) end(ctx context.Context, c *engine.Container) error {
	if !c.Running {
		return nil
	} else if err := b.engine.Unpause(ctx, c.ID); err != nil {
		return err
	}
	return b.engine.Stop(ctx, c.ID, time.Second)
}

func (g gateway) Remove(ctx context.Context) error {
	c, err := g.container(ctx)
	if c != nil {
		err = g.removeRunning(ctx, c)
	}
	for _, name := range []string{vaultVolume(g.id()), socketVolume(g.id())} {
		if err == nil {
			err = g.removeOnceUnread(ctx, name)
		}
	}
	return err
}

func (b *Backend) removeRunning(ctx context.Context, c *engine.Container) error {
	if err := b.end(ctx, c); err != nil && !errors.Is(err, backend.ErrNotFound) {
		return err
	}
	return b.engine.RemoveContainer(ctx, c.ID)
}

// sweepGateways removes those of sandboxes that have no record, as a run that had lost its lock may leave them.
func (b *Backend) sweepGateways(ctx context.Context, s *sweep) {
	like := engine.Stamp{Role: engine.RoleGateway, Owner: b.options.Owner}
	isOrphan := func(stamp engine.Stamp) bool {
		_, err := b.FindRecord(ctx, backend.KindSandbox, stamp.ID)
		s.fail(stamp.ID, err)
		return stamp.Owner == like.Owner && errors.Is(err, backend.ErrNotFound)
	}
	ids, err := b.engine.Containers(ctx, like)
	s.fail("gateways", err)
	for _, id := range ids {
		c, err := b.engine.Container(ctx, id)
		if s.fail(id, err); err == nil && isOrphan(c.Stamp) {
			s.collect("gateway", c.Name, func() error { return b.removeRunning(ctx, c) })
		}
	}
	volumes, err := b.engine.Volumes(ctx, like)
	s.fail("gateways", err)
	for _, volume := range volumes {
		if isOrphan(volume.Stamp) {
			s.collect("volume", volume.Name, func() error { return b.engine.RemoveVolume(ctx, volume.Name) })
		}
	}
}

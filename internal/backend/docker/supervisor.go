package docker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/supervisor/payload"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// program is one of the provider's own that runs on the engine.
type program struct {
	source payload.Program
	// path is where a container has it.
	path string
}

var supervisorProgram, gatewayProgram = program{payload.Supervisor, wire.Binary}, program{payload.Gateway, wire.GatewayBinary}

// volumeOf is for one version and one owner, so that no owner depends on another's object.
func (b *Backend) volumeOf(p program) string {
	name := fmt.Sprintf("sbx-supervisor-%s-%.4x", payload.Version(), sha256.Sum256([]byte(b.options.Owner)))
	if p != supervisorProgram {
		name += "-" + path.Base(p.path)
	}
	return name
}

// install fills the volume that a container mounts, unless that is done.
// The container's reference keeps gc from removing the volume meanwhile.
func (b *Backend) install(ctx context.Context, p program, containerID, name, image string) (err error) {
	// A look at a stopped container's files is slow.
	if _, known := b.supervised.Load(containerID); known {
		return nil
	}
	defer func() {
		if err == nil {
			b.supervised.Store(containerID, true)
		}
	}()
	// The marker follows the binary in the archive, so it exists only once the binary is whole.
	const marker = "ready"
	installed := func() (bool, error) {
		_, err := b.engine.Stat(ctx, containerID, wire.BinDir+"/"+marker)
		if errors.Is(err, backend.ErrAbsent) {
			return false, nil
		}
		return true, err
	}
	if done, err := installed(); done {
		return err
	}
	info, err := b.engine.Info(ctx)
	if err != nil {
		return err
	}
	problem.Step(ctx, "installing the "+path.Base(p.path)+" on the engine")
	binary, err := payload.Binary(ctx, p.source, info.Arch)
	if err != nil {
		return err
	}
	volume, err := b.engine.CreateVolume(ctx, name, engine.Stamp{Role: engine.RoleSupervisor})
	if err != nil {
		return err
	}
	volume.Stamp.Image = image
	holder, err := b.engine.Hold(ctx, engine.HolderSpec{Name: lockName(name), Volume: volume, Target: wire.BinDir})
	if err != nil {
		return err
	}
	defer holder.Release(ctx)
	if done, err := installed(); done {
		return err
	}
	now := time.Now().Truncate(time.Second)
	err = b.writeFiles(ctx, holder.ID, wire.BinDir, file{path.Base(p.path), 0o555, now, binary}, file{marker, 0o444, now, nil})
	return holder.LostIfGone(err)
}

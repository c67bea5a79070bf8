package docker

import (
	"context"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/spec"
)

// workdirInfix is in the name of a workspace's volume. A snapshot goes by its image's ID.
const workdirInfix = "-workdir"

// CreateVolume implements backend.Snapshots.
func (b *Backend) CreateVolume(ctx context.Context, workspaceID string, _ spec.Sandbox) (string, error) {
	name := spec.NewID(workspaceID + workdirInfix)
	_, err := b.engine.CreateVolume(ctx, name, engine.Stamp{Role: engine.RoleWorkdir, ID: workspaceID})
	return name, err
}

// OpenVolume implements backend.Snapshots.
func (b *Backend) OpenVolume(ctx context.Context, name, at string) (backend.Disk, error) {
	volume, err := b.engine.Volume(ctx, name, engine.RoleWorkdir)
	if err != nil {
		return nil, err
	}
	return b.openView(ctx, engine.HolderSpec{Name: name + "-view", Volume: volume, Target: at})
}

// ListParts implements backend.Snapshots.
func (b *Backend) ListParts(ctx context.Context, workspaceID string) (names []string, err error) {
	volumes, err := b.engine.Volumes(ctx, engine.Stamp{Role: engine.RoleWorkdir, ID: workspaceID})
	if err != nil {
		return nil, err
	}
	for _, volume := range volumes {
		names = append(names, volume.Name)
	}
	images, err := b.engine.Images(ctx, engine.Stamp{Role: engine.RoleSnapshot, ID: workspaceID})
	for _, image := range images {
		names = append(names, image.ID)
	}
	return names, err
}

// DeletePart implements backend.Snapshots.
func (b *Backend) DeletePart(ctx context.Context, name string) error {
	if strings.Contains(name, workdirInfix) {
		return b.engine.RemoveVolume(ctx, name)
	}
	return b.engine.RemoveImage(ctx, name)
}

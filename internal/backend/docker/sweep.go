package docker

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
)

// sweep is one pass over the engine's objects. It touches only those with exactly this back end's owner.
type sweep struct {
	dryRun    bool
	collected []backend.Collected
	failures  error
}

// collect removes one thing. Whatever is in use or already gone is passed over.
func (s *sweep) collect(kind, name string, remove func() error) {
	var err error
	if !s.dryRun {
		err = remove()
	}
	if err == nil {
		s.collected = append(s.collected, backend.Collected{Kind: kind, Name: name})
	} else if !errors.Is(err, backend.ErrInUse) {
		s.fail(name, err)
	}
}

func (s *sweep) fail(name string, err error) {
	if err != nil && !errors.Is(err, backend.ErrNotFound) {
		s.failures = errors.Join(s.failures, fmt.Errorf("%s: %w", name, err))
	}
}

// SweepLocks implements backend.Runtime.
func (b *Backend) SweepLocks(ctx context.Context, dryRun bool) ([]backend.Collected, error) {
	ids, err := b.engine.Containers(ctx, engine.Stamp{Role: engine.RoleHolder, Owner: b.options.Owner})
	s := sweep{dryRun: dryRun, failures: err}
	for _, id := range ids {
		holder, err := b.engine.Container(ctx, id)
		abandoned := err == nil && holder.Stamp.Owner == b.options.Owner
		if abandoned {
			abandoned, err = b.engine.HolderAbandoned(ctx, id)
		}
		if s.fail(id, err); abandoned {
			s.collect("holder", holder.Name, func() error { return b.removeHolder(ctx, holder) })
		}
	}
	return s.collected, s.failures
}

// removeHolder thaws first, since a lock's holder is all that tells the next run to do so.
func (b *Backend) removeHolder(ctx context.Context, holder *engine.Container) error {
	if id := holder.Stamp.ID; holder.Name == lockName(id) {
		r, err := b.FindRecord(ctx, backend.KindSandbox, id)
		if err == nil {
			err = r.(*recordVolume).thaw(ctx)
		}
		if err != nil && !errors.Is(err, backend.ErrNotFound) {
			return err
		}
	}
	return b.engine.RemoveContainer(ctx, holder.ID)
}

// SweepShared implements backend.Runtime. The engine refuses to remove whatever has come into use meanwhile.
func (b *Backend) SweepShared(ctx context.Context, dryRun bool) ([]backend.Collected, error) {
	s, owner := sweep{dryRun: dryRun}, b.options.Owner
	b.sweepGateways(ctx, &s)
	for _, role := range []engine.Role{engine.RoleSupervisor, engine.RoleStray} {
		volumes, err := b.engine.Volumes(ctx, engine.Stamp{Role: role, Owner: owner})
		if err != nil {
			return s.collected, errors.Join(s.failures, err)
		}
		for _, volume := range volumes {
			if volume.Stamp.Owner != owner {
				continue
			}
			used, err := b.engine.VolumeInUse(ctx, volume.Name)
			if s.fail(volume.Name, err); err == nil && !used {
				s.collect("volume", volume.Name, func() error { return b.engine.RemoveVolume(ctx, volume.Name) })
			}
		}
	}
	b.sweepDrafts(ctx, &s)
	images, err := b.engine.Images(ctx, engine.Stamp{Role: engine.RoleHolder, Owner: owner})
	for _, image := range images {
		if image.Stamp.Owner == owner {
			s.collect("image", image.ID, func() error { return b.engine.RemoveImage(ctx, image.ID) })
		}
	}
	return s.collected, errors.Join(s.failures, err)
}

// sweepDrafts removes the commits of captures that were cut short. A capture holds the lock of the sandbox that its draft names.
func (b *Backend) sweepDrafts(ctx context.Context, s *sweep) {
	drafts, err := b.engine.Images(ctx, engine.Stamp{Role: engine.RoleSnapshot, Note: draftNote, Owner: b.options.Owner})
	s.fail("drafts of snapshots", err)
	for _, draft := range drafts {
		held, err := b.engine.IsHeld(ctx, lockName(draft.Stamp.Name))
		if s.fail(draft.ID, err); err == nil && !held && draft.Stamp.Owner == b.options.Owner {
			s.collect("image", draft.ID, func() error { return b.engine.RemoveImage(ctx, draft.ID) })
		}
	}
}

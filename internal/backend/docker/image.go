package docker

import (
	"context"
	"errors"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// ResolveImage implements backend.Runtime.
func (b *Backend) ResolveImage(ctx context.Context, ref string, pull spec.Pull) (record.Base, error) {
	find := func() (record.Base, error) {
		image, err := b.engine.Image(ctx, ref)
		start := record.Start{Entrypoint: image.Entrypoint, Command: image.Command, Dir: image.Workdir}
		return record.Base{ID: image.ID, User: image.User, Start: start}, err
	}
	if pull != spec.PullAlways {
		base, err := find()
		if !errors.Is(err, backend.ErrNotFound) {
			return base, err
		}
		if pull == spec.PullNever {
			return base, problem.New("Image not found", `The engine has no image %q, and pull is "never". `+
				`Build or load the image, or set pull = "missing".`, ref).At("image").Because(err)
		}
	}
	problem.Step(ctx, "pulling "+ref)
	if err := b.engine.Pull(ctx, ref); problem.Interrupted(ctx, err) {
		return record.Base{}, err
	} else if err != nil {
		return record.Base{}, problem.New("Image pull failed", "Pulling %q failed: %v\n\nCheck the name and the engine's way "+
			"to the registry. For a private image, set registry_auth or run `docker login`.", ref, err).At("image")
	}
	return find()
}

// ProbeImage implements backend.Runtime.
func (b *Backend) ProbeImage(ctx context.Context, ref string, pull spec.Pull) error {
	if pull != spec.PullAlways {
		// Any other failure says nothing of the image.
		if _, err := b.engine.Image(ctx, ref); !errors.Is(err, backend.ErrNotFound) {
			return nil
		}
	}
	if pull == spec.PullNever {
		return problem.New("Image not found", `The engine has no image %q, and pull is "never".`, ref).At("image").Because(backend.ErrNotFound)
	}
	if err := b.engine.FindInRegistry(ctx, ref); err != nil {
		return problem.New("Image not found", "The image %q must be pulled, and asking its registry for it failed: %w", ref, err).At("image")
	}
	return nil
}

package s3

import (
	"context"
	"errors"

	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/problem"
)

// keep copies aside an object that may be the last copy of something, and gives the warning for that.
func (s *staged) keep(ctx context.Context, old stored) (*problem.Problem, error) {
	why, err := s.whyKeep(ctx, old)
	if why == "" || err != nil {
		return nil, err
	}
	// Its own sandbox looks for it by its ID.
	aside := old.kept(old.id)
	if old.header == nil || aside == old.slot {
		aside = old.kept(newID())
	}
	if err := old.copyManifest(ctx, aside); err != nil {
		return nil, err
	}
	return manifest.Kept(old.url(), why, aside.url(), s.Export.Overwrite), old.copyObject(ctx, aside)
}

func (s *staged) whyKeep(ctx context.Context, old stored) (string, error) {
	switch h := old.header; {
	case old.object == nil:
		return "", nil
	case h == nil:
		return manifest.NoManifest, nil
	case s.Export.Overwrite && (h.CopiesPathOf(s.spec.Origin) || !s.take.MustSpare(ctx, h.Origin(), h.ExportedAt)):
		return "", nil
	case h.Origin() != s.spec.Origin:
		return h.WhyKeep(s.spec.Origin), nil
	}
	if intact, err := old.isIntact(ctx, s.take.Last, false); intact || err != nil {
		return "", err
	}
	return "it was changed in the store", nil
}

func (c stored) copyManifest(ctx context.Context, to slot) error {
	if c.header == nil {
		return nil
	}
	m, err := c.readManifest(ctx)
	if errors.Is(err, manifest.ErrDamaged) {
		return nil
	} else if err != nil {
		return err
	}
	if err := to.put(ctx, to.manifestKey(c.id), m.Write); err != nil {
		return err
	}
	return to.putChecksums(ctx, m)
}

func (c stored) copyObject(ctx context.Context, to slot) error {
	if c.object.Size <= objectstore.CopyBytes {
		return c.bucket.Copy(ctx, *c.object, to.key())
	}
	// An attempt that failed later on may have made this copy.
	earlier, err := c.bucket.Stat(ctx, to.key())
	if err != nil {
		return err
	}
	u, err := c.begin(ctx, c.bucket.BeginCopy, to.key(), c.object.Metadata)
	if err != nil {
		return err
	}
	defer func() { _ = u.abort(ctx) }() // which only drops the note of one that is complete
	if err = u.CopyParts(ctx, *c.object); err == nil {
		_, err = u.Complete(ctx, earlier)
	}
	return err
}

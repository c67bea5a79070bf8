package docker

import (
	"context"

	"terraform-provider-sandbox/internal/backend"
)

// CreateNetwork implements backend.Networks.
func (b *Backend) CreateNetwork(ctx context.Context, name string) error {
	return b.engine.CreatePrivateNetwork(ctx, name)
}

// FindNetwork implements backend.Networks.
func (b *Backend) FindNetwork(ctx context.Context, name string) (string, error) {
	stamp, err := b.engine.PrivateNetwork(ctx, name)
	return stamp.Owner, err
}

// DeleteNetwork implements backend.Networks.
func (b *Backend) DeleteNetwork(ctx context.Context, name string) error {
	return b.engine.RemoveNetwork(ctx, name)
}

// Gateway implements backend.Networks.
func (b *Backend) Gateway(r backend.Record) backend.Gateway { return gateway{r.(*recordVolume)} }

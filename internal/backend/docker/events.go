package docker

import (
	"context"
	"time"

	"terraform-provider-sandbox/internal/supervisor/client"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

func (i *instance) Events(ctx context.Context, since time.Time) ([]wire.Event, error) {
	if i.container.StartedAt.IsZero() {
		return nil, nil
	}
	return i.readEvents(ctx, since)
}

func (i *instance) readEvents(ctx context.Context, since time.Time) ([]wire.Event, error) {
	var log client.EventLog
	err := i.engine.CopyLog(ctx, i.container.ID, since, &log)
	return log.Events, err
}

package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"io"

	"terraform-provider-sandbox/internal/backend"
)

// holdStill calls use while nothing in the sandbox can write, and again if it did not hold still after all.
func (tx *txn) holdStill(ctx context.Context, use func(context.Context) error) error {
	const mostAttempts = 3
	for attempt := 1; ; attempt++ {
		err := tx.m.checkHasDisk(tx.Sandbox)
		if err == nil && tx.State.Running && !tx.State.Paused {
			err = tx.Instance.Freeze(ctx, tx.lock, tx.Due(), use)
		} else if err == nil {
			err = cmp.Or(use(ctx), tx.checkStill(ctx))
		}
		if !errors.Is(err, backend.ErrThawed) || attempt == mostAttempts {
			return err
		}
		if err := tx.refresh(ctx); err != nil {
			return err
		}
	}
}

// checkStill fails if this run has lost the lock, or if the sandbox has been started since it was inspected.
func (tx *txn) checkStill(ctx context.Context) error {
	instance, err := tx.m.backend.Inspect(ctx, tx.record)
	if err != nil {
		return err
	} else if instance == nil || !instance.State().StartedAt.Equal(tx.State.StartedAt) {
		return backend.ErrThawed
	}
	return tx.lock.Check(ctx)
}

// stillDisk is for a write that goes by what was read before it. A run that has slept in between writes nothing.
type stillDisk struct {
	backend.Disk
	tx *txn
}

func (d stillDisk) Write(ctx context.Context, dir string, archive io.Reader, replace bool) error {
	if err := cmp.Or(d.tx.checkStill(ctx), context.Cause(ctx)); err != nil {
		return err
	}
	return d.Disk.Write(ctx, dir, archive, replace)
}

// writeToDisk is holdStill for a write, after which no plan may go by what it knew of a stopped disk.
func (tx *txn) writeToDisk(ctx context.Context, write func(context.Context) error) error {
	tx.Disk.Fingerprints, tx.Disk.Writes = nil, tx.Disk.Writes+1
	if err := tx.save(ctx); err != nil {
		return err
	}
	return tx.holdStill(ctx, write)
}

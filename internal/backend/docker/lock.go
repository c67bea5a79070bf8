package docker

import (
	"context"
	"errors"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func lockName(id string) string { return id + "-lock" }

// recordLock is a backend.Lock. It reads and writes through its holder, so once another run has removed that it cannot.
type recordLock struct {
	*engine.Holder
	record *recordVolume
	// latest is nil until the record has been read.
	latest *revision
}

func (r *recordVolume) IsLocked(ctx context.Context) (bool, error) {
	return r.engine.IsHeld(ctx, lockName(r.id()))
}

func (r *recordVolume) Lock(ctx context.Context) (backend.Lock, context.Context, error) {
	// The first answer is slow, and is kept, so it is asked for while the lock is taken.
	go func() { _, _ = r.engine.Info(ctx) }()
	holder, err := r.engine.Hold(ctx, engine.HolderSpec{
		Name: lockName(r.id()), Volume: r.volume, Target: wire.RecordDir, BeforeTakeover: r.thaw,
	})
	if err != nil {
		return nil, nil, err
	}
	return &recordLock{Holder: holder, record: r}, holder.WhileHeld(), nil
}

// thaw ends a pause that a dead run has left.
func (r *recordVolume) thaw(ctx context.Context) error {
	c, err := r.findContainer(ctx)
	if c == nil || !c.Paused {
		return err
	}
	return r.engine.Unpause(ctx, c.ID)
}

func (l *recordLock) Get(ctx context.Context) ([]byte, error) {
	latest, err := l.record.read(ctx, l.ID)
	if err != nil {
		return nil, l.LostIfGone(err)
	}
	l.latest = &latest
	return latest.document, nil
}

func (l *recordLock) Put(ctx context.Context, document []byte, policy wire.Policy) error {
	if l.latest == nil {
		if _, err := l.Get(ctx); err != nil {
			return err
		}
	}
	unsealed := l.latest.isUnsealed()
	next := revision{l.latest.number + 1, document}
	if err := l.record.write(ctx, l.ID, next, policy); err != nil {
		return l.LostIfGone(err)
	}
	l.latest = &next
	if unsealed && !next.isUnsealed() {
		// The other slot still has the last revision in the clear.
		return l.Put(ctx, document, policy)
	}
	return nil
}

func (l *recordLock) Delete(ctx context.Context) error {
	if err := l.Check(ctx); err != nil {
		return err
	}
	l.Release(ctx)
	err := l.record.removeOnceUnread(ctx, l.record.volume.Name)
	if err == nil {
		l.record.forget(l.record.id())
	}
	return err
}

// removeOnceUnread removes a volume that other runs may have a view of.
func (r *recordVolume) removeOnceUnread(ctx context.Context, name string) error {
	var inUse error
	err := poll.Until(ctx, 20*time.Millisecond, 15*time.Second, func() (bool, error) {
		if inUse = r.engine.RemoveVolume(ctx, name); !errors.Is(inUse, backend.ErrInUse) {
			return true, inUse
		}
		return false, r.clearHolders(ctx)
	})
	if errors.Is(err, poll.ErrGaveUp) {
		return inUse
	}
	return err
}

// clearHolders waits for the runs that are reading the record or have just got its lock, any of which may be dead.
func (r *recordVolume) clearHolders(ctx context.Context) error {
	ids, err := r.engine.Containers(ctx, engine.Stamp{Role: engine.RoleHolder, ID: r.id()})
	for _, id := range ids {
		if _, err := r.engine.ClearHolder(ctx, id, nil); err != nil {
			return err
		}
	}
	return err
}

package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/supervisor/client"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func (i *instance) Freeze(ctx context.Context, lock backend.Lock, due time.Time, read func(context.Context) error) error {
	var err error
	if i.container.Running && !i.container.Paused {
		err = i.freezeUntil(ctx, lock.(*recordLock), due, read)
	} else {
		err = read(ctx)
	}
	if errors.Is(err, problem.ErrUnreachable) {
		return err
	}
	return cmp.Or(lock.Check(ctx), err)
}

func (i *instance) freezeUntil(ctx context.Context, lock *recordLock, due time.Time, read func(context.Context) error) error {
	info, err := i.engine.Info(ctx)
	if err != nil {
		return err
	}
	isDue := func() bool { return !due.IsZero() && !info.Now().Before(due) }
	readUntilDue := func(ctx context.Context) error {
		if due.IsZero() {
			return read(ctx)
		}
		untilDue, cancel := context.WithTimeoutCause(ctx, due.Sub(info.Now()), backend.ErrThawed)
		defer cancel()
		err := read(untilDue)
		return cmp.Or(context.Cause(untilDue), err)
	}

	if isDue() {
		err = backend.ErrThawed
	} else if err = i.Client.Freeze(ctx, readUntilDue); errors.Is(err, client.ErrCannotFreeze) {
		err = i.whilePaused(ctx, lock, readUntilDue)
	}
	if errors.Is(err, backend.ErrThawed) && isDue() {
		// Another try can only succeed once the timebox has stopped it.
		ended := func() (bool, error) { return i.runHasEnded(ctx) }
		return cmp.Or(engine.WaitAWhile(ctx, 50*time.Millisecond, lock.timeToStop(), ended), err)
	}
	return err
}

// timeToStop is the longest that the sandbox takes over a stop that it has begun.
func (l *recordLock) timeToStop() time.Duration {
	var lease wire.Lease
	if l.latest != nil {
		if doc, err := record.Unmarshal[record.Sandbox](l.latest.document); err == nil {
			lease = doc.Lease
		}
	}
	return lease.GracePeriod() + 2*time.Second
}

// whilePaused has the engine freeze what the supervisor cannot. If this process is killed
// or suspended meanwhile, its rescuer thaws the sandbox, and so does whoever next takes the lock.
func (i *instance) whilePaused(ctx context.Context, lock *recordLock, read func(context.Context) error) error {
	dismissRescuer := i.record.startRescuer()
	allowExecs, err := i.engine.QuietExecs(ctx, i.container.ID)
	if err != nil {
		dismissRescuer()
		return err
	}
	defer allowExecs()
	i.pausing.Store(true)
	defer i.pausing.Store(false)
	if err = i.pause(ctx, lock.timeToStop()); err == nil {
		err = read(ctx)
	}

	ctx, cancel := poll.Cleanup(ctx)
	defer cancel()
	// Whoever has taken the lock has thawed the sandbox, and may have frozen it again.
	if lost := lock.Check(ctx); errors.Is(lost, problem.ErrLockLost) {
		err = lost
	} else if failure := i.Resume(ctx); failure != nil {
		lock.Abandon() // The rescuer stays, and tries again.
		return cmp.Or(err, fmt.Errorf("sandbox %s may still be frozen, until the next plan or command: %w", i.record.label(), failure))
	}
	dismissRescuer()
	return err
}

// pause gives ErrThawed for a sandbox that was stopping by itself, which the engine may refuse to pause.
func (i *instance) pause(ctx context.Context, patience time.Duration) error {
	var refusal error
	err := poll.Until(ctx, 50*time.Millisecond, patience, func() (bool, error) {
		if refusal = i.engine.Pause(ctx, i.container.ID); refusal == nil || problem.Interrupted(ctx, refusal) {
			return true, nil
		}
		if ended, err := i.runHasEnded(ctx); ended || err != nil {
			return false, cmp.Or(err, backend.ErrThawed)
		}
		return false, nil
	})
	if refusal == nil || err != nil && !errors.Is(err, poll.ErrGaveUp) {
		return err
	}
	return fmt.Errorf("freezing sandbox %s for one consistent copy: %w. If this engine cannot pause containers, stop the sandbox first:\n  %s",
		i.record.label(), refusal, i.record.options.CommandLine.Spell("stop", i.record.id()))
}

// browser takes no call during a pause, which freezes its helper too.
type browser struct {
	backend.Browser
	instance *instance
}

func (i *instance) Browse(ctx context.Context) backend.Browser {
	if inside := i.Client.Browse(ctx); inside != nil {
		return browser{inside, i}
	}
	return nil
}

func (b browser) Broken() bool { return b.instance.pausing.Load() || b.Browser.Broken() }

package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
)

// txn is a sandbox under its lock. Changes to the record last only once saved.
type txn struct {
	*sandbox.Sandbox
	m      *Manager
	record backend.Record
	lock   backend.Lock
	now    func() time.Time
}

// doc is the record's document.
func (tx *txn) doc() *record.Sandbox { return tx.Sandbox.Sandbox }

// withLock changes a sandbox of this owner, and returns it as do left it. do's context ends if the lock is lost.
func (m *Manager) withLock(ctx context.Context, id string, do func(context.Context, *txn) error) (*sandbox.Sandbox, error) {
	r, err := m.findRecord(ctx, id)
	if err == nil {
		err = r.Ref().CheckOwner(m.options.Owner)
	}
	if err != nil {
		return nil, err
	}
	return m.withRecordLock(ctx, r, func(ctx context.Context, tx *txn) error {
		// Code in a sandbox can starve its supervisor, so an overdue one is stopped from here too.
		if tx.Overdue() {
			if err := tx.kill(ctx); err != nil {
				return err
			}
		}
		return do(ctx, tx)
	})
}

func (m *Manager) withRecordLock(ctx context.Context, r backend.Record, do func(context.Context, *txn) error) (*sandbox.Sandbox, error) {
	info, err := m.backend.Info(ctx)
	if err != nil {
		return nil, err
	}
	lock, ctx, err := r.Lock(ctx)
	if errors.Is(err, backend.ErrNotFound) {
		return nil, m.gone(r.Ref().ID)
	} else if err != nil {
		return nil, err
	}
	defer lock.Release(ctx)
	s, err := m.read(ctx, r, m.backend.Inspect, lock.Get)
	if err == nil {
		err = m.confirmLoss(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	err = do(ctx, &txn{Sandbox: s, m: m, record: r, lock: lock, now: info.Now})
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), problem.ErrLockLost) {
		err = problem.ErrLockLost
	}
	return s, err
}

func (tx *txn) save(ctx context.Context) error { return backend.Put(ctx, tx.lock, *tx.doc()) }

// saveAnyway is for what must be recorded even though the run was interrupted.
func (tx *txn) saveAnyway(ctx context.Context) error {
	ctx, cancel := poll.Cleanup(ctx)
	defer cancel()
	return tx.save(ctx)
}

// canStillWrite is false after an error that any further write would meet too.
func canStillWrite(err error) bool {
	return !errors.Is(err, problem.ErrUnreachable) && !errors.Is(err, problem.ErrLockLost)
}

// refresh inspects the instance again, keeping changes to the record that are not yet saved.
func (tx *txn) refresh(ctx context.Context) error {
	instance, err := tx.m.backend.Inspect(ctx, tx.record)
	// A new instance may be that of a run which took over, and have work in it by now.
	if err == nil && instance != nil && instance.State().ID != tx.State.ID {
		err = tx.lock.Check(ctx)
	}
	if err != nil {
		return err
	}
	return tx.m.catchUp(ctx, tx.Sandbox, instance)
}

func (tx *txn) note(event record.Event) { tx.Journal.Add(tx.dated(event)) }

// dated allows for the estimate of a remote clock running a little behind the supervisor's.
func (tx *txn) dated(event record.Event) record.Event {
	event.Time = tx.now()
	if n := len(tx.Journal.Events); n > 0 {
		event.Time = budget.Later(event.Time, tx.Journal.Events[n-1].Time)
	}
	return event
}

// stop ends every process, giving them their grace period.
func (tx *txn) stop(ctx context.Context) error {
	return tx.stopWithin(ctx, tx.Lease.GracePeriod()+5*time.Second)
}

// kill is stop with no grace.
func (tx *txn) kill(ctx context.Context) error { return tx.stopWithin(ctx, 0) }

func (tx *txn) stopWithin(ctx context.Context, patience time.Duration) error {
	if !tx.State.Running {
		return nil
	}
	if err := tx.lock.Check(ctx); err != nil {
		return err
	}
	problem.Step(ctx, "stopping "+tx.Label())
	stopErr := tx.Instance.Stop(ctx, patience)
	if err := tx.refresh(ctx); err != nil || !tx.State.Running {
		return err
	}
	return fmt.Errorf("sandbox %s did not stop: %w", tx.Label(), cmp.Or(stopErr, errors.New("something started it again. Run again")))
}

// removeInstance keeps one that has run since it was last inspected.
func (tx *txn) removeInstance(ctx context.Context) error {
	if tx.Instance == nil {
		return nil
	}
	if err := tx.lock.Check(ctx); err != nil {
		return err
	}
	if err := tx.Instance.Remove(ctx); err != nil {
		return fmt.Errorf("removing the container of sandbox %s: %w", tx.Label(), err)
	}
	tx.Instance, tx.State = nil, backend.State{}
	return nil
}

// scrapInstance removes one that holds no work, running or not.
func (tx *txn) scrapInstance(ctx context.Context) error {
	if err := tx.kill(ctx); err != nil {
		return err
	}
	return tx.removeInstance(ctx)
}

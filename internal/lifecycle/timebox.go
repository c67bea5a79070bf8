package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"time"

	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// SetTimebox adds a timebox or, given the ID of the one in force, changes it.
func (m *Manager) SetTimebox(ctx context.Context, id string, box record.Timebox) (*sandbox.Sandbox, error) {
	isNew := box.ID == ""
	box.ID = cmp.Or(box.ID, spec.NewID("tbx"))
	return m.changeTimebox(ctx, id, func(ctx context.Context, tx *txn) (record.Timebox, error) {
		// Like used time, extensions are the sandbox's.
		if tx.Timebox != nil {
			box.Extended = tx.Timebox.Extended
		}
		return box, tx.checkOnlyTimebox(ctx, box, isNew)
	})
}

// maxExtension keeps sums of durations far from overflowing.
const maxExtension = 3650 * 24 * time.Hour

// Extend adds to a sandbox's budget and deadline, and leaves them as they are spelled.
func (m *Manager) Extend(ctx context.Context, id string, by time.Duration) (*sandbox.Sandbox, error) {
	s, err := m.changeTimebox(ctx, id, func(_ context.Context, tx *txn) (box record.Timebox, err error) {
		if tx.ActiveTimebox() == nil {
			return box, problem.New("No timebox", "Sandbox %s has no timebox, so nothing limits it and there is nothing to extend.", tx.Label())
		} else if box = *tx.Timebox; by <= 0 || by > maxExtension-box.Extended {
			return box, problem.New("Invalid extension", "An extension is above zero, and all of them add up to ten years at most. Change the timebox instead.")
		}
		box.Extended += by
		tx.note(record.Event{Kind: record.Extended, DurationSeconds: new(budget.Seconds(by))})
		return box, nil
	})
	if err == nil && s.Spent() {
		problem.Warn(ctx, problem.New("Still no time left", "%w", spentProblem(s)))
	}
	return s, err
}

// changeTimebox puts the timebox that next gives in force, and starts a keep-alive sandbox that the old one had stopped.
func (m *Manager) changeTimebox(ctx context.Context, id string, next func(context.Context, *txn) (record.Timebox, error)) (*sandbox.Sandbox, error) {
	s, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		box, err := next(ctx, tx)
		if err != nil {
			return err
		}
		before, limited := tx.Allowance()
		tx.Timebox, tx.Lease.LiftedAt = &box, time.Time{}
		budget.Arm(tx.doc(), tx.State, tx.now())
		if err := tx.save(ctx); err != nil {
			return err
		}
		if tx.Spent() {
			return tx.awaitExpiry(ctx)
		}
		// The old limit may have fired before the new one was written.
		if limited && before.Remaining < budget.StartSlack && tx.State.Running {
			if _, err := m.acceptsWork(ctx, tx.Sandbox); err != nil {
				return err
			}
			if err := tx.refresh(ctx); err != nil {
				return err
			}
		}
		reason := tx.StopReason()
		if tx.NeedsStart() && (limited && before.Spent() || reason == wire.StopBudget || reason == wire.StopDeadline) {
			return tx.wake(ctx, false)
		}
		return nil
	})
	if err == nil {
		m.holdPresence(s)
		err = m.awaitProbe(ctx, s)
	}
	return s, err
}

// checkOnlyTimebox lets a new timebox take the place of one from an earlier run. Terraform makes it before it deletes
// the old one under create_before_destroy, and may for a rename. The plan has refused a configuration that would keep both.
func (tx *txn) checkOnlyTimebox(ctx context.Context, box record.Timebox, isNew bool) error {
	second := tx.m.run.Claim("timebox of "+tx.ID, box.ID) != box.ID
	other := tx.ActiveTimebox()
	if other == nil || other.ID == box.ID || other.Orphaned {
		return nil
	}
	sameLimit := other.Budget == box.Budget && other.Deadline == box.Deadline
	if second || !isNew || tx.m.hostPaths.IsGuest(tx.ID) && !sameLimit {
		tx.m.run.KeepBudget(tx.ID)
		return problem.New("Sandbox already has a timebox",
			"Sandbox %s has the timebox %s, and may have only one. Change that one or, if no state holds it, import it by the ID %s.",
			tx.Label(), other.ID, tx.ID).At("sandbox_id")
	}
	if !sameLimit {
		problem.Warn(ctx, problem.New("Timebox replaced", "Sandbox %s had the timebox %s, with another limit, and this one takes its place. "+
			"That is right if it replaces the other. If another state holds the other, remove one of the two.", tx.Label(), other.ID))
	}
	return nil
}

// awaitExpiry lets the supervisor notice that nothing is left, so that the stop has the right reason.
func (tx *txn) awaitExpiry(ctx context.Context) error {
	err := poll.Until(ctx, 50*time.Millisecond, tx.Lease.GracePeriod()+2*time.Second, func() (bool, error) {
		err := tx.refresh(ctx)
		return !tx.State.Running, err
	})
	if errors.Is(err, poll.ErrGaveUp) {
		return tx.kill(ctx)
	}
	return err
}

// LiftTimebox ends a timebox from the sandbox's next start. The run that is going
// keeps its limit, since Terraform may be on its way to a destroy that is refused.
func (m *Manager) LiftTimebox(ctx context.Context, id, timeboxID string) error {
	_, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		if held := tx.ActiveTimebox(); held == nil || held.ID != timeboxID {
			return nil
		}
		if tx.Timebox.Orphaned = true; !m.run.KeepsBudget(id) {
			tx.Lease.LiftedAt = tx.now()
		}
		return tx.save(ctx)
	})
	return err
}

package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/units"
)

// wake returns a running sandbox. One that already runs costs no lock: if it
// stops meanwhile, its supervisor refuses the command and the caller tries again.
func (m *Manager) wake(ctx context.Context, id string) (*sandbox.Sandbox, error) {
	s, err := m.observeOwn(ctx, id)
	await := m.awaitProbe
	if err == nil && !s.State.Running {
		await = m.awaitReady
	}
	if err == nil && (!s.State.Running || !s.HasDisk() || s.State.Paused || s.Spent() || m.lacksGateway(ctx, s)) {
		s, err = m.withLock(ctx, id, func(ctx context.Context, tx *txn) error { return tx.wake(ctx, false) })
	}
	if err != nil {
		return nil, err
	}
	m.run.NoteDisk(id, s.Disk.ID)
	m.holdPresence(s)
	return s, await(ctx, s)
}

// Start wakes a sandbox for one warm window.
func (m *Manager) Start(ctx context.Context, id string) (*sandbox.Sandbox, error) {
	s, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		const mostStarts = 5
		for range mostStarts {
			if err := tx.wake(ctx, true); err != nil {
				return err
			}
			// It may have decided to stop just before it heard of the visit.
			if up, err := m.acceptsWork(ctx, tx.Sandbox); up || err != nil {
				return err
			}
			if err := tx.stop(ctx); err != nil {
				return err
			}
		}
		return problem.New("Sandbox did not start", "Sandbox %s stops as soon as it starts. "+
			"Check its memory limit and its runtime. For what it printed:\n  %s", tx.Label(), tx.State.LogCommand)
	})
	if err == nil {
		err = m.checkService(ctx, s)
	}
	return s, err
}

// acceptsWork reports whether the supervisor is up and not stopping.
func (m *Manager) acceptsWork(ctx context.Context, s *sandbox.Sandbox) (bool, error) {
	hold, err := s.Instance.Hold(ctx, "")
	if err != nil {
		return false, m.awaitStop(ctx, s, "", err)
	}
	_ = hold.Close()
	return true, nil
}

func (tx *txn) wake(ctx context.Context, forWindow bool) error {
	switch {
	case tx.Status() == sandbox.Lost:
		return tx.m.lostProblem(tx.Sandbox)
	case tx.Spent():
		return spentProblem(tx.Sandbox)
	case tx.State.Running && tx.HasDisk():
		err := tx.resume(ctx)
		if err == nil && tx.m.lacksGateway(ctx, tx.Sandbox) {
			err = tx.startGateway(ctx)
		}
		if err != nil || !forWindow {
			return err
		}
		tx.VisitAt = tx.now()
		return tx.save(ctx)
	}
	// A disk that has never run has had no stop to be reclaimed after.
	if tx.HasDisk() && tx.HasRun() && !tx.m.run.UsesDisk(tx.ID, tx.Disk.ID) {
		if err := tx.reclaimIfEphemeral(ctx); err != nil {
			return err
		}
	}
	if !tx.HasDisk() {
		if err := tx.prepareDisk(ctx); err != nil {
			return err
		}
	}
	done, err := tx.m.awaitTurnToStart(ctx)
	if err != nil {
		return err
	}
	defer done()
	if tx.VisitAt = (time.Time{}); forWindow {
		tx.VisitAt = tx.now()
	}
	// The earlier runs are booked and the limit is written before anything can run.
	provisional := budget.ArmForStart(tx.doc(), tx.now())
	if err := tx.save(ctx); err != nil {
		return err
	}
	if _, err := tx.ensureStarted(ctx); err != nil || !provisional {
		return err
	}
	budget.Arm(tx.doc(), tx.State, tx.now())
	return tx.save(ctx)
}

// startsAtOnce is for one host. Many more slow it so much that sandboxes stop for being idle before their commands arrive.
const startsAtOnce = 10

func (m *Manager) awaitTurnToStart(ctx context.Context) (done func(), _ error) {
	if info, err := m.backend.Info(ctx); err != nil || !info.OneHost {
		return func() {}, err
	} else if m.starts.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { m.starts.Release(1) }, nil
}

func (tx *txn) resume(ctx context.Context) error {
	if !tx.State.Paused {
		return nil
	}
	tx.State.Paused = false
	return tx.Instance.Resume(ctx)
}

func (tx *txn) start(ctx context.Context) error {
	// A run that has lost the lock would start it under whoever is checking its exports.
	if err := tx.lock.Check(ctx); err != nil {
		return err
	}
	if err := tx.m.Networks.Confirm(ctx, tx.doc()); err != nil {
		return err
	}
	problem.Step(ctx, "starting "+tx.Label())
	// The two start side by side: the supervisor waits a moment for its gateway.
	var gateway errgroup.Group
	gateway.Go(func() error { return tx.startGateway(ctx) })
	err := tx.Instance.Start(ctx, tx.doc())
	return cmp.Or(err, gateway.Wait())
}

func (tx *txn) ensureStarted(ctx context.Context) (*sandbox.Sandbox, error) {
	if err := tx.refresh(ctx); err != nil || tx.State.Running {
		return tx.Sandbox, err
	} else if tx.Instance == nil {
		return nil, tx.m.lostProblem(tx.Sandbox)
	}
	err := tx.start(ctx)
	if err != nil && !problem.Interrupted(ctx, err) && disk.Repair(ctx, tx.Sandbox) {
		err = tx.start(ctx)
	}
	if err == nil {
		err = tx.refresh(ctx)
	}
	if err == nil && tx.Instance == nil {
		err = tx.m.lostProblem(tx.Sandbox)
	}
	return tx.Sandbox, err
}

func spentProblem(s *sandbox.Sandbox) error {
	title := "Budget spent"
	limit := fmt.Sprintf("has used its budget of %s (%s so far). Raise the budget", s.Timebox.Budget, units.RoughDuration(s.Billed))
	if left, _ := s.Allowance(); left.Limit == wire.StopDeadline {
		title, limit = "Deadline passed", fmt.Sprintf("is past its deadline of %s, so no budget is left. Move the deadline", s.Timebox.Deadline)
	}
	return problem.New(title,
		"Sandbox %s %s of its timebox, or use the extend subcommand, to run it again. Its files are kept, and exporting and destroying it still work.", s.Label(), limit)
}

package lifecycle

import (
	"cmp"
	"context"
	"time"

	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/exporter"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Stop ends every session and freezes the budget. An ephemeral sandbox is then reclaimed, if the guard allows.
func (m *Manager) Stop(ctx context.Context, id string) (*sandbox.Sandbox, error) {
	return m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		if err := tx.stop(ctx); err != nil {
			return err
		}
		tx.VisitAt = time.Time{}
		if err := tx.save(ctx); err != nil {
			return err
		}
		return tx.reclaimIfEphemeral(ctx)
	})
}

// Update applies the changes that need no new sandbox.
func (m *Manager) Update(ctx context.Context, id string, next spec.Sandbox) (*sandbox.Sandbox, error) {
	var woke bool
	s, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) (err error) {
		if next, err = m.remember(id, next); err != nil {
			return err
		}
		next.Workdir = cmp.Or(next.Workdir, tx.Spec.Workdir)
		if next.Ready != nil || next.ServiceRestart != "" {
			if err := m.checkSupervisor(tx.Sandbox, "ready and service_restart"); err != nil {
				return err
			}
		}
		for _, required := range next.RequiredExports {
			if err := disk.CheckKept(tx.doc(), required); err != nil {
				return err
			}
		}
		if err := m.options.Gateway.Give(ctx, tx.gateway(), tx.doc()); err != nil {
			return err
		}
		// This comes first, since what follows may reclaim the disk.
		if exporter.Loosens(tx.Spec, next) {
			err := m.withExporter(ctx, tx.Sandbox, func(x *exporter.Exporter) error {
				x.WarnOfLoosening(ctx, tx.Spec, next)
				return nil
			})
			if err != nil {
				return err
			}
		}
		tx.declarations().EndWaivers(next)
		if next.Mode == wire.ModeStopped && (tx.Spec.Mode != wire.ModeStopped || tx.Spec.OnStop != next.OnStop) {
			return tx.reconfigureStopped(ctx, next)
		}
		if err := tx.reconfigure(ctx, next); err != nil {
			return err
		} else if tx.State.Running && m.lacksGateway(ctx, tx.Sandbox) {
			return tx.startGateway(ctx)
		} else if !tx.NeedsStart() {
			return nil
		}
		woke = true
		return tx.wake(ctx, false)
	})
	if err == nil {
		m.holdPresence(s)
		if woke {
			err = m.checkService(ctx, s)
		}
	}
	return s, err
}

// reconfigureStopped records the new mode only once the stop and any reclaim are
// done, so that a run that is cut short leaves a change for the next apply to finish.
func (tx *txn) reconfigureStopped(ctx context.Context, next spec.Sandbox) error {
	if len(tx.Sessions) > 0 {
		problem.Warn(ctx, problem.New("Sandbox still at work",
			"Sandbox %s will stop when its running work ends. To end that now:\n  %s", tx.Label(), tx.m.commandLine("stop", tx.ID)))
		return tx.reconfigure(ctx, next)
	}
	if err := tx.stop(ctx); err != nil {
		return err
	}
	if next.OnStop == spec.OnStopReclaim {
		interim := next
		interim.Mode, interim.OnStop = tx.Spec.Mode, tx.Spec.OnStop
		if err := tx.reconfigure(ctx, interim); err != nil {
			return err
		}
		if err := tx.reclaim(ctx); err != nil {
			return err
		}
	}
	return tx.reconfigure(ctx, next)
}

// reconfigure saves the configuration last, so that a step that fails is tried again by the next apply.
func (tx *txn) reconfigure(ctx context.Context, next spec.Sandbox) error {
	if tx.HasDisk() && !spec.SameLimits(tx.Spec, next) {
		if err := tx.Instance.Resize(ctx, next); problem.Interrupted(ctx, err) {
			return err
		} else if err != nil {
			return problem.New("Limits not changed", "Changing the limits of sandbox %s failed: %v\n\n"+
				"Choose limits that the engine allows, or stop the sandbox first.", tx.Label(), err)
		}
	}
	if changed := spec.ChangedFiles(tx.Spec.Files, next.Files); tx.HasDisk() && len(changed) > 0 {
		// An edit between the look for edits and the write would be lost.
		err := tx.holdStill(ctx, func(ctx context.Context) error {
			return disk.UpdateFiles(ctx, stillDisk{tx.Instance.Disk(), tx}, tx.doc(), next.Files)
		})
		if err != nil {
			return err
		}
		if err := tx.m.Workspaces.RecordFiles(ctx, tx.doc(), changed); err != nil {
			return err
		}
	}
	if next.Mode != tx.Spec.Mode {
		tx.VisitAt = time.Time{}
	}
	tx.Spec = next
	return tx.save(ctx)
}

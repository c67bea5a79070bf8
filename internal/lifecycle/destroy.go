package lifecycle

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// Destroy removes a sandbox if the guard allows. One that is already gone is problem.ErrGone.
func (m *Manager) Destroy(ctx context.Context, id string) error {
	_, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		m.hostPaths.ClaimSandbox(id)
		return tx.destroy(ctx)
	})
	return err
}

func (tx *txn) destroy(ctx context.Context) error {
	if err := tx.removeDisk(ctx); err != nil && canStillWrite(err) {
		return errors.Join(err, tx.recordRefusal(ctx, err))
	} else if err != nil {
		return err
	}
	return tx.remove(ctx)
}

// removeDisk takes a sandbox through the guard, as far as having only a record.
func (tx *txn) removeDisk(ctx context.Context) error {
	if tx.m.wasBeingRemoved(tx.Sandbox) {
		return nil
	}
	if err := tx.reportLoss(ctx); err != nil {
		return err
	}
	if err := tx.stopAndVerify(ctx, tx.m.removalAdvice(tx.Sandbox), tx.saveSnapshot); err != nil {
		return err
	}
	// The record gets no such event, in case the removal fails.
	final, err := tx.m.wholeJournal(ctx, tx.Sandbox)
	if err != nil {
		return err
	}
	final = append(final, tx.dated(record.Event{Kind: record.Removed, UsedSeconds: new(budget.Seconds(tx.Used))}))
	if err := tx.m.saveJournal(tx.ID, final); err != nil {
		return err
	}
	err = tx.removeInstance(ctx)
	if err != nil && !problem.Interrupted(ctx, err) {
		// The sandbox stays, so the journal must not say otherwise.
		err = errors.Join(err, tx.m.saveJournal(tx.ID, tx.Journal.Events))
	}
	return err
}

// remove deletes all that is left of a sandbox. The record goes last, so that a kill leaves it to be found.
func (tx *txn) remove(ctx context.Context) error {
	if err := tx.removeInstance(ctx); err != nil {
		return err
	}
	if err := tx.m.Workspaces.Leave(ctx, tx.doc()); err != nil {
		return err
	}
	if tx.CopyOf != "" || tx.Base.ID == "" || tx.HasParts {
		if err := backend.DeleteParts(ctx, tx.m.backend, tx.lock, tx.ID, ""); err != nil {
			return err
		}
	}
	// A record that was never written does not say whether there is a gateway.
	if tx.Spec.Egress != nil || tx.Base.ID == "" {
		if err := tx.gateway().Remove(ctx); err != nil {
			return err
		}
	}
	if err := tx.lock.Delete(ctx); err != nil {
		return err
	}
	tx.m.hostPaths.Forget(tx.ID)
	if tx.Spec.TemplateID != "" {
		tx.m.Templates.Release(ctx, tx.Spec.TemplateID, tx.record.Ref().Image)
	}
	return nil
}

func (m *Manager) saveJournal(id string, events []record.Event) error {
	if err := hoststate.SaveJournal(m.options.JournalDir, id, events); err != nil {
		return problem.New("Journal not written", "The journal of sandbox %s could not be written, so the sandbox stays: %w\n\n"+
			"Set journal_dir or SANDBOX_JOURNAL_DIR to a directory that can be written.", id, err)
	}
	return nil
}

func (tx *txn) reclaimIfEphemeral(ctx context.Context) error {
	if tx.Spec.OnStop != spec.OnStopReclaim {
		return nil
	}
	return tx.reclaim(ctx)
}

// reclaim discards a stopped sandbox's disk. While the guard objects, the disk stays and a warning says why.
func (tx *txn) reclaim(ctx context.Context) error {
	if tx.Disk.State == record.DiskReclaimed {
		// A run that was cut short may have left the instance.
		return tx.removeInstance(ctx)
	}
	if !tx.HasDisk() || tx.State.Running {
		return nil
	}
	if err := tx.stopAndVerify(ctx, tx.m.advice(tx.Sandbox, tx.m.commandLine("stop", tx.ID)), tx.saveSnapshot); errors.Is(err, guard.ErrBlocked) {
		tx.m.warnNotReclaimed(ctx, tx.ID, err)
		return tx.save(ctx)
	} else if err != nil {
		return err
	}
	if err := tx.discardDisk(ctx, record.Reclaimed); err != nil {
		return err
	}
	return tx.m.Workspaces.Leave(ctx, tx.doc())
}

func (tx *txn) saveSnapshot(ctx context.Context) error {
	return tx.m.Workspaces.SaveSnapshot(ctx, tx.Sandbox)
}

// discardDisk deletes a disk that the guard has just let go, and keeps the sandbox.
func (tx *txn) discardDisk(ctx context.Context, why record.Kind) error {
	kept := *tx.doc()
	kept.KeptWorkdir = ""
	kept.Exports, kept.Journal.Events = slices.Clone(tx.Exports), slices.Clone(tx.Journal.Events)
	for i := range tx.Exports {
		tx.Exports[i].Settled, tx.Exports[i].Failure = true, ""
	}
	// Saved first: an instance that goes before the record knows would be taken for lost.
	tx.Disk.State, tx.Finished = record.DiskReclaimed, nil
	tx.note(record.Event{Kind: why})
	if err := tx.save(ctx); err != nil {
		return err
	}
	err := tx.removeInstance(ctx)
	if errors.Is(err, backend.ErrRanAgain) {
		// It was started from outside at the last moment, so the disk is in use and must not pass for scrap.
		*tx.doc() = kept
		return errors.Join(err, tx.saveAnyway(ctx))
	}
	return err
}

func (m *Manager) warnNotReclaimed(ctx context.Context, id string, refusal error) {
	problem.Warn(ctx, problem.New("Disk not reclaimed",
		"Destroy blocked, so the ephemeral sandbox keeps its disk.\n\n%w\n\nThen, to reclaim the disk:\n  %s", refusal, m.commandLine("stop", id)))
}

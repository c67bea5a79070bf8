package lifecycle

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/workspace"
)

// prepareDisk makes a fresh disk and leaves it stopped. Until the last write
// the record says that there is none, so a kill leaves only scrap.
func (tx *txn) prepareDisk(ctx context.Context) error {
	failure := tx.buildDisk(ctx, nil)
	restored := tx.KeptWorkdir != ""
	if failure != nil && (!restored || tx.Instance == nil || problem.Interrupted(ctx, failure)) {
		return failure
	}
	if restored {
		// It comes last, so that setup cannot harm it. After a failure it is put back all the same, where the guard sees it.
		if err := tx.restoreWorkdir(ctx); err != nil {
			return errors.Join(failure, err)
		}
	}
	// Whatever ran so far was free.
	tx.BookedThrough = budget.Later(tx.BookedThrough, tx.State.FinishedAt)
	tx.Created, tx.Disk.State, tx.KeptWorkdir = true, record.DiskReady, ""
	budget.Arm(tx.doc(), tx.State, tx.now())
	if err := tx.save(ctx); err != nil || !restored {
		return err
	}
	return errors.Join(tx.unfinishedReset(failure), backend.DeleteParts(ctx, tx.m.backend, tx.lock, tx.ID, tx.Base.ID))
}

// buildDisk makes an instance, fills it and runs setup, with secrets that reach nothing else.
func (tx *txn) buildDisk(ctx context.Context, secrets map[string]string) error {
	if err := tx.scrapInstance(ctx); err != nil {
		return err
	}
	if err := tx.resolveBase(ctx); err != nil {
		return err
	}
	tx.Disk = record.Disk{ID: spec.NewID("disk"), State: record.DiskPreparing}
	tx.m.run.NoteDisk(tx.ID, tx.Disk.ID)
	if err := tx.save(ctx); err != nil {
		return err
	}
	from, err := tx.m.Workspaces.Enter(ctx, tx.doc())
	if err != nil {
		return err
	}
	if err := tx.createInstance(ctx, from.Snapshot); err != nil {
		return err
	}
	if err := tx.fillDisk(ctx, from); err != nil || from.Snapshot != "" || tx.Forked {
		return err
	}
	return tx.runSetup(ctx, secrets)
}

func (tx *txn) neverFinished() error {
	return problem.New("Sandbox was never finished",
		"The creation of sandbox %s was cut short. Remove it:\n  %s", tx.Label(), tx.m.commandLine("rm", tx.ID, "--yes"))
}

// resolveBase finds the image that the sandbox was created from, or failing that what its name means now.
func (tx *txn) resolveBase(ctx context.Context) error {
	if tx.Base.ID == "" {
		return tx.neverFinished()
	} else if tx.CopyOf != "" || tx.Spec.TemplateID != "" {
		return tx.m.checkOwnImage(ctx, tx.doc())
	}
	if _, err := tx.m.backend.ResolveImage(ctx, tx.Base.ID, spec.PullNever); !errors.Is(err, backend.ErrNotFound) {
		return err
	}
	base, err := tx.m.backend.ResolveImage(ctx, tx.Spec.Image, tx.Spec.Pull)
	if err == nil && base.ID != tx.Base.ID {
		problem.Warn(ctx, problem.New("Image has changed",
			"The image that sandbox %s was created from has left the engine, so its new disk comes from what %q is now.",
			tx.Label(), tx.Spec.Image))
		tx.Base = base
	}
	return err
}

func (tx *txn) createInstance(ctx context.Context, snapshot string) error {
	tx.Disk.Supervisor = wire.Generation
	err := tx.lock.Check(ctx)
	if err == nil {
		err = tx.m.Networks.Confirm(ctx, tx.doc())
	}
	if err == nil {
		err = tx.m.backend.Create(ctx, tx.record, tx.doc(), snapshot)
	}
	if err == nil {
		err = tx.refresh(ctx)
	}
	if err == nil && tx.Instance == nil {
		err = fmt.Errorf("the container of sandbox %s was removed while it was being made. Run again", tx.Label())
	}
	return err
}

func (tx *txn) fillDisk(ctx context.Context, from workspace.Inheritance) error {
	if tx.Forked {
		return disk.FillCopy(ctx, tx.Instance.Disk(), tx.doc())
	}
	tree, remove, err := tx.openSource(ctx, from.Contents)
	if err != nil {
		return disk.SourceProblem(ctx, tx.doc(), err)
	}
	defer remove()
	if clone, is := tree.(source.Clone); is {
		tx.Disk.SourceCommit = clone.Commit
	}
	err = disk.Fill(ctx, tx.Instance.Disk(), tx.doc(), disk.Origin{
		Source: tree, Contents: from.Contents, FromSnapshot: from.Snapshot != "",
		SourceCopied: func(sums []byte) error { return tx.m.Workspaces.RecordSource(ctx, tx.doc(), sums) },
	})
	if err != nil {
		return err
	}
	return tx.m.Workspaces.RecordFiles(ctx, tx.doc(), tx.Spec.Files)
}

package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"path"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

// Reset gives a sandbox a fresh disk under the same ID, if the guard lets the old one go.
// With keepWorkdir, the new disk then gets the old one's working directory in place of its own.
func (m *Manager) Reset(ctx context.Context, id string, keepWorkdir bool) (*sandbox.Sandbox, error) {
	again := []string{"reset", id}
	if keepWorkdir {
		again = append(again, "--keep-workdir")
	}
	s, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		// What could not be made again must not be thrown away.
		if err := tx.checkRebuildable(ctx, keepWorkdir); err != nil {
			return err
		}
		if tx.Disk.State == record.DiskReady {
			if err := tx.discardForReset(ctx, m.advice(tx.Sandbox, m.commandLine(again...)), keepWorkdir); err != nil {
				return err
			}
		}
		if !keepWorkdir {
			tx.KeptWorkdir = ""
		}
		if err := tx.scrapInstance(ctx); err != nil {
			return err
		}
		if err := m.Workspaces.Reset(ctx, tx.doc(), keepWorkdir); err != nil {
			return err
		}
		if err := tx.prepareDisk(ctx); err != nil || !tx.NeedsStart() {
			return err
		}
		return tx.wake(ctx, false)
	})
	if err == nil {
		err = m.checkService(ctx, s)
	}
	return s, err
}

func (tx *txn) checkRebuildable(ctx context.Context, keepWorkdir bool) error {
	if !tx.Created {
		return tx.neverFinished()
	} else if tx.Status() == sandbox.Lost {
		return tx.m.lostProblem(tx.Sandbox)
	}
	if keepWorkdir && path.Clean(tx.Spec.Workdir) == "/" {
		return problem.New("Nothing to reset", "The working directory of sandbox %s is /, so keeping it would keep everything. "+
			"Leave out --keep-workdir.", tx.Label())
	}
	if err := tx.resolveBase(ctx); err != nil {
		return err
	}
	if tx.Forked {
		return nil
	}
	_, err := tx.m.sources(tx.ID).Digest(ctx, tx.Spec.Source)
	return disk.SourceProblem(ctx, tx.doc(), err)
}

func (tx *txn) discardForReset(ctx context.Context, advice guard.Advice, keepWorkdir bool) error {
	err := tx.stopAndVerify(ctx, advice, func(ctx context.Context) error {
		// A workspace keeps the working directory by itself.
		if !keepWorkdir || !tx.HasDisk() || tx.Disk.Workdir != "" {
			return nil
		}
		// Noted first, so that the sandbox's removal looks for whatever a kill leaves.
		tx.HasParts = true
		if err := tx.save(ctx); err != nil {
			return err
		}
		snapshot, err := tx.m.backend.Capture(ctx, tx.Instance, backend.Capture{For: tx.ID, Doc: tx.doc()})
		tx.KeptWorkdir = snapshot.Name
		return err
	})
	if errors.Is(err, guard.ErrBlocked) {
		tx.KeptWorkdir = ""
		return errors.Join(err, tx.save(ctx))
	} else if err != nil {
		return err
	}
	return tx.discardDisk(ctx, record.Reset)
}

// unfinishedReset words the failure, if there was one, of a fresh disk that has got its working directory back.
func (tx *txn) unfinishedReset(failure error) error {
	if failed, is := errors.AsType[setupFailure](failure); is {
		failure = fmt.Errorf("setup script %d %s", failed.number, failed.how)
	} else if failure == nil {
		return nil
	}
	return problem.New("Reset not finished", "Sandbox %s has kept %s, but its fresh disk is not wholly set up: %v\n\nTo try again:\n  %s",
		tx.Label(), tx.Spec.Workdir, failure, tx.m.commandLine("reset", tx.ID, "--keep-workdir"))
}

// restoreWorkdir copies the working directory that a reset has kept onto the fresh disk.
func (tx *txn) restoreWorkdir(ctx context.Context) error {
	kept := *tx.doc()
	kept.Base.ID = tx.KeptWorkdir
	if _, err := tx.m.backend.ResolveImage(ctx, kept.Base.ID, spec.PullNever); errors.Is(err, backend.ErrNotFound) {
		return problem.New("Working directory is gone", "The copy of %s that a reset of sandbox %s had kept was removed outside the provider. "+
			"To start afresh without it:\n  %s", tx.Spec.Workdir, tx.Label(), tx.m.commandLine("reset", tx.ID))
	} else if err != nil {
		return err
	}
	from, err := tx.Instance.OpenImage(ctx, &kept)
	if err != nil {
		return err
	}
	defer from.Close(ctx)
	return disk.CopyWorkdir(ctx, from, tx.Instance.Disk(), tx.doc())
}

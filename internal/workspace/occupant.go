package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/gitref"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

// Inheritance is what a fresh disk gets from its workspace. Its zero value is nothing.
type Inheritance struct {
	Contents record.Contents
	// Snapshot is set only if it fits the sandbox's image and setup.
	Snapshot string
}

// Enter claims a sandbox's workspace, if it has one, and sets doc.Disk.Workdir. If the workspace is to start afresh,
// the sandbox gets a new volume and the old contents stay until that is filled, so a mistyped ref loses nothing.
func (s Store) Enter(ctx context.Context, doc *record.Sandbox) (from Inheritance, err error) {
	if doc.Spec.WorkspaceID == "" {
		return from, nil
	}
	like := doc.Spec
	_, err = s.change(ctx, doc.Spec.WorkspaceID, func(ctx context.Context, w *txn) error {
		like.DiskSize = w.DiskSize
		if w.Occupant != "" && w.Sandbox != doc.ID {
			return problem.New("Workspace in use",
				"Workspace %s is used by sandbox %s, and takes one at a time. Destroy that sandbox first, or use another workspace. "+
					"If no state holds that sandbox:\n  %s",
				w.label(), w.Occupant, s.CommandLine.Spell("rm", w.Sandbox, "--yes")).At("workspace_id")
		}
		if w.Expired() {
			w.Contents = record.Contents{}
		}
		if from, err = w.inheritanceOf(ctx, doc); err != nil {
			return err
		}
		w.Sandbox, w.LastUsed = doc.ID, w.Now
		return w.save(ctx)
	})
	if doc.Disk.Workdir = from.Contents.Workdir; err == nil && doc.Disk.Workdir == "" {
		doc.Disk.Workdir, err = s.Backend.CreateVolume(ctx, doc.Spec.WorkspaceID, like)
	}
	return from, err
}

func (w *txn) inheritanceOf(ctx context.Context, doc *record.Sandbox) (Inheritance, error) {
	have, source := w.Contents, doc.Spec.Source
	if have.Workdir == "" {
		return Inheritance{}, nil
	}
	afresh := func(why string) (Inheritance, error) {
		problem.Warn(ctx, problem.New("Workspace starts afresh",
			"Workspace %s %s, so sandbox %s starts from its source.", w.label(), why, doc.Label()).At("workspace_id"))
		return Inheritance{}, nil
	}
	switch parts, err := w.store.Backend.ListParts(ctx, w.ID); {
	case err != nil:
		return Inheritance{}, err
	case source != nil && source.Repository != "" && (gitref.Identity(source.Repository) != have.Repository || source.Ref != have.Ref):
		return afresh("holds another repository or ref")
	case !slices.Contains(parts, have.Workdir):
		return afresh("has lost its volume, which was removed outside the provider")
	case have.SnapshotKey != snapshotKey(doc):
	case slices.Contains(parts, have.Snapshot):
		return Inheritance{Contents: have, Snapshot: have.Snapshot}, nil
	default:
		problem.Warn(ctx, problem.New("Snapshot is gone",
			"The snapshot of workspace %s was removed outside the provider, as `docker image prune -a` does. "+
				"The working directory is kept, and setup runs again.", w.label()))
	}
	return Inheritance{Contents: have}, nil
}

func snapshotKey(doc *record.Sandbox) string {
	// Records hold the key, so it stays as it was for a sandbox with no setup_user.
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q%s", doc.Base.ID, doc.Spec.Setup, doc.Spec.SetupUser)))
}

// asOccupant changes the workspace that a sandbox occupies, and does nothing if it occupies none.
func (s Store) asOccupant(ctx context.Context, doc *record.Sandbox, do func(context.Context, *txn) error) error {
	if doc.Spec.WorkspaceID == "" {
		return nil
	}
	_, err := s.withLock(ctx, doc.Spec.WorkspaceID, func(ctx context.Context, w *txn) error {
		if w.Sandbox != doc.ID {
			return nil
		}
		return do(ctx, w)
	})
	if errors.Is(err, problem.ErrGone) {
		return nil
	}
	return err
}

// RecordSource makes the volume that has been filled the workspace's own.
func (s Store) RecordSource(ctx context.Context, doc *record.Sandbox, sums []byte) error {
	return s.asOccupant(ctx, doc, func(ctx context.Context, w *txn) error {
		if w.Contents.Workdir != doc.Disk.Workdir {
			w.Contents = record.Contents{Workdir: doc.Disk.Workdir}
			if source := doc.Spec.Source; source != nil {
				w.Contents.Repository, w.Contents.Ref = gitref.Identity(source.Repository), source.Ref
			}
		} else if doc.Disk.SourceDigest == "" || doc.Disk.SourceDigest == w.Contents.SourceDigest {
			return nil
		}
		w.Contents.SourceDigest, w.Contents.SourceSums = doc.Disk.SourceDigest, sums
		return w.saveAndTidy(ctx)
	})
}

// RecordFiles lets the next sandbox in the workspace tell these files from edits to them.
func (s Store) RecordFiles(ctx context.Context, doc *record.Sandbox, files map[string]spec.File) error {
	if disk.FileSums(doc, files, nil) == nil {
		return nil
	}
	return s.asOccupant(ctx, doc, func(ctx context.Context, w *txn) error {
		sums := disk.FileSums(doc, files, w.Contents.FileSums)
		if sums == nil {
			return nil
		}
		w.Contents.FileSums = sums
		return w.save(ctx)
	})
}

// SaveSnapshot keeps a stopped sandbox's disk for the next one. The record points to the new snapshot only once it is whole.
func (s Store) SaveSnapshot(ctx context.Context, from *sandbox.Sandbox) error {
	if from.Spec.WorkspaceID == "" || !from.HasDisk() || !from.Created {
		return nil
	}
	problem.Step(ctx, "saving the disk of "+from.Label()+" in its workspace")
	var snapshot backend.Snapshot
	private, err := disk.PrivateFiles(ctx, from.Instance.Disk(), from.Sandbox)
	if err == nil {
		snapshot, err = s.Backend.Capture(ctx, from.Instance, backend.Capture{For: from.Spec.WorkspaceID, Doc: from.Sandbox, LeaveOut: private})
	}
	if problem.Interrupted(ctx, err) {
		return err
	} else if err != nil {
		// A snapshot is a convenience, and a full engine disk must not keep a sandbox from being destroyed.
		problem.Warn(ctx, problem.New("Snapshot not saved", "Saving the disk of sandbox %s failed: %v\n\n"+
			"The workspace keeps the working directory, and its previous snapshot if it has one.", from.Label(), err))
		return nil
	}
	return s.asOccupant(ctx, from.Sandbox, func(ctx context.Context, w *txn) error {
		w.Contents.Snapshot, w.Contents.SnapshotKey, w.LastUsed = snapshot.Name, snapshotKey(from.Sandbox), w.Now
		if err := w.noteStorage(ctx); err != nil {
			return err
		}
		return w.save(ctx)
	})
}

// Leave resets the clock. The workspace is free once the sandbox's record has gone.
func (s Store) Leave(ctx context.Context, doc *record.Sandbox) error {
	return s.asOccupant(ctx, doc, func(ctx context.Context, w *txn) error {
		// The clock is shown in seconds, and a snapshot has usually just reset it.
		if w.Now.Sub(w.LastUsed) < time.Second {
			_, err := w.deleteUnusedParts(ctx, false)
			return err
		}
		w.LastUsed = w.Now
		return w.saveAndTidy(ctx)
	})
}

// LastPush gives the commit that any sandbox in the workspace last exported to an output.
func (s Store) LastPush(ctx context.Context, doc *record.Sandbox, output string) (commit string, err error) {
	err = s.asOccupant(ctx, doc, func(_ context.Context, w *txn) error {
		commit = w.Contents.Pushed[output]
		return nil
	})
	return commit, err
}

// RecordPush is for LastPush.
func (s Store) RecordPush(ctx context.Context, doc *record.Sandbox, output, commit string) error {
	return s.asOccupant(ctx, doc, func(ctx context.Context, w *txn) error {
		if w.Contents.Pushed == nil {
			w.Contents.Pushed = map[string]string{}
		}
		w.Contents.Pushed[output] = commit
		return w.save(ctx)
	})
}

// Reset drops the snapshot, and perhaps the working directory, so that the occupant's next disk is a fresh one.
func (s Store) Reset(ctx context.Context, doc *record.Sandbox, keepWorkdir bool) error {
	return s.asOccupant(ctx, doc, func(ctx context.Context, w *txn) error {
		if w.Contents.Snapshot, w.Contents.SnapshotKey = "", ""; !keepWorkdir {
			w.Contents = record.Contents{}
		}
		return w.saveAndTidy(ctx)
	})
}

package lifecycle

import (
	"context"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

// Fork makes a sandbox with a copy of another's disk and settings, an unused budget, and no ports, aliases, secrets or exports.
func (m *Manager) Fork(ctx context.Context, id, name string) (*sandbox.Sandbox, error) {
	if err := spec.ValidateName(name); err != nil {
		return nil, err
	}
	s, err := m.draftCopy(ctx, id, func(from *record.Sandbox) *record.Sandbox {
		doc := &record.Sandbox{Spec: from.Spec, Base: from.Base, HostDirs: from.HostDirs, Forked: true}
		// A workspace takes one sandbox at a time, so the fork has the working directory on its own disk.
		doc.Spec.Name, doc.Spec.Ports, doc.Spec.Aliases, doc.Spec.WorkspaceID = name, nil, nil, ""
		if from.Timebox != nil && from.Lease.LiftedAt.IsZero() {
			doc.Timebox = new(*from.Timebox)
			doc.Timebox.ID, doc.Timebox.Orphaned = spec.NewID("tbx"), true
		}
		return doc
	})
	if err != nil {
		return nil, err
	}
	return m.finishCreating(ctx, s, m.withNewRecord(ctx, s, func(ctx context.Context, tx *txn) error {
		if err := tx.copyDiskOf(ctx, id); err != nil {
			return err
		}
		return tx.build(ctx)
	}))
}

// draftCopy is draft for a sandbox whose disk will be a copy of another's.
func (m *Manager) draftCopy(ctx context.Context, id string, derive func(from *record.Sandbox) *record.Sandbox) (*sandbox.Sandbox, error) {
	from, err := m.observeOwn(ctx, id)
	if err == nil {
		err = m.checkHasDisk(from)
	}
	if err != nil {
		return nil, err
	}
	doc := derive(from.Sandbox)
	doc.CopyOf = id
	if doc.Forked {
		doc.Disk = record.Disk{UID: from.Disk.UID, GID: from.Disk.GID, Files: from.Disk.Files}
	}
	s, err := m.identify(ctx, doc)
	if err == nil && !doc.Forked {
		doc.Spec, err = m.remember(doc.ID, doc.Spec)
	}
	return s, err
}

func (m *Manager) checkHasDisk(s *sandbox.Sandbox) error {
	switch {
	case s.HasDisk():
		return nil
	case !s.Created:
		return problem.New("No disk to copy", "The creation of sandbox %s has not finished. Wait for it, or apply again.", s.Label())
	case s.Status() == sandbox.Lost:
		return m.lostProblem(s)
	}
	return problem.New("No disk to copy", "Sandbox %s has no disk now. To give it a fresh one:\n  %s", s.Label(), m.commandLine("start", s.ID))
}

// copyDiskOf makes a new sandbox's image from another's disk.
func (tx *txn) copyDiskOf(ctx context.Context, id string) error {
	_, snapshot, err := tx.m.capture(ctx, id, tx.ID)
	tx.Base.ID = snapshot.Name
	return err
}

// capture saves a sandbox's disk at one instant as a part of something else, and leaves the sandbox as it was.
func (m *Manager) capture(ctx context.Context, id, forID string) (from *record.Sandbox, snapshot backend.Snapshot, err error) {
	_, err = m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		from = tx.doc()
		problem.Step(ctx, "copying the disk of "+tx.Label())
		return tx.holdStill(ctx, func(ctx context.Context) (err error) {
			snapshot, err = m.backend.Capture(ctx, tx.Instance, backend.Capture{For: forID, Doc: from, WithWorkdir: true})
			return err
		})
	})
	return from, snapshot, err
}

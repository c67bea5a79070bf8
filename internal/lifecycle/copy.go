package lifecycle

import (
	"context"
	"io"
	"path"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/changes"
	"terraform-provider-sandbox/internal/exporter"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/transfer"
)

// These work on a stopped sandbox too. They wake nothing, and declare nothing.

// observeDisk is Observe for a sandbox whose files are to be read.
func (m *Manager) observeDisk(ctx context.Context, id string) (*sandbox.Sandbox, error) {
	s, err := m.Observe(ctx, id)
	if err != nil {
		return nil, err
	}
	return s, m.checkHasDisk(s)
}

// CopyOut copies a path to the host, as it is at one instant.
func (m *Manager) CopyOut(ctx context.Context, id string, c transfer.Copy) error {
	var staged *transfer.Staged
	defer func() { staged.Discard() }()
	_, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		return tx.holdStill(ctx, func(ctx context.Context) error {
			staged.Discard()
			found, err := transfer.Find(ctx, tx.Instance.Disk(), tx.doc(), c)
			if err == nil {
				staged, err = found.Stage(ctx)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	return staged.Place()
}

// StreamOut writes a path as a tar archive. The sandbox is not held still, since the reader sets the pace.
func (m *Manager) StreamOut(ctx context.Context, id string, c transfer.Copy, to io.Writer) error {
	s, err := m.observeDisk(ctx, id)
	if err != nil {
		return err
	}
	found, err := transfer.Find(ctx, s.Instance.Disk(), s.Sandbox, c)
	if err != nil {
		return err
	}
	return found.WriteTar(ctx, to)
}

// CopyIn copies a host path, or else an archive, to a sandbox.
func (m *Manager) CopyIn(ctx context.Context, id string, c transfer.Copy, archive source.Tree) error {
	_, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		err := tx.writeToDisk(ctx, func(ctx context.Context) error { return transfer.In(ctx, tx.Instance.Disk(), tx.doc(), c, archive) })
		if err == nil && tx.Spec.OnStop == spec.OnStopReclaim && tx.HasRun() && !tx.State.Running {
			problem.Warn(ctx, problem.New("Disk is ephemeral", "Sandbox %s gets a fresh disk at its next wake, without this copy. Start it, and copy again.", tx.Label()))
		}
		return err
	})
	return err
}

// Diff says what has changed under a path, or in the working directory and all exports if that is empty.
// A relative path is from the working directory. The caller closes the result unless it fails.
func (m *Manager) Diff(ctx context.Context, id, under string, withText bool) (result *changes.Result, err error) {
	s, err := m.observeDisk(ctx, id)
	if err != nil {
		return nil, err
	}
	if path.IsAbs(under) {
		under = path.Clean(under)
	} else if under != "" {
		under = path.Join(s.Spec.Workdir, under)
	}
	err = m.withExporter(ctx, s, func(x *exporter.Exporter) error {
		result, err = changes.Find(ctx, changes.Env{
			Sandbox: s, Exporter: x, Sources: m.sources(id),
			HoldStill: func(ctx context.Context, read func(context.Context, backend.Disk) error) error {
				_, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
					return tx.holdStill(ctx, func(ctx context.Context) error { return read(ctx, tx.Instance.Disk()) })
				})
				return err
			},
		}, under, withText)
		return err
	})
	return result, err
}

package lifecycle

import (
	"context"
	"errors"
	"path"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/declaration"
	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/exporter"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

// withExporter reads a lost sandbox's working directory from its workspace, which survives it.
func (m *Manager) withExporter(ctx context.Context, s *sandbox.Sandbox, do func(*exporter.Exporter) error) error {
	files := exporter.Files{Root: "/", Exempt: !s.Created || m.wasBeingRemoved(s)}
	if s.HasDisk() {
		files.Disk = s.Instance.Disk()
	} else if s.Status() == sandbox.Lost && s.Disk.Workdir != "" {
		files.Root = path.Clean(s.Spec.Workdir)
		volume, err := m.backend.OpenVolume(ctx, s.Disk.Workdir, files.Root)
		if err == nil {
			defer volume.Close(ctx)
			files.Disk = volume
		} else if !errors.Is(err, backend.ErrNotFound) {
			return err
		}
	}
	return do(exporter.New(exporter.Env{
		Host: m.host(), CommandLine: m.options.CommandLine, Terraform: m.options.Terraform, Run: m.run.ID,
		InForce:       func(d record.Declaration) bool { return declaration.InForce(d, m.run.ID) },
		SandboxExists: func(ctx context.Context, id string) bool { return !errors.Is(m.Exists(ctx, id), problem.ErrGone) },
		Environment:   func(ctx context.Context) ([]string, error) { return s.Instance.Environment(ctx) },
	}, s, files))
}

// locked is what taking an export needs of the lock's holder.
func (tx *txn) locked() exporter.Locked {
	return exporter.Locked{
		Lock: tx.lock, Now: tx.now, Refresh: tx.refresh, Note: tx.note,
		LastPush: func(ctx context.Context, output string) (string, error) {
			return tx.m.Workspaces.LastPush(ctx, tx.doc(), output)
		},
		RecordPush: func(ctx context.Context, output, commit string) error {
			return tx.m.Workspaces.RecordPush(ctx, tx.doc(), output, commit)
		},
	}
}

// ExamineExports says how each declared export stands, without starting the sandbox.
func (m *Manager) ExamineExports(ctx context.Context, s *sandbox.Sandbox, declarations ...record.Declaration) ([]guard.Export, error) {
	exports := make([]guard.Export, len(declarations))
	return exports, m.withExporter(ctx, s, func(x *exporter.Exporter) (err error) {
		for i := 0; i < len(exports) && err == nil; i++ {
			exports[i], err = x.Examine(ctx, declarations[i])
		}
		return err
	})
}

// Standing says how a sandbox's record has a resource's export.
type Standing int

// The standings.
const (
	// Declared is as the state has it.
	Declared Standing = iota
	// DeclaredOtherwise is with other settings or no resource, as after a killed run.
	DeclaredOtherwise
	// Undeclared is not at all, as after `forget`.
	Undeclared
)

// RefreshExport says how a resource's export stands.
func (m *Manager) RefreshExport(ctx context.Context, id, exportID string, config spec.Export) (guard.Export, Standing, error) {
	s, err := m.Observe(ctx, id)
	if err != nil {
		return guard.Export{}, Declared, err
	}
	decl, declared := s.Declaration(exportID)
	if config, err = m.host().Remember(id, config); err != nil {
		// The export's own status says what is wrong.
		config.Store = decl.Store
	}
	if !declared {
		return m.describe(id, record.Declaration{Export: config, ID: exportID}), Undeclared, nil
	}
	found, err := m.ExamineExports(ctx, s, decl)
	if !decl.Live && !decl.Manual || !destination.Same(decl.Export, config) || decl.Protect != config.Protect || decl.When != config.When {
		return found[0], DeclaredOtherwise, err
	}
	return found[0], Declared, err
}

func (m *Manager) describe(id string, decl record.Declaration) guard.Export {
	return exporter.Describe(m.host(), id, decl)
}

// ExpectStale notes whether a plan has already accounted for an export's going stale.
func (m *Manager) ExpectStale(id, exportID string, expected bool) {
	exporter.ExpectStale(m.hostPaths, id, exportID, expected)
}

// WarnOfStaleExports warns, once for each, of the exports that this apply has made stale and will not take again.
func (m *Manager) WarnOfStaleExports(ctx context.Context, id string) error {
	s, err := m.Observe(ctx, id)
	if err != nil {
		return err
	}
	return m.withExporter(ctx, s, func(x *exporter.Exporter) error { return x.WarnOfStale(ctx) })
}

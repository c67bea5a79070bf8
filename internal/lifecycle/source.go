package lifecycle

import (
	"archive/tar"
	"cmp"
	"context"
	"io"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/exporter"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/spec"
)

// sources reads the paths and URLs in one sandbox's record.
func (m *Manager) sources(id string) source.Host {
	return source.Host{
		Path:       func(typed string) (string, error) { return m.hostPaths.Resolve(id, hoststate.Place{Typed: typed}) },
		Repository: func(recorded string) (string, error) { return m.hostPaths.Repository(id, recorded) },
		Stores:     m.stores,
	}
}

// remember notes on this host where a configuration is and what its source needs, and gives it as a record may hold it.
func (m *Manager) remember(id string, config spec.Sandbox) (_ spec.Sandbox, err error) {
	m.hostPaths.ClaimSandbox(id)
	if config.Source == nil {
		return config, nil
	}
	config.Source = new(*config.Source)
	switch s := config.Source; {
	case s.Repository != "":
		s.Repository = m.hostPaths.RememberRepository(id, s.Repository)
	case spec.IsObjectURL(s.Archive):
		s.Store, err = m.stores.Default()
	default:
		m.hostPaths.Claim(id, hoststate.Place{Typed: cmp.Or(s.Directory, s.Archive)})
	}
	return config, err
}

// openSource gives nil if there is no source, or the workspace has the clone.
func (tx *txn) openSource(ctx context.Context, have record.Contents) (tree source.Tree, done func(), err error) {
	if s := tx.Spec.Source; s != nil && (s.Repository == "" || have.Workdir == "") {
		return tx.m.sources(tx.ID).Open(ctx, *s)
	}
	return nil, func() {}, nil
}

// SourceDigest changes whenever what a configuration's directory or archive holds does. It is empty for any other source.
func (m *Manager) SourceDigest(ctx context.Context, s *spec.Source) (digest string, err error) {
	if s != nil && spec.IsObjectURL(s.Archive) {
		s = new(*s)
		s.Store, err = m.stores.Default()
	}
	if err == nil {
		digest, err = source.Host{Path: hoststate.Absolute, Stores: m.stores}.Digest(ctx, s)
	}
	if err != nil {
		return "", problem.New("Source not read", "Reading the source failed: %w", err).At("source")
	}
	return digest, nil
}

// warnOfSource says that a directory is no longer what the sandbox got.
func (m *Manager) warnOfSource(ctx context.Context, s *sandbox.Sandbox) {
	if s.Spec.Source == nil || s.Spec.Source.Directory == "" || s.Disk.SourceDigest == "" || !s.HasDisk() {
		return
	}
	if digest, err := m.sources(s.ID).Digest(ctx, s.Spec.Source); err != nil || digest != s.Disk.SourceDigest {
		problem.Warn(ctx, problem.New("Source has changed",
			"The directory %q has changed since it was copied into sandbox %s, which keeps the files it got. "+
				"To start from the new ones, replace the sandbox with -replace or through triggers.",
			s.Spec.Source.Directory, s.Label()).At("source"))
	}
}

// Fetch brings the remote's branches into the sandbox's repositories as origin/*, and gives those that have moved.
func (m *Manager) Fetch(ctx context.Context, id string) (moved []source.Moved, err error) {
	_, err = m.withExports(ctx, id, func(ctx context.Context, tx *txn, x *exporter.Exporter) error {
		if err := m.checkHasDisk(tx.Sandbox); err != nil {
			return err
		}
		moved, err = m.sources(id).Fetch(ctx, tx.doc(), x.Reader(), func(dir string, write func(*tar.Writer) error) error {
			return tx.writeToDisk(ctx, func(ctx context.Context) error {
				return export.PipeTar(write, func(archive io.Reader) error { return tx.Instance.Disk().Write(ctx, dir, archive, true) })
			})
		})
		return err
	})
	return moved, err
}

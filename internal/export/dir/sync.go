package dir

import (
	"context"
	"errors"
	"os"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/paths"

	"golang.org/x/sync/errgroup"
)

const (
	// Flushing a whole file system also waits for other programs' writes, so
	// it only pays from about this many files.
	syncEachUpTo = 64
	syncWorkers  = 8
)

// sync makes everything that the plan will publish durable.
func (s *Staged) sync(ctx context.Context, m *manifest.Manifest, p plan) error {
	root := s.slot.root
	names := []string{s.dir, s.dir + "/" + stagedManifest, s.dir + "/" + stagedChecksums, s.dir + "/" + stagedPlan}
	if !p.ManifestOnly {
		top := string(p.Subtree)
		for _, e := range m.Stored() {
			// The directories above the subtree count: a resumed publish reaches it through them.
			if (e.Type == export.TypeFile || e.Type == export.TypeDir) && (paths.IsUnder(e.Path, top) || paths.IsUnder(top, e.Path)) {
				names = append(names, s.staged(e.Path))
			}
		}
	}
	if len(names) > syncEachUpTo {
		if err := syncFileSystem(root); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(syncWorkers)
	for _, dir := range s.grownDirs {
		group.Go(func() error { return syncParent(dir) })
	}
	for _, name := range names {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error { return entryError("sync", name, flush(root, name)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return flushBarrier(root)
}

func syncParent(dir string) error {
	root, err := os.OpenRoot(dir)
	if isReadOnly(err) { // one may be allowed to create in a directory but not to open it
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return flush(root, ".")
}

// syncDirs makes the renames in some directories durable.
func syncDirs(root *os.Root, dirs ...string) error {
	for _, dir := range dirs {
		if err := flush(root, dir); err != nil && !isAbsent(err) {
			return entryError("sync", dir, err)
		}
	}
	return flushBarrier(root)
}

package disk

import (
	"archive/tar"
	"context"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/source"
)

// SourceProblem words a failure to fetch or copy the source. It leaves nil and an interruption as they are.
func SourceProblem(ctx context.Context, doc *record.Sandbox, err error) error {
	if err == nil || problem.Interrupted(ctx, err) {
		return err
	}
	return problem.New("Source not copied", "Putting the source in sandbox %s failed: %w", doc.Label(), err).At("source")
}

// copySource fills the working directory, unless what a workspace has there is from the same source.
// It gives the sums of what it copied, if the disk is one that can hold earlier work.
func (w writer) copySource(ctx context.Context, origin Origin, work earlierWork) ([]entrySum, error) {
	config, have := w.doc.Spec.Source, origin.Contents
	if origin.Source == nil || config.Repository != "" && have.Workdir != "" {
		return nil, nil
	}
	workdir, err := follow(ctx, w.disk, w.workdir())
	if err != nil {
		return nil, err
	}
	overlaps := work.overlaps(workdir.Path)
	var digest string
	var sums map[string]entrySum
	if overlaps || w.doc.Spec.WorkspaceID != "" && config.Repository == "" {
		if digest, sums, err = sumSource(ctx, origin.Source); err != nil || digest == have.SourceDigest {
			w.doc.Disk.SourceDigest = digest
			return nil, err
		}
	}
	var skip map[string]bool
	if overlaps {
		if skip, err = w.makeRoomForSource(ctx, workdir.Path, sums, unpackSums(have.SourceSums), work); err != nil {
			return nil, err
		}
	}
	problem.Step(ctx, "copying the source into "+w.doc.Label())
	digest, err = w.uploadTree(ctx, origin.Source, w.workdir(), workdir.Path, true, skip)
	if config.Repository == "" {
		w.doc.Disk.SourceDigest = digest
	}
	return slices.Collect(maps.Values(sums)), err
}

// uploadTree puts a tree in dir, which is realDir with its links followed, as the user's own.
func (w writer) uploadTree(ctx context.Context, tree source.Tree, dir, realDir string, replace bool, skip map[string]bool) (digest string, err error) {
	var outward []*tar.Header
	err = upload(ctx, w.disk, dir, replace, func(archive *tar.Writer) (err error) {
		digest, err = tree.Walk(ctx, func(header *tar.Header) (io.Writer, error) {
			header.Uid, header.Gid = w.doc.Disk.UID, w.doc.Disk.GID
			if skip[header.Name] {
				return io.Discard, nil
			}
			if header.Typeflag == tar.TypeSymlink && !fs.ValidPath(path.Join(path.Dir(header.Name), header.Linkname)) {
				outward = append(outward, header)
				return io.Discard, nil
			}
			return archive, archive.WriteHeader(header)
		})
		return err
	})
	if err != nil || len(outward) == 0 {
		return digest, err
	}
	// Docker refuses a link that leads out of the directory that it unpacks in, and none leads out of the
	// root. That way comes second, since Podman does not reach a volume from the root.
	if err = uploadHeaders(ctx, w.disk, dir, replace, outward...); err == nil || problem.Interrupted(ctx, err) {
		return digest, err
	}
	for _, header := range outward {
		header.Name = path.Join(realDir, header.Name)[1:]
	}
	return digest, uploadHeaders(ctx, w.disk, "/", replace, outward...)
}

// Put copies a tree into a directory, as the user's own. It overwrites files, but never swaps a file and a directory.
func Put(ctx context.Context, d backend.Disk, doc *record.Sandbox, tree source.Tree, realDir string) error {
	_, err := writer{d, doc}.uploadTree(ctx, tree, realDir, realDir, false, nil)
	return err
}

package disk

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// CopyWorkdir makes one disk's working directory that of another, whose own goes. It copies nothing that a mount hides.
func CopyWorkdir(ctx context.Context, from, to backend.Disk, doc *record.Sandbox) error {
	at, err := Locate(ctx, from, doc, doc.Spec.Workdir)
	if err != nil || !at.Info.Mode.IsDir() {
		return err
	}
	// Either may be a link.
	target, err := Locate(ctx, to, doc, doc.Spec.Workdir)
	w := writer{to, doc}
	if err != nil || w.isOnHost(at.Path) || w.isOnHost(target.Path) {
		return err
	}
	// It is emptied first, so that nothing comes back that was deleted from it.
	// That would reach through a mount into the host's files, so there the two are merged.
	if !slices.ContainsFunc(doc.Spec.Mounts, func(m spec.Mount) bool { return paths.IsUnder(path.Clean(m.Target), target.Path) }) {
		if err := emptyDirectory(ctx, to, doc, target.Path); err != nil {
			return err
		}
	}
	// From the root, since Docker refuses a link that leads out of the directory that it unpacks in.
	return upload(ctx, to, "/", true, func(archive *tar.Writer) error {
		return visitTree(ctx, from, at.Path, func(rel string, header *tar.Header, content io.Reader) error {
			name := path.Join(target.Path, rel)
			if w.isOnHost(name) {
				return nil
			}
			if header.Name = name[1:]; header.Typeflag == tar.TypeLink {
				header.Linkname = path.Join(target.Path, paths.InArchive(at.Path, header.Linkname))[1:]
			}
			if err := archive.WriteHeader(header); err != nil {
				return err
			}
			_, err := io.Copy(archive, content)
			return err
		})
	})
}

// emptyDirectory puts a file in a directory's place. That fails for a volume, but only after emptying it.
// If files stay, it only warns: an error would keep the user from the work that is to go there.
func emptyDirectory(ctx context.Context, d backend.Disk, doc *record.Sandbox, dir string) error {
	failure := uploadHeaders(ctx, d, "/", true, &tar.Header{Typeflag: tar.TypeReg, Name: dir[1:], Mode: 0o644})
	if failure == nil || problem.Interrupted(ctx, failure) {
		return failure
	}
	err := visitTree(ctx, d, dir, func(rel string, header *tar.Header, _ io.Reader) error {
		if rel == "" || header.Typeflag == tar.TypeDir {
			return nil
		}
		problem.Warn(ctx, problem.New("Deleted files may be back", "The fresh %s of sandbox %s could not be emptied: %v\n\n"+
			"Your files are copied over it, but it still has its own, such as %q. Delete those that you do not want.", dir, doc.Label(), failure, rel))
		return fs.SkipAll
	})
	if errors.Is(err, backend.ErrAbsent) {
		return nil
	}
	return err
}

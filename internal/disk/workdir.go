package disk

import (
	"archive/tar"
	"context"
	"io"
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
	// A file takes the directory's place first, so that nothing comes back that was deleted from it.
	// That would reach through a mount into the host's files, so there the two are merged.
	if !slices.ContainsFunc(doc.Spec.Mounts, func(m spec.Mount) bool { return paths.IsUnder(path.Clean(m.Target), target.Path) }) {
		// It fails for a volume, but only after emptying it.
		err := uploadHeaders(ctx, to, "/", true, &tar.Header{Typeflag: tar.TypeReg, Name: target.Path[1:], Mode: 0o644})
		if problem.Interrupted(ctx, err) {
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

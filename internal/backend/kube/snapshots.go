package kube

import (
	"archive/tar"
	"context"
	"io"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	sandboxdisk "terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// CreateVolume implements backend.Snapshots.
func (b *Backend) CreateVolume(ctx context.Context, workspaceID string, like spec.Sandbox) (string, error) {
	runAs, err := b.runAs(ctx, like)
	if err != nil {
		return "", err
	}
	meta := b.meta(spec.NewID(workspaceID+"-workdir"), rolePart, workspaceID)
	l := b.plainLayout(b.options.HelperImage, runAs)
	l.Placement = like.Kubernetes.Over(b.options.Defaults)
	meta.Annotations = l.annotation()
	_, err = b.cluster.Claims().Create(ctx, b.newClaim(meta, like))
	return meta.Name, err
}

// part is a snapshot, or a workspace's volume.
type part struct {
	layout
	claim *corev1.PersistentVolumeClaim
}

// findSnapshot gives backend.ErrNotFound unless a part is whole.
func (b *Backend) findSnapshot(ctx context.Context, name string) (part, error) {
	claim, err := b.cluster.Claims().Get(ctx, name)
	l, whole := layoutOf(claim)
	if err == nil && (!whole || claim.DeletionTimestamp != nil) {
		err = backend.ErrNotFound
	}
	return part{l, claim}, err
}

// OpenVolume implements backend.Snapshots.
func (b *Backend) OpenVolume(ctx context.Context, name, at string) (backend.Disk, error) {
	l, err := b.findSnapshot(ctx, name)
	l.Volume, l.Workdir = name, at
	return &disk{Backend: b, name: spec.NewID("sbx-volume"), layout: l.layout, temporary: true}, err
}

// Capture implements backend.Snapshots. The files pass through this process, so the two claims may be on any nodes.
func (b *Backend) Capture(ctx context.Context, of backend.Instance, what backend.Capture) (backend.Snapshot, error) {
	from := of.(*instance).disk
	l := from.layout
	l.Volume, l.Env, l.Endpoints = "", nil, nil
	if what.WithWorkdir {
		l.Dirs = from.layout.kept()
	}
	l.Dirs = slices.DeleteFunc(slices.Clone(l.Dirs), func(dir string) bool { return dir == wire.LogDir || dir == wire.RunDir })
	var leaveOut []string
	for _, name := range what.LeaveOut {
		dir, err := sandboxdisk.RealPath(ctx, from, path.Dir(name))
		if leaveOut = append(leaveOut, path.Join(dir, path.Base(name))); err != nil {
			return backend.Snapshot{}, err
		}
	}
	hidden := from.layout.Volume != "" && !what.WithWorkdir
	claim, err := b.cluster.Claims().Create(ctx, b.newClaim(b.meta(spec.NewID(what.For+"-snapshot"), rolePart, what.For), what.Doc.Spec))
	if err != nil {
		return backend.Snapshot{}, err
	}
	var size int64
	to := b.diskOf(claim.Name, l)
	// The kubelet would make the directories itself, but as root's.
	if l.RunAs != "" {
		_, err = b.fill(ctx, claim, new(l), l.Dirs)
	}
	if err == nil {
		size, err = copyDirs(ctx, from, to, outermost(l.Dirs), func(name string) bool {
			return slices.Contains(leaveOut, name) || hidden && name != l.Workdir && paths.IsUnder(name, l.Workdir)
		})
	}
	if err == nil {
		err = to.sync(ctx)
	}
	if err == nil {
		err = b.releaseForCloning(ctx, claim.Name)
	}
	if err == nil {
		_, err = b.cluster.Claims().Annotate(ctx, claim.Name, metav1.ObjectMeta{Annotations: l.annotation()})
	}
	return backend.Snapshot{Name: claim.Name, Size: size}, err
}

// restore copies a snapshot to a new disk. A workspace's volume that has anything keeps just that.
func (b *Backend) restore(ctx context.Context, from, to *disk) error {
	workdir, filled := to.layout.Workdir, false
	if to.layout.Volume != "" {
		var err error
		if filled, err = export.HasContent(ctx, to, export.FileInfo{Path: workdir, Dir: true}, nil); err != nil {
			return err
		}
	}
	_, err := copyDirs(ctx, from, to, outermost(from.layout.Dirs), func(name string) bool { return filled && paths.IsUnder(name, workdir) })
	return err
}

// mountedFiles are the kubelet's own in each pod.
var mountedFiles = []string{"/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}

// copyDirs gives the size of the files. A hard link to one that is left out is left out too.
func copyDirs(ctx context.Context, from, to *disk, dirs []string, leaveOut func(string) bool) (size int64, err error) {
	err = export.PipeTar(func(out *tar.Writer) error {
		for _, dir := range dirs {
			stream, err := from.Open(ctx, dir)
			if err != nil {
				return err
			}
			for in := export.NewTarReader(ctx, stream); err == nil; {
				var header *tar.Header
				if header, err = in.Next(); err != nil {
					break
				}
				name := path.Join(path.Dir(dir), header.Name)
				first := name
				if header.Name = name[1:]; header.Typeflag == tar.TypeLink {
					first = path.Join(path.Dir(dir), header.Linkname)
					header.Linkname = first[1:]
				}
				if leaveOut(name) || leaveOut(first) || slices.Contains(mountedFiles, name) {
					continue
				}
				size, header.Format = size+header.Size, tar.FormatUnknown
				if err = out.WriteHeader(header); err == nil {
					_, err = io.Copy(out, in)
				}
			}
			if _ = stream.Close(); err != io.EOF { //nolint:errorlint // Only the bare value means the trailer.
				return err
			}
		}
		return nil
	}, func(archive io.Reader) error { return to.Write(ctx, "/", archive, true) })
	return size, err
}

// ListParts implements backend.Snapshots.
func (b *Backend) ListParts(ctx context.Context, id string) (names []string, err error) {
	all, err := b.cluster.Claims().List(ctx, map[string]string{roleKey: rolePart, idKey: id})
	for _, meta := range all {
		names = append(names, meta.Name)
	}
	return names, err
}

// DeletePart implements backend.Snapshots.
func (b *Backend) DeletePart(ctx context.Context, name string) error {
	key := volumeKey
	if snapshotName.MatchString(name) {
		key = snapshotKey
	}
	if users, err := b.cluster.Claims().List(ctx, map[string]string{key: name}); err != nil {
		return err
	} else if len(users) > 0 {
		return backend.ErrInUse
	}
	claim, err := b.cluster.Claims().Find(ctx, name)
	if claim == nil {
		return err
	}
	return b.removeClaim(ctx, claim.ObjectMeta)
}

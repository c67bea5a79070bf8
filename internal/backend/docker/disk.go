package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// containerDisk is a backend.Disk.
type containerDisk struct {
	engine *engine.Engine
	id     string
	// mounts are by their mount points.
	mounts map[string]string
	// view is set if the container was made only to show the files.
	view *engine.Holder
}

func (i *instance) Disk() backend.Disk {
	d := containerDisk{engine: i.engine, id: i.container.ID, mounts: i.container.Volumes}
	if i.container.Running {
		return runningDisk{d, i}
	}
	return d
}

func (i *instance) OpenImage(ctx context.Context, doc *record.Sandbox) (backend.Disk, error) {
	volume := i.record.volume
	volume.Stamp.Image = doc.Base.ID
	holder := engine.HolderSpec{Name: doc.ID + "-image", Volume: volume, Target: wire.RecordDir, ShowsImage: true}
	if doc.Base.ID == doc.KeptWorkdir {
		holder.User = doc.User()
	}
	return i.record.openView(ctx, holder)
}

func (b *Backend) openView(ctx context.Context, holder engine.HolderSpec) (backend.Disk, error) {
	view, err := b.engine.Hold(ctx, holder)
	if err != nil {
		return nil, err
	}
	return containerDisk{engine: b.engine, id: view.ID, view: view}, nil
}

func (d containerDisk) Stat(ctx context.Context, path string) (backend.FileInfo, error) {
	return d.engine.Stat(ctx, d.id, path)
}

func (d containerDisk) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	if err := d.checkMounts(ctx, path); err != nil {
		return nil, err
	}
	return d.engine.ReadTar(ctx, d.id, path)
}

// checkMounts refuses a directory that the engine would copy in part, and call that a success.
func (d containerDisk) checkMounts(ctx context.Context, dir string) error {
	info, err := d.engine.Info(ctx)
	if err != nil || !info.OmitsMounts {
		return err
	}
	for target := range d.mounts {
		if target != dir && paths.IsUnder(target, dir) {
			return problem.New("Path cannot be exported",
				"%q has %q mounted in it, which Podman leaves out when it copies from a stopped sandbox. "+
					"Export that mount, and the paths beside it, each by itself.", dir, target).At("path").Because(backend.ErrHoldsMount)
		}
	}
	return nil
}

func (d containerDisk) Write(ctx context.Context, dir string, archive io.Reader, replace bool) error {
	return d.engine.WriteTar(ctx, d.id, dir, archive, replace)
}

func (d containerDisk) Close(ctx context.Context) {
	if d.view != nil {
		d.view.Release(ctx)
	}
}

// file is one of the provider's own, which is small enough to hold in memory.
type file struct {
	name     string
	mode     int64
	modified time.Time
	content  []byte
}

// writeFiles makes the files in order.
func (b *Backend) writeFiles(ctx context.Context, containerID, dir string, files ...file) error {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, f := range files {
		err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, ModTime: f.modified, Size: int64(len(f.content))})
		if err == nil {
			_, err = archive.Write(f.content)
		}
		if err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return b.engine.WriteTar(ctx, containerID, dir, &buffer, false)
}

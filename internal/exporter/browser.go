package exporter

import (
	"context"
	"errors"
	"io"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// browser is an [export.Browser].
type browser struct {
	reader
	disk browsedDisk
}

func (r reader) Browse(ctx context.Context) export.Browser {
	if !r.s.State.Running || r.s.State.Paused {
		return nil
	}
	inside := r.s.Instance.Browse(ctx)
	if inside == nil {
		return nil
	}
	x, disk := *r.Exporter, browsedDisk{r.files.Disk, inside}
	x.files.Disk = disk
	return browser{reader{&x}, disk}
}

func (b browser) Fingerprint(ctx context.Context, at export.FileInfo, exclude []string, without ...string) string {
	if b.disk.inside.Broken() {
		return ""
	}
	return b.scoped(at, exclude, b.disk.inside.Fingerprint(ctx, wire.Scope(at.Path, without)))
}

func (b browser) OpenWithout(ctx context.Context, path string, without []string) (io.ReadCloser, error) {
	return b.disk.openWithout(ctx, path, without)
}

func (b browser) Close() { _ = b.disk.inside.Close() }

// browsedDisk asks the disk itself whenever there is no answer from the inside.
type browsedDisk struct {
	backend.Disk
	inside backend.Browser
}

func (d browsedDisk) Stat(ctx context.Context, path string) (backend.FileInfo, error) {
	if !d.inside.Broken() {
		if info, err := d.inside.Stat(ctx, path); err == nil || errors.Is(err, backend.ErrAbsent) {
			return info, err
		}
	}
	return d.Disk.Stat(ctx, path)
}

func (d browsedDisk) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	return d.openWithout(ctx, path, nil)
}

func (d browsedDisk) openWithout(ctx context.Context, path string, without []string) (io.ReadCloser, error) {
	if !d.inside.Broken() {
		if archive, err := d.inside.Open(ctx, path, without...); err == nil {
			return io.NopCloser(archive), nil
		}
	}
	return d.Disk.Open(ctx, path)
}

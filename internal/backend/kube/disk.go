package kube

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/client"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// viewLinger lets the steps of one run, and the next run, share a pod that shows a stopped disk.
const viewLinger = "20s"

// disk is a backend.Disk. It is read through whichever pod has its name: a run, or else a view, which runs nothing of the sandbox's.
type disk struct {
	*Backend
	name   string
	layout layout
	// uid, if set, is that of the claim.
	uid types.UID
	// temporary says that its pod is its own, and no claim's.
	temporary bool
}

func (b *Backend) diskOf(name string, l layout) *disk {
	return &disk{Backend: b, name: name, layout: l}
}

// reach gives a conversation with a helper in the pod. The caller hands it to d.idle.put.
func (d *disk) reach(ctx context.Context) (*client.Files, error) {
	if files := d.idle.take(d.name); files != nil {
		if _, err := files.Stat(ctx, "/"); err == nil {
			return files, nil
		}
		_ = files.Close()
	}
	for attempt := 1; ; attempt++ {
		err := d.ensurePod(ctx)
		if err == nil {
			var files *client.Files
			if files, err = client.New(spawner{d.cluster, d.name, d.layout}).OpenFiles(ctx); err == nil {
				return files, nil
			}
		}
		// A pod may have just ended, or be another run's to replace.
		if problem.Interrupted(ctx, err) || attempt == 50 || !errors.Is(err, cluster.ErrConflict) && !errors.Is(err, backend.ErrCut) {
			return nil, err
		} else if err := poll.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (d *disk) ensurePod(ctx context.Context) error {
	pod, err := d.cluster.Pods().Find(ctx, d.name)
	if err != nil {
		return err
	}
	id, isOver := "", pod != nil && (hasEnded(pod) || pod.DeletionTimestamp != nil && pod.Labels[roleKey] != roleRun)
	if !d.temporary {
		claim, err := d.cluster.Claims().Get(ctx, d.name)
		if err != nil {
			return err
		} else if d.uid != "" && claim.UID != d.uid || claim.DeletionTimestamp != nil && (pod == nil || isOver) {
			return backend.ErrNotFound
		}
		h, err := historyOf(claim)
		if id = claim.Labels[idKey]; err != nil {
			return err
		}
		if pod != nil && pod.UID == h.Closed {
			isOver = true
		} else if isOver && pod.Labels[roleKey] == roleRun {
			// Its log must be read before it goes.
			if err := d.noteEnd(ctx, id); err != nil {
				return err
			}
		}
	}
	if pod != nil && !isOver {
		_, err = d.cluster.AwaitStart(ctx, pod)
		return err
	} else if pod != nil {
		if err := d.removePod(ctx, pod.ObjectMeta); err != nil {
			return err
		}
	}
	view, err := d.diskPod(ctx, d.name, id, d.layout, wire.RoleView, viewLinger)
	if err == nil {
		_, err = d.startPod(ctx, view)
	}
	return err
}

func (b *Backend) noteEnd(ctx context.Context, id string) error {
	r, err := b.FindRecord(ctx, backend.KindSandbox, id)
	if err == nil {
		_, err = b.Inspect(ctx, r)
	}
	return err
}

func (d *disk) Stat(ctx context.Context, name string) (backend.FileInfo, error) {
	files, err := d.reach(ctx)
	if err != nil {
		return backend.FileInfo{}, err
	}
	defer d.idle.put(d.name, files)
	return files.Stat(ctx, name)
}

func (d *disk) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	files, err := d.reach(ctx)
	if err != nil {
		return nil, err
	}
	archive, err := files.Open(ctx, name)
	if err != nil {
		d.idle.put(d.name, files)
		return nil, err
	}
	return stream{archive, sync.OnceFunc(func() { d.idle.put(d.name, files) })}, nil
}

type stream struct {
	io.Reader
	done func()
}

func (s stream) Close() error { s.done(); return nil }

func (d *disk) Write(ctx context.Context, dir string, archive io.Reader, replace bool) error {
	files, err := d.reach(ctx)
	if err != nil {
		return err
	}
	defer d.idle.put(d.name, files)
	return files.Write(ctx, dir, archive, replace, d.layout.kept())
}

// sync makes what was written to the claim outlast a crash of its node.
func (d *disk) sync(ctx context.Context) error {
	files, err := d.reach(ctx)
	if err != nil {
		return err
	}
	defer d.idle.put(d.name, files)
	return files.Sync(ctx, d.layout.Dirs[0])
}

func (d *disk) Close(ctx context.Context) {
	if !d.temporary {
		return
	}
	d.idle.drop(d.name)
	ctx, cancel := poll.Cleanup(ctx)
	defer cancel()
	// Otherwise it ends by itself, and gc removes it.
	if pod, _ := d.cluster.Pods().Find(ctx, d.name); pod != nil {
		_ = d.cluster.Pods().Delete(ctx, anyVersion(pod.ObjectMeta))
	}
}

func (i *instance) OpenImage(ctx context.Context, doc *record.Sandbox) (backend.Disk, error) {
	if snapshotName.MatchString(doc.Base.ID) {
		l, err := i.findSnapshot(ctx, doc.Base.ID)
		return i.diskOf(doc.Base.ID, l.layout), err
	}
	l := i.layout
	l.Image, l.Dirs, l.Volume = doc.Base.ID, nil, ""
	return &disk{Backend: i.Backend, name: spec.NewID("sbx-image"), layout: l, temporary: true}, nil
}

// idleFiles keeps each pod's last conversation for a moment, since starting one takes far longer than a call.
type idleFiles struct{ byPod sync.Map }

func (p *idleFiles) take(pod string) *client.Files {
	stored, _ := p.byPod.LoadAndDelete(pod)
	files, _ := stored.(*client.Files)
	return files
}

func (p *idleFiles) put(pod string, files *client.Files) {
	if files.Broken() {
		_ = files.Close()
	} else if _, taken := p.byPod.LoadOrStore(pod, files); taken {
		_ = files.Close()
	} else {
		time.AfterFunc(2*time.Second, func() {
			if p.byPod.CompareAndDelete(pod, files) {
				_ = files.Close()
			}
		})
	}
}

func (p *idleFiles) drop(pod string) {
	if files := p.take(pod); files != nil {
		_ = files.Close()
	}
}

func (p *idleFiles) close() {
	for pod := range p.byPod.Range {
		p.drop(pod.(string))
	}
}

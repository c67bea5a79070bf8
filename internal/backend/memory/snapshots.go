package memory

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// part is a volume, a snapshot or a directory of the host. Only a snapshot has a storage, and the host's has no owner.
type part struct {
	owner, storage string
	root           *node
}

func newVolume(owner string, now time.Time) *part {
	root := newDir(now)
	root.mounted = true
	return &part{owner: owner, root: root}
}

// part is nil for a hidden one too.
func (c *Client) part(name string) *part {
	if p := c.engine.parts[name]; p != nil && c.confirmStorage(p.storage) == nil {
		return p
	}
	return nil
}

// snapshot is nil unless the name is of one that can be seen.
func (c *Client) snapshot(name string) *part {
	if p := c.part(name); p != nil && p.storage != "" {
		return p
	}
	return nil
}

// attach puts a volume at a path, and gives what was there.
func (p *part) attach(root *node, at string) (covered *node, err error) {
	if covered, err = root.mkdirAll(at, p.root.modTime); err != nil {
		return nil, err
	}
	dir, base, err := root.slot(at, true)
	if err == nil {
		dir.children[base] = p.root
	}
	return covered, err
}

func (m *machine) mount(volume, at string) error {
	p := m.engine.parts[volume]
	if volume == "" {
		return nil
	} else if p == nil {
		return backend.ErrNotFound
	}
	covered, err := p.attach(m.root, path.Clean(at))
	if err == nil && p.owner != "" && len(p.root.children) == 0 {
		p.root.children, p.root.mode, p.root.uid, p.root.gid = covered.children, covered.mode, covered.uid, covered.gid
	}
	m.volumes = append(m.volumes, volume)
	return err
}

func (m *machine) checkMounts() error {
	if slices.ContainsFunc(m.volumes, func(name string) bool { return m.engine.parts[name] == nil }) {
		return backend.ErrUnreadable
	}
	return nil
}

// CreateVolume implements backend.Snapshots.
func (c *Client) CreateVolume(ctx context.Context, workspaceID string, _ spec.Sandbox) (string, error) {
	return ask(ctx, c, "CreateVolume", func() (string, error) {
		name := c.engine.newName("volume")
		c.engine.parts[name] = newVolume(workspaceID, c.engine.now())
		return name, nil
	})
}

// OpenVolume implements backend.Snapshots.
func (c *Client) OpenVolume(ctx context.Context, name, at string) (backend.Disk, error) {
	return ask(ctx, c, "OpenVolume", func() (backend.Disk, error) {
		p, root := c.part(name), newDir(c.engine.now())
		if p == nil {
			return nil, backend.ErrNotFound
		}
		_, err := p.attach(root, at)
		return disk{c, root, func() error { return nil }}, err
	})
}

// Capture implements backend.Snapshots.
func (c *Client) Capture(ctx context.Context, of backend.Instance, what backend.Capture) (backend.Snapshot, error) {
	return ask(ctx, c, "Capture", func() (backend.Snapshot, error) {
		i, ours := of.(*instance)
		if !ours || !i.exists() {
			return backend.Snapshot{}, backend.ErrNotFound
		} else if err := i.machine.checkMounts(); err != nil {
			return backend.Snapshot{}, err
		}
		var workdir *node
		if volume := c.engine.parts[what.Doc.Disk.Workdir]; volume != nil && what.WithWorkdir {
			workdir = volume.root
		}
		name, root := c.engine.newName("snapshot"), i.machine.root.clone(workdir)
		for _, private := range append([]string{wire.LogDir}, what.LeaveOut...) {
			_ = root.removeAll(private) // What cannot be reached is not there.
		}
		c.engine.parts[name] = &part{owner: what.For, storage: c.engine.storage, root: root}
		return backend.Snapshot{Name: name, Size: root.size()}, nil
	})
}

// ListParts implements backend.Snapshots.
func (c *Client) ListParts(ctx context.Context, id string) ([]string, error) {
	return ask(ctx, c, "ListParts", func() ([]string, error) {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(c.engine.parts)), func(name string) bool {
			return c.part(name) == nil || c.part(name).owner != id
		}), nil
	})
}

// ConfirmSnapshotLost implements backend.Snapshots.
func (c *Client) ConfirmSnapshotLost(ctx context.Context, storage string) error {
	return c.call(ctx, "ConfirmSnapshotLost", func() error { return c.confirmStorage(storage) })
}

// DeletePart implements backend.Snapshots.
func (c *Client) DeletePart(ctx context.Context, name string) error {
	return c.call(ctx, "DeletePart", func() error {
		for id, m := range c.engine.machines {
			if c.machine(id) != nil && (m.image == name || slices.Contains(m.volumes, name)) {
				return backend.ErrInUse
			}
		}
		if c.part(name) != nil {
			delete(c.engine.parts, name)
		}
		return nil
	})
}

package memory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func (e *Engine) fetch(image string) {
	id := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(image)))
	e.images[image], e.images[id] = id, id
}

// imageFiles gives what every image holds.
func imageFiles() *node {
	built := time.Unix(1e9, 0)
	root := newDir(built)
	for _, dir := range []string{"bin", "etc", "home", "root", "tmp"} {
		root.children[dir] = newDir(built)
	}
	root.children["bin"].children["sh"] = &node{mode: 0o755, modTime: built}
	_ = root.writeFile("/etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/home:/bin/false\n", false, built)
	_ = root.writeFile("/etc/group", "root:x:0:\nnobody:x:65534:\n", false, built)
	return root
}

// image gives a copy of the files of an image or a snapshot.
func (c *Client) image(id string) (*node, error) {
	if p := c.snapshot(id); p != nil {
		return p.root.clone(nil), nil
	} else if c.engine.images[id] == "" {
		return nil, fmt.Errorf("the image %q: %w", id, backend.ErrNotFound)
	}
	return imageFiles(), nil
}

// Check implements backend.Runtime.
func (c *Client) Check(ctx context.Context, _ spec.Sandbox) error {
	return c.call(ctx, "Check", func() error { return nil })
}

// ResolveImage implements backend.Runtime.
func (c *Client) ResolveImage(ctx context.Context, image string, pull spec.Pull) (record.Base, error) {
	return ask(ctx, c, "ResolveImage", func() (record.Base, error) {
		if c.snapshot(image) != nil {
			return record.Base{ID: image}, nil
		}
		err := c.probe(image, pull)
		if err == nil && c.engine.images[image] == "" {
			c.engine.fetch(image)
		}
		return record.Base{ID: c.engine.images[image]}, err
	})
}

// ProbeImage implements backend.Runtime.
func (c *Client) ProbeImage(ctx context.Context, image string, pull spec.Pull) error {
	return c.call(ctx, "ProbeImage", func() error { return c.probe(image, pull) })
}

func (c *Client) probe(image string, pull spec.Pull) error {
	if c.engine.images[image] == "" && c.snapshot(image) == nil && pull == spec.PullNever {
		return fmt.Errorf("the image %q: %w", image, backend.ErrNotFound)
	}
	return nil
}

// machine is nil for a hidden one too.
func (c *Client) machine(id string) *machine {
	if m := c.engine.machines[id]; m != nil && m.storage == c.engine.storage {
		return m
	}
	return nil
}

// Create implements backend.Runtime.
func (c *Client) Create(ctx context.Context, r backend.Record, doc *record.Sandbox, snapshot string) error {
	return c.call(ctx, "Create", func() error {
		e := c.engine
		for id, other := range e.machines {
			if c.machine(id) != nil && (id == doc.ID || other.name == doc.Spec.Name) {
				return problem.New("Name already taken", "The name %q is taken by sandbox %s.", other.name, id).At("name")
			}
		}
		m := &machine{
			engine: e, name: doc.Spec.Name, storage: e.storage, workdir: doc.Spec.Workdir, network: doc.Spec.Network, image: cmp.Or(snapshot, doc.Base.ID),
			env:    append([]string{"PATH=/bin"}, spec.Pairs(doc.Env())...),
			record: e.records[r.Ref().ID], firstPolicy: doc.Policy(), state: backend.State{ID: e.newName("instance")},
		}
		var err error
		if m.record == nil {
			return backend.ErrNotFound
		} else if m.root, err = c.image(m.image); err != nil {
			return err
		}
		if _, err := m.root.mkdirAll(m.workdir, e.now()); err != nil {
			return err
		}
		err = m.mount(doc.Disk.Workdir, m.workdir)
		for _, mount := range doc.Spec.Mounts {
			dir := cmp.Or(doc.HostDirs[mount.Source], mount.Source)
			e.parts[dir] = cmp.Or(e.parts[dir], newVolume("", e.now()))
			err = cmp.Or(err, m.mount(dir, mount.Target))
		}
		if err == nil {
			e.machines[doc.ID] = m
		}
		return err
	})
}

// Inspect implements backend.Runtime.
func (c *Client) Inspect(ctx context.Context, r backend.Record) (backend.Instance, error) {
	return c.inspect(ctx, "Inspect", r.Ref().ID)
}

// Glance is never Busy, since nothing here holds up an inspection.
func (c *Client) Glance(ctx context.Context, r backend.Record) (backend.Instance, error) {
	return c.inspect(ctx, "Glance", r.Ref().ID)
}

func (c *Client) inspect(ctx context.Context, name, id string) (backend.Instance, error) {
	return ask(ctx, c, name, func() (found backend.Instance, _ error) {
		if m := c.machine(id); m != nil {
			found = &instance{client: c, machine: m, seen: m.state}
		}
		return found, nil
	})
}

// ConfirmLost implements backend.Runtime.
func (c *Client) ConfirmLost(ctx context.Context, doc *record.Sandbox) error {
	return c.call(ctx, "ConfirmLost", func() error {
		if m := c.engine.machines[doc.ID]; m != nil && doc.Storage == "" {
			return c.confirmStorage(m.storage)
		}
		return c.confirmStorage(doc.Storage)
	})
}

func (c *Client) confirmStorage(storage string) error {
	if storage == "" || storage == c.engine.storage {
		return nil
	}
	return backend.HiddenError{Explanation: fmt.Sprintf("It was made with the storage %s, and the engine now uses %s.", storage, c.engine.storage)}
}

// ConfirmGone implements backend.Runtime.
func (c *Client) ConfirmGone(ctx context.Context, id string) error {
	return c.call(ctx, "ConfirmGone", func() error {
		if c.machine(id) != nil {
			return problem.New("Record not found", "The engine has the instance of sandbox %s and does not show its record.", id)
		}
		return nil
	})
}

// SweepShared finds nothing, since instances share nothing.
func (c *Client) SweepShared(ctx context.Context, _ bool) ([]backend.Collected, error) {
	return nil, c.call(ctx, "SweepShared", func() error { return nil })
}

// instance is a client's view of a machine.
type instance struct {
	client  *Client
	machine *machine
	seen    backend.State
}

func (i *instance) exists() bool { return i.client.machine(i.machine.record.ref.ID) == i.machine }

// call is one that needs the instance to be there.
func (i *instance) call(ctx context.Context, method string, effect func(*machine) error) error {
	return i.client.call(ctx, "Instance."+method, func() error {
		if !i.exists() {
			return backend.ErrNotFound
		}
		return effect(i.machine)
	})
}

func (i *instance) State() backend.State { return i.seen }

func (i *instance) Environment(ctx context.Context) ([]string, error) {
	return ask(ctx, i.client, "Instance.Environment", func() ([]string, error) { return slices.Clone(i.machine.env), nil })
}

func (i *instance) Events(ctx context.Context, since time.Time) ([]wire.Event, error) {
	return ask(ctx, i.client, "Instance.Events", func() ([]wire.Event, error) {
		if !i.exists() {
			return nil, backend.ErrNotFound
		}
		i.machine.beat()
		return slices.DeleteFunc(slices.Clone(i.machine.events), func(e wire.Event) bool { return e.Time.Before(since) }), nil
	})
}

func (i *instance) Sessions(ctx context.Context, _ []string, _ int) ([]backend.Session, error) {
	return ask(ctx, i.client, "Instance.Sessions", func() (sessions []backend.Session, _ error) {
		for _, p := range i.machine.processes {
			if i.seen.Running && p.isWork() {
				sessions = append(sessions, backend.Session{ID: p.id, Terminal: p.role == wire.RoleTerminal, Detached: p.role == wire.RoleDetached})
			}
		}
		return sessions, nil
	})
}

func (i *instance) Start(ctx context.Context, _ *record.Sandbox) error {
	return i.call(ctx, "Start", (*machine).start)
}

func (i *instance) Stop(ctx context.Context, _ time.Duration) error {
	return i.client.call(ctx, "Instance.Stop", func() error { i.machine.stop(wire.StopRequested); return nil })
}

// Resume has nothing to do, since a freeze here is never a pause.
func (i *instance) Resume(ctx context.Context) error {
	return i.call(ctx, "Resume", func(*machine) error { return nil })
}

func (i *instance) Resize(ctx context.Context, _ spec.Sandbox) error {
	return i.call(ctx, "Resize", func(*machine) error { return nil })
}

func (i *instance) Remove(ctx context.Context) error {
	return i.client.call(ctx, "Instance.Remove", func() error {
		if !i.exists() {
			return nil
		} else if state := i.machine.state; state.Running || !state.StartedAt.Equal(i.seen.StartedAt) {
			return backend.ErrRanAgain
		}
		delete(i.client.engine.machines, i.machine.record.ref.ID)
		return nil
	})
}

// Freeze needs no due time, since the stop at the lease's end is itself what thaws.
func (i *instance) Freeze(ctx context.Context, held backend.Lock, _ time.Time, read func(context.Context) error) error {
	reading, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	m, f := i.machine, &freeze{client: i.client, cancel: cancel}
	// Whichever call fails, the freeze ends with its connection.
	defer i.client.engine.update(func() { f.ended = true })
	err := i.client.call(ctx, "Instance.Freeze", func() error {
		if !i.seen.Running {
			return nil
		} else if err := i.client.await(ctx, func() bool { return m.freeze == nil }); err != nil {
			return err
		} else if !m.state.Running {
			return backend.ErrThawed
		}
		m.freeze = f
		return nil
	})
	if err != nil {
		return err
	}
	err = read(reading)
	thawErr := i.client.call(ctx, "Instance.Thaw", func() error {
		if f.ended = true; i.seen.Running && m.freeze != f || !m.state.StartedAt.Equal(i.seen.StartedAt) {
			return backend.ErrThawed
		}
		return nil
	})
	return cmp.Or(held.Check(ctx), thawErr, err)
}

func (i *instance) Fingerprint(ctx context.Context, path string) string {
	sum, _ := ask(ctx, i.client, "Instance.Fingerprint", func() (string, error) {
		if !i.machine.state.Running {
			return "", backend.ErrNotRunning
		}
		return i.machine.root.fingerprint(path), nil
	})
	return sum
}

// Browse leaves the caller to read the disk.
func (i *instance) Browse(context.Context) backend.Browser { return nil }

// Survey never lists anything, which leaves the caller to freeze and copy.
func (i *instance) Survey(ctx context.Context, _ string, _ func(wire.Listed) bool) backend.Survey {
	_ = i.call(ctx, "Survey", func(*machine) error { return nil })
	return nil
}

// Supports implements backend.Runtime.
func (c *Client) Supports(context.Context, spec.Sandbox) error { return nil }

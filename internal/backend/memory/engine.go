// Package memory is a back end for tests, which keeps everything in memory and can fail at any call.
//
// It goes by package time alone and runs nothing in the background but timers, so in a testing/synctest bubble a
// test moves its clock by sleeping. Commands run as far as they can before the call that started them returns.
package memory

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/backend"
)

// Image is the one image that a new engine has. Any other is fetched when that is allowed.
const Image = "busybox"

// Engine is the world that its clients share. Its methods are what happens there from outside, and pass no hook.
// They name an instance by its sandbox's ID.
type Engine struct {
	mu      sync.Mutex
	changed *sync.Cond
	alarm   *time.Timer
	closed  bool
	clock   time.Time
	serial  int

	storage  string
	images   map[string]string // IDs, by name and by ID
	records  map[string]*stored
	machines map[string]*machine // by sandbox ID
	parts    map[string]*part    // by name, or by path for a directory of the host
	networks map[string]string   // owners, by name
	gateways map[string]*gateway // by sandbox ID
}

// New gives an empty engine. The caller closes it.
func New() *Engine {
	e := &Engine{
		storage: "memory", images: map[string]string{},
		records: map[string]*stored{}, machines: map[string]*machine{}, parts: map[string]*part{},
		networks: map[string]string{}, gateways: map[string]*gateway{},
	}
	e.changed = sync.NewCond(&e.mu)
	e.alarm = time.AfterFunc(time.Hour, func() { e.update(func() {}) })
	e.alarm.Stop()
	e.fetch(Image)
	return e
}

// Close stops the clock, and fails every call that waits or comes later.
func (e *Engine) Close() { e.update(func() { e.closed = true }) }

// update is the only way to the engine's state.
func (e *Engine) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.settle()
	change()
	e.settle()
}

// settle lets every supervisor and command do what is due, and sets the alarm for what is due next.
func (e *Engine) settle() {
	var due []time.Time
	for _, m := range e.sortedMachines() {
		due = append(due, m.supervise()...)
	}
	e.alarm.Stop()
	if due = slices.DeleteFunc(due, time.Time.IsZero); len(due) > 0 && !e.closed {
		e.alarm.Reset(time.Until(slices.MinFunc(due, time.Time.Compare)))
	}
	e.changed.Broadcast()
}

// await is for use inside update. It lets others in until the condition holds or ctx ends.
func (e *Engine) await(ctx context.Context, holds func() bool) error {
	defer context.AfterFunc(ctx, func() { e.update(func() {}) })()
	for e.settle(); !holds(); e.changed.Wait() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// now never gives the same time twice, although time stands still in a bubble.
func (e *Engine) now() time.Time {
	e.clock = e.clock.Add(time.Nanosecond)
	if now := time.Now().UTC(); now.After(e.clock) {
		e.clock = now
	}
	return e.clock
}

func (e *Engine) newName(prefix string) string {
	e.serial++
	return fmt.Sprintf("%s-%d", prefix, e.serial)
}

func (e *Engine) sortedMachines() []*machine { return sortedValues(e.machines) }

// sortedValues keeps a seeded test the same from run to run.
func sortedValues[T any](m map[string]T) (values []T) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

func (e *Engine) withMachine(id string, change func(*machine) error) (err error) {
	e.update(func() {
		if m := e.machines[id]; m != nil {
			err = change(m)
		} else {
			err = fmt.Errorf("the instance of %s: %w", id, backend.ErrNotFound)
		}
	})
	return err
}

// Start starts an instance, as a bare `docker start` does.
func (e *Engine) Start(id string) error { return e.withMachine(id, (*machine).start) }

// Crash ends an instance's run with no word from its supervisor.
func (e *Engine) Crash(id string) error {
	return e.withMachine(id, func(m *machine) error { m.crash(); return nil })
}

// Remove deletes an instance, running or not.
func (e *Engine) Remove(id string) error {
	return e.withMachine(id, func(m *machine) error { m.crash(); delete(e.machines, id); return nil })
}

// State gives an instance's state, even if it is hidden. It is zero if there is none.
func (e *Engine) State(id string) (state backend.State) {
	_ = e.withMachine(id, func(m *machine) error { state = m.state; return nil })
	return state
}

// SetStorage restarts the engine with another storage, which ends every run.
// Instances and snapshots are hidden unless they were made in this one. The first is "memory".
func (e *Engine) SetStorage(storage string) {
	e.update(func() {
		e.storage = storage
		for _, m := range e.machines {
			if m.state.Running {
				m.crash()
				m.state.EndUnknown = true
			}
		}
	})
}

// RemoveHostDir removes a directory of the host, which makes the disks that mount it unreadable.
func (e *Engine) RemoveHostDir(dir string) { e.update(func() { delete(e.parts, dir) }) }

// RemoveSnapshot removes a snapshot, as `docker image prune -a` does. The instances that were made from it stay.
func (e *Engine) RemoveSnapshot(name string) { e.update(func() { delete(e.parts, name) }) }

// Objects names all that clients have made and not removed: records and instances by their IDs, and parts.
func (e *Engine) Objects() (records, instances, parts []string) {
	e.update(func() {
		records, instances = slices.Sorted(maps.Keys(e.records)), slices.Sorted(maps.Keys(e.machines))
		parts = slices.DeleteFunc(slices.Sorted(maps.Keys(e.parts)), func(name string) bool { return e.parts[name].owner == "" })
	})
	return records, instances, parts
}

// FileOwner gives the UID:GID of a path in a place, and does not follow a last link.
func (e *Engine) FileOwner(place, name string) (owner string, err error) {
	err = e.withFiles(place, func(root *node) error {
		n, err := root.find(name, false)
		if err == nil {
			owner = fmt.Sprintf("%d:%d", n.uid, n.gid)
		}
		return err
	})
	return owner, err
}

// withFiles finds the files of a place: a sandbox's ID, hidden or not, or a volume, snapshot or mounted host directory.
func (e *Engine) withFiles(place string, use func(root *node) error) (err error) {
	e.update(func() {
		if m := e.machines[place]; m != nil {
			err = use(m.root)
		} else if p := e.parts[place]; p != nil {
			err = use(p.root)
		} else {
			err = fmt.Errorf("%s: %w", place, backend.ErrNotFound)
		}
	})
	return err
}

// ReadFile reads a file in a place: a sandbox's ID, or the name of a volume, snapshot or mounted host directory.
func (e *Engine) ReadFile(place, name string) (content string, err error) {
	err = e.withFiles(place, func(root *node) error { content, err = root.readFile(name); return err })
	return content, err
}

// WriteFile writes a file in a place, and makes its parents. It pays no heed to a freeze.
func (e *Engine) WriteFile(place, name, content string) error {
	return e.withFiles(place, func(root *node) error {
		if _, err := root.mkdirAll(path.Dir(name), e.now()); err != nil {
			return err
		}
		return root.writeFile(name, content, false, e.now())
	})
}

// RemoveAll removes a path in a place.
func (e *Engine) RemoveAll(place, name string) error {
	return e.withFiles(place, func(root *node) error { return root.removeAll(name) })
}

// Files gives the contents of the regular files under a path in a place, by their absolute paths.
func (e *Engine) Files(place, dir string) (map[string]string, error) {
	files := map[string]string{}
	return files, e.withFiles(place, func(root *node) error {
		top, err := root.find(dir, true)
		if err != nil {
			return err
		}
		for _, entry := range top.list(dir) {
			if entry.mode&fs.ModeType == 0 {
				files[entry.name] = entry.data
			}
		}
		return nil
	})
}

package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/supervisor/wire"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
)

// firstHeartbeat is the least CPU weight that engines accept.
const firstHeartbeat = 2

// Holder is a container that is never started. It gives access to a volume's
// files, and its name, which only one container can have, makes it a mutex.
type Holder struct {
	// ID is the container to read and write through. Once another run has taken
	// the name, calls on it fail, so a stalled run can do no harm.
	ID string

	engine  *Engine
	endTurn func()
	// beating ends once this run has let go, after which the holder's removal is no loss.
	beating     context.Context
	stopBeating context.CancelFunc
	held        context.Context
	lose        context.CancelCauseFunc
}

// HolderSpec says what to hold.
type HolderSpec struct {
	Name   string
	Volume Volume
	Target string
	// ShowsImage says that the files of the volume's image will be read through the holder.
	ShowsImage bool
	// User is whom Podman gives as the owner of each file that is read. The default is root.
	User string
	// BeforeTakeover undoes what a dead run may have left half done.
	BeforeTakeover func(context.Context) error
}

// Hold waits for the name to be free or abandoned. A volume that has vanished is ErrNotFound.
func (e *Engine) Hold(ctx context.Context, spec HolderSpec) (*Holder, error) {
	endTurn, err := e.takeTurn(ctx, spec.Name)
	if err != nil {
		return nil, err
	}
	id, err := e.acquire(ctx, spec)
	if err != nil {
		endTurn()
		return nil, err
	}
	h := &Holder{ID: id, engine: e, endTurn: sync.OnceFunc(endTurn)}
	h.beating, h.stopBeating = context.WithCancel(context.WithoutCancel(ctx))
	h.held, h.lose = context.WithCancelCause(ctx)
	var beats int
	go wire.Heartbeat(h.beating, func() error {
		beats++
		if err := h.LostIfGone(e.beat(h.beating, id, beats%10000)); errors.Is(err, problem.ErrLockLost) {
			return err
		}
		return nil
	})

	volume, err := e.Volume(ctx, spec.Volume.Name, spec.Volume.Stamp.Role)
	if err == nil && volume.Stamp.Birth == spec.Volume.Stamp.Birth {
		return h, nil
	}
	h.Release(ctx)
	if errors.Is(err, backend.ErrNotFound) {
		// The mount has just made an empty volume in the vanished one's place.
		_ = e.RemoveVolume(ctx, spec.Volume.Name)
	}
	return nil, cmp.Or(err, backend.ErrNotFound)
}

// beat uses the settings of a container that never runs as counters. A rootless engine may drop the CPU
// weight, and every engine keeps the restart policy. The first release watches only the weight.
func (e *Engine) beat(ctx context.Context, id string, count int) error {
	return vanished(e.call(ctx, func(ctx context.Context, c *client.Client) error {
		_, err := c.ContainerUpdate(ctx, id, container.UpdateConfig{
			Resources:     container.Resources{CPUShares: int64(firstHeartbeat + count)},
			RestartPolicy: container.RestartPolicy{Name: container.RestartPolicyOnFailure, MaximumRetryCount: count},
		})
		return err
	}))
}

// WhileHeld gives Hold's context, which also ends with ErrLockLost once another run is found to have taken the name.
func (h *Holder) WhileHeld() context.Context { return h.held }

// LostIfGone explains the error of a call on the holder.
func (h *Holder) LostIfGone(err error) error {
	if !errors.Is(err, backend.ErrNotFound) {
		return err
	}
	if h.beating.Err() == nil {
		h.lose(problem.ErrLockLost)
	}
	return problem.ErrLockLost
}

// takeTurn queues this process's goroutines, so that only one of them polls the engine.
func (e *Engine) takeTurn(ctx context.Context, name string) (end func(), err error) {
	e.mu.Lock()
	turn := e.turns[name]
	if turn == nil {
		turn = make(chan struct{}, 1)
		e.turns[name] = turn
	}
	e.mu.Unlock()
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (e *Engine) acquire(ctx context.Context, spec HolderSpec) (id string, err error) {
	err = poll.Until(ctx, 5*time.Millisecond, poll.Forever, func() (_ bool, err error) {
		if id, err = e.createHolder(ctx, spec); !errors.Is(err, backend.ErrInUse) {
			return true, err
		}
		for gone := false; !gone; {
			if gone, err = e.ClearHolder(ctx, spec.Name, spec.BeforeTakeover); err != nil {
				return false, fmt.Errorf("waiting for another run to finish with %s: %w", spec.Volume.Name, err)
			}
		}
		return false, nil
	})
	return id, err
}

// ClearHolder watches a holder until it goes, shows a heartbeat, or proves
// abandoned. Then it is removed, after a call to beforeTakeover if there is one.
func (e *Engine) ClearHolder(ctx context.Context, ref string, beforeTakeover func(context.Context) error) (gone bool, err error) {
	abandoned, gone, err := e.watchHolder(ctx, ref)
	if abandoned == nil {
		return gone, err
	}
	if beforeTakeover != nil {
		if err := beforeTakeover(ctx); err != nil {
			return false, err
		}
	}
	err = e.RemoveContainer(ctx, abandoned.ID)
	return err == nil, err
}

// HolderAbandoned is ClearHolder without the removal.
func (e *Engine) HolderAbandoned(ctx context.Context, ref string) (bool, error) {
	abandoned, _, err := e.watchHolder(ctx, ref)
	return abandoned != nil, err
}

func (e *Engine) watchHolder(ctx context.Context, ref string) (abandoned *Container, gone bool, err error) {
	var first *Container
	var since time.Time
	err = poll.Until(ctx, 40*time.Millisecond, poll.Forever, func() (bool, error) {
		// Judged by when the question was put, so that a slow answer is not held against the holder.
		asked := time.Now()
		c, err := e.Container(ctx, ref)
		switch {
		case err != nil:
			return false, err
		case c.Stamp.Role != RoleHolder:
			return false, fmt.Errorf("the container %s is not the provider's, and has a name that the provider needs. Rename it", c.Name)
		case first == nil:
			first, since = c, time.Now()
		case c.ID != first.ID || c.heartbeat != first.heartbeat:
			return true, nil
		}
		if processIsDead(c.Stamp.Note) || asked.Sub(since) > wire.ClientPatience {
			abandoned = c
		}
		return abandoned != nil, nil
	})
	return abandoned, errors.Is(err, backend.ErrNotFound), absent(err)
}

func (e *Engine) createHolder(ctx context.Context, spec HolderSpec) (string, error) {
	create := func(image string) (string, error) {
		stamp := Stamp{Role: RoleHolder, ID: spec.Volume.Stamp.ID, Note: processSpace() + strconv.Itoa(os.Getpid())}
		return e.create(ctx, spec.Name,
			&container.Config{Image: image, Entrypoint: []string{"/never-started"}, User: cmp.Or(spec.User, "0"), WorkingDir: "/", NetworkDisabled: true, Labels: e.labels(stamp, nil)},
			&container.HostConfig{NetworkMode: NoNetwork, Mounts: e.mounts([]Mount{{Volume: spec.Volume.Name, Target: spec.Target}})}, nil)
	}
	if image := spec.Volume.Stamp.Image; image != "" && (spec.ShowsImage || e.suitsHolders(ctx, image)) {
		if id, err := create(image); !errors.Is(err, backend.ErrNotFound) {
			return id, err
		}
	}
	return e.fromEmptyImage(ctx, create)
}

func (e *Engine) fromEmptyImage(ctx context.Context, create func(image string) (string, error)) (string, error) {
	empty := fmt.Sprintf("terraform-provider-sandbox/empty:%.6x", sha256.Sum256([]byte(e.owner)))
	if id, err := create(empty); !errors.Is(err, backend.ErrNotFound) {
		return id, err
	}
	const emptyTar = 1024
	if err := e.Import(ctx, empty, Stamp{Role: RoleHolder}, bytes.NewReader(make([]byte, emptyTar))); err != nil {
		return "", err
	}
	id, err := create(empty)
	if errors.Is(err, backend.ErrNotFound) {
		// A gc took the image. To callers, ErrNotFound would mean that the volume is gone.
		err = kindError{backend.ErrInUse, err.Error()}
	}
	return id, err
}

// suitsHolders is false of an image whose volumes the engine would fill for each holder, or whose deletion one would hold up.
func (e *Engine) suitsHolders(ctx context.Context, ref string) bool {
	image, err := e.Image(ctx, ref)
	return err == nil && len(image.Volumes) == 0 && image.Stamp.Role != RoleSnapshot
}

// Check confirms that the holder is still this run's, before a step that does not go through it.
func (h *Holder) Check(ctx context.Context) error {
	_, err := h.engine.Container(ctx, h.ID)
	return h.LostIfGone(err)
}

// Release frees the name. If that fails, the next run finds the holder abandoned.
func (h *Holder) Release(ctx context.Context) {
	defer h.Abandon()
	if h.beating.Err() != nil {
		return
	}
	h.stopBeating()
	ctx, cancel := poll.Cleanup(ctx)
	defer cancel()
	_ = h.engine.RemoveContainer(ctx, h.ID)
}

// Abandon leaves the holder for the next run to take over, with the repairs that this entails.
func (h *Holder) Abandon() {
	h.stopBeating()
	h.endTurn()
}

// processSpace names the set of processes in which this one's ID means
// something, or is empty where that is unknown.
var processSpace = sync.OnceValue(func() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	if err != nil || namespace == "" {
		return ""
	}
	return fmt.Sprintf("%.8x-", sha256.Sum256(fmt.Appendf(boot, "%s %d", namespace, os.Getuid())))
})

// processIsDead spares the wait for a heartbeat when the holder's process was on this machine.
func processIsDead(note string) bool {
	pid, ok := strings.CutPrefix(note, processSpace())
	if !ok || processSpace() == "" {
		return false
	}
	_, err := os.Stat("/proc/" + pid)
	return errors.Is(err, os.ErrNotExist)
}

// IsHeld reports whether any run has the name now. It does not wait.
func (e *Engine) IsHeld(ctx context.Context, name string) (bool, error) {
	_, err := e.Container(ctx, name)
	return err == nil, absent(err)
}

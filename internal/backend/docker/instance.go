package docker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/client"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

// instance is a backend.Instance.
type instance struct {
	client.Client
	engine    *engine.Engine
	record    *recordVolume
	container *engine.Container
	// pausing is set while this process has the engine freeze it.
	pausing atomic.Bool
}

// Inspect implements backend.Runtime.
func (b *Backend) Inspect(ctx context.Context, of backend.Record) (backend.Instance, error) {
	r := of.(*recordVolume)
	return r.instanceOf(r.findContainer(ctx))
}

// Glance implements backend.Runtime.
func (b *Backend) Glance(ctx context.Context, of backend.Record) (backend.Instance, error) {
	r := of.(*recordVolume)
	return r.instanceOf(unlessSlow(ctx, r.findContainer, func(ctx context.Context) (*engine.Container, error) {
		return b.engine.ListedContainer(ctx, r.id())
	}))
}

func (r *recordVolume) instanceOf(c *engine.Container, err error) (backend.Instance, error) {
	if err != nil {
		return nil, err
	} else if c == nil {
		r.seen.Store(&backend.State{})
		return nil, nil
	}
	r.seen.Store(&c.State)
	return &instance{Client: client.New(spawner{r.engine, c.ID}), engine: r.engine, record: r, container: c}, nil
}

func (i *instance) State() backend.State { return i.container.State }

func (i *instance) Environment(context.Context) ([]string, error) { return i.container.Env, nil }

func (i *instance) Start(ctx context.Context, doc *record.Sandbox) error {
	if err := i.record.install(ctx, supervisorProgram, i.container.ID, i.container.Volumes[wire.BinDir], doc.Base.ID); err != nil {
		return err
	}
	err := i.engine.Start(ctx, i.container.ID, doc.Spec.Aliases...)
	if err == nil {
		return i.checkSnap(ctx, doc)
	} else if problem.Interrupted(ctx, err) {
		return err
	}
	if missing, is := errors.AsType[engine.MissingNetworkError](err); is {
		return problem.New("Network not found", "Sandbox %s cannot start, because %v. To make it again:\n  %s",
			doc.Label(), missing, text.Shell("docker", "network", "create", missing.Name)).At("network")
	}
	return problem.New("Sandbox did not start", "Starting sandbox %s failed: %w\n\n"+
		"Correct the setting that it names, such as a port in use or a user that the image lacks.", doc.Label(), err)
}

// checkSnap waits for a supervisor's first word on an engine that is a snap. There AppArmor may
// refuse to run any program under no_new_privileges, after the engine has reported a start.
func (i *instance) checkSnap(ctx context.Context, doc *record.Sandbox) error {
	if info, err := i.engine.Info(ctx); err != nil || !info.Snap || !doc.Spec.NoNewPrivileges {
		return err
	}
	return engine.WaitAWhile(ctx, 25*time.Millisecond, 3*time.Second, func() (bool, error) {
		c, err := i.engine.Container(ctx, i.container.ID)
		if err != nil {
			return false, err
		}
		events, err := i.readEvents(ctx, c.StartedAt.Add(-budget.StartSlack))
		if err != nil || len(events) > 0 || c.Running {
			return len(events) > 0, err
		}
		return false, problem.New("Sandbox did not start",
			"Sandbox %s ended as it started, with code %d. This engine is a snap, whose AppArmor profile keeps "+
				"containers from running with no_new_privileges.\n\n"+
				"Set no_new_privileges = false, or install Docker from its own packages.",
			doc.Label(), c.ExitCode).At("no_new_privileges")
	})
}

func (i *instance) Stop(ctx context.Context, patience time.Duration) error {
	if i.container.Paused {
		if err := i.Resume(ctx); err != nil {
			return err
		}
	}
	return i.engine.Stop(ctx, i.container.ID, patience)
}

func (i *instance) Resume(ctx context.Context) error { return i.engine.Unpause(ctx, i.container.ID) }

func (i *instance) Resize(ctx context.Context, config spec.Sandbox) error {
	return i.engine.SetLimits(ctx, i.container.ID, limitsOf(config))
}

// Remove never forces, so the engine itself refuses a sandbox that starts after the last look.
func (i *instance) Remove(ctx context.Context) error {
	if err := i.checkNotRunSince(ctx); err != nil {
		return err
	}
	err := i.engine.RemoveContainer(ctx, i.container.ID)
	if err != nil && !problem.Interrupted(ctx, err) && errors.Is(i.checkNotRunSince(ctx), backend.ErrRanAgain) {
		return backend.ErrRanAgain
	}
	return err
}

func (i *instance) checkNotRunSince(ctx context.Context) error {
	now, err := i.engine.Container(ctx, i.container.ID)
	switch {
	case errors.Is(err, backend.ErrNotFound):
		return nil
	case err == nil && (i.container.Running || now.Running || !now.StartedAt.Equal(i.container.StartedAt)):
		return backend.ErrRanAgain
	}
	return err
}

// runHasEnded reports whether the run that was inspected is over.
func (i *instance) runHasEnded(ctx context.Context) (bool, error) {
	now, err := i.engine.Container(ctx, i.container.ID)
	if errors.Is(err, backend.ErrNotFound) {
		return true, nil
	}
	return err == nil && (!now.Running || !now.StartedAt.Equal(i.container.StartedAt)), err
}

package memory

import (
	"context"
	"fmt"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// ErrCrashed is what every call of a crashed client gives.
var ErrCrashed = fmt.Errorf("%w: the client has crashed", problem.ErrUnreachable)

// Call is one side of a call on the back end.
type Call struct {
	// Name is a method of Backend, such as "Inspect", or an interface and its method, such as "Lock.Put".
	// A read of an archive is "Stream.Read", and the end of a freeze is "Instance.Thaw".
	Name string
	// After says that the call has had its effect.
	After bool
}

// Hook is called before and after every call, from the caller's goroutine. Its error is the call's.
// While it blocks, its client is stalled. It may use the engine and other clients.
type Hook func(ctx context.Context, call Call) error

// Client is one process's connection to an engine.
type Client struct {
	engine *Engine
	owner  string

	// The engine's mutex guards the rest.
	hook    Hook
	storage string // as first seen
	crashed bool
	// silences counts the stalls that have outlasted wire.ClientPatience and still go on.
	silences int
}

var _ backend.Backend = (*Client)(nil)

// Client gives a new client.
func (e *Engine) Client(owner string) *Client { return &Client{engine: e, owner: owner} }

// SetHook replaces the hook. It may be nil.
func (c *Client) SetHook(hook Hook) { c.engine.update(func() { c.hook = hook }) }

// Crash is the death of the client's process. Its calls fail, its freezes, holds and
// attached commands end, and its locks are there for the taking.
func (c *Client) Crash() { c.engine.update(func() { c.crashed = true }) }

// Stall stops the client's heartbeats until wake. After wire.ClientPatience its freezes end, and its locks can be taken.
func (c *Client) Stall() (wake func()) {
	timer := time.AfterFunc(wire.ClientPatience, func() { c.engine.update(func() { c.silences++ }) })
	return sync.OnceFunc(func() {
		if !timer.Stop() {
			c.engine.update(func() { c.silences-- })
		}
	})
}

func (c *Client) isDead() bool   { return c.crashed || c.engine.closed }
func (c *Client) isSilent() bool { return c.isDead() || c.silences > 0 }

// call is the way of every call to the engine, and so the one place where faults come in.
func (c *Client) call(ctx context.Context, name string, effect func() error) (err error) {
	if err := c.runHook(ctx, Call{Name: name}); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c.engine.update(func() {
		if !c.isDead() {
			err = effect()
		}
	})
	if fault := c.runHook(ctx, Call{Name: name, After: true}); fault != nil {
		return fault
	}
	return err
}

// ask is call for one with an answer, which is lost if the call fails.
func ask[T any](ctx context.Context, c *Client, name string, effect func() (T, error)) (T, error) {
	var answer, none T
	if err := c.call(ctx, name, func() (err error) { answer, err = effect(); return err }); err != nil {
		return none, err
	}
	return answer, nil
}

func (c *Client) runHook(ctx context.Context, call Call) (err error) {
	var hook Hook
	var dead bool
	if c.engine.update(func() { hook, dead = c.hook, c.isDead() }); hook != nil && !dead {
		defer c.Stall()()
		err = hook(ctx, call)
		c.engine.update(func() { dead = c.isDead() })
	}
	if dead {
		return ErrCrashed
	}
	return err
}

// await is for use inside call.
func (c *Client) await(ctx context.Context, holds func() bool) error {
	err := c.engine.await(ctx, func() bool { return c.isDead() || holds() })
	if c.isDead() {
		return ErrCrashed
	}
	return err
}

// Info implements backend.Backend.
func (c *Client) Info(ctx context.Context) (backend.Info, error) {
	return ask(ctx, c, "Info", func() (backend.Info, error) {
		if c.storage == "" {
			c.storage = c.engine.storage
		}
		return backend.Info{ID: "memory", Storage: c.storage, OneHost: true, Now: func() (now time.Time) {
			c.engine.update(func() { now = c.engine.now() })
			return now
		}}, nil
	})
}

// Host implements backend.Backend.
func (c *Client) Host() string { return "memory://" }

// Close is the end of the client's process, as Crash is.
func (c *Client) Close() { c.Crash() }

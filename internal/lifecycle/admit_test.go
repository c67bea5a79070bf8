package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/memory"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/idle"
)

func TestARefusedCommandIsNotBlamedOnASandboxThatThenStopsForBeingIdle(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(disposable).ok()
		refused := false
		l.intercepted(func(_ context.Context, _ *memory.Client, call memory.Call) error {
			if call.Name == "Instance.Exec" {
				refused = true
				return errors.New("no such user")
			} else if refused && call.Name == "Disk.Stat" {
				// The search for damage is slow.
				time.Sleep(time.Minute)
			}
			return nil
		}).exec("true").fails("Command did not start", "no such user").lacks("stops as soon as it starts")
	})
}

func TestACommandThatComesJustAfterAnIdleStopIsTriedAgain(t *testing.T) {
	for name, engine := range map[string]struct {
		misses int
		lag    time.Duration
	}{
		"many times over":                     {misses: 5},
		"when the engine is late to the news": {misses: 1, lag: 8 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				l.create(disposable).ok()
				l.failing("Instance.Exec", func() error {
					if engine.misses--; engine.misses < 0 {
						return nil
					}
					time.Sleep(idle.Linger + time.Second)
					return errors.New("cannot exec in a stopped container")
				}).wrapped(func(b backend.Backend) backend.Backend { return lateClient{b, engine.lag} }).exec("true").ok()
				expect(l, "commands started", l.journalled(record.ExecStarted), 1)
			})
		})
	}
}

func TestOnlyTenSandboxesOfAHostWakeAtATime(t *testing.T) {
	inLab(t, func(l *lab) {
		var ids []string
		for i := range 25 {
			l.create(disposable, func(s *spec.Sandbox) { s.Name = fmt.Sprint("lab-", i) }).ok()
			ids = append(ids, l.id)
		}
		time.Sleep(time.Hour)
		var starts atomic.Int32
		var atFirst int32
		l.failing("Instance.Start", func() error {
			starts.Add(1)
			time.Sleep(time.Second)
			return nil
		}).asCLI(func(ctx context.Context, m *lifecycle.Manager) error {
			var all errgroup.Group
			for _, id := range ids {
				all.Go(func() error {
					_, err := m.Start(ctx, id)
					return err
				})
			}
			time.Sleep(time.Second / 2)
			atFirst = starts.Load()
			return all.Wait()
		}).ok()
		expect(l, "starts under way at first", atFirst, 10)
		expect(l, "starts in all", starts.Load(), 25)
	})
}

// lateClient sees a busy engine, which calls an instance running for some time after it has ended.
type lateClient struct {
	backend.Backend
	lag time.Duration
}

func (c lateClient) Inspect(ctx context.Context, r backend.Record) (backend.Instance, error) {
	instance, err := c.Backend.Inspect(ctx, r)
	if instance != nil && time.Since(instance.State().FinishedAt) < c.lag && !instance.State().Running {
		return stillRunning{instance}, err
	}
	return instance, err
}

type stillRunning struct{ backend.Instance }

func (i stillRunning) State() backend.State {
	state := i.Instance.State()
	state.Running, state.FinishedAt = true, time.Time{}
	return state
}

package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/memory"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// hooked gives a lab whose runs pass every call through a hook, and hear of a lost lock only by asking.
func (l *lab) hooked(hook memory.Hook) *lab {
	return l.intercepted(func(ctx context.Context, _ *memory.Client, call memory.Call) error { return hook(ctx, call) }).
		wrapped(func(b backend.Backend) backend.Backend { return unwarnedClient{b} })
}

// unwarnedClient is a client that wakes before its heartbeat does, so that the loss of a lock has ended no context yet.
type unwarnedClient struct{ backend.Backend }

func (c unwarnedClient) FindRecord(ctx context.Context, kind backend.Kind, id string) (backend.Record, error) {
	r, err := c.Backend.FindRecord(ctx, kind, id)
	return unwarnedRecord{r}, err
}

func (c unwarnedClient) Inspect(ctx context.Context, r backend.Record) (backend.Instance, error) {
	if wrapped, ok := r.(unwarnedRecord); ok {
		r = wrapped.Record
	}
	return c.Backend.Inspect(ctx, r)
}

type unwarnedRecord struct{ backend.Record }

func (r unwarnedRecord) Lock(ctx context.Context) (backend.Lock, context.Context, error) {
	lock, _, err := r.Record.Lock(ctx)
	return lock, ctx, err
}

// after gives a lab whose next run is held up, once it has made a call, for as long as meanwhile takes.
func (l *lab) after(name string, meanwhile func()) *lab {
	reached := false
	l.Cleanup(func() { expect(l, "the run made the call "+name, reached, true) })
	return l.hooked(func(_ context.Context, call memory.Call) error {
		if call == (memory.Call{Name: name, After: true}) && !reached {
			reached = true
			meanwhile()
		}
		return nil
	})
}

func (l *lab) glance() (s *sandbox.Sandbox) {
	l.Helper()
	l.asCLI(func(ctx context.Context, m *lifecycle.Manager) (err error) {
		s, err = m.Glance(ctx, l.id)
		return err
	}).ok()
	return s
}

func TestReaderDoesNotWaitForTheLock(t *testing.T) {
	inLab(t, func(l *lab) {
		l.withResults(keptAlive)
		l.after("Lock.Get", func() {
			began := time.Now()
			expect(l, "the status observed", l.observe().Status(), sandbox.KeepAlive)
			expect(l, "the status at a glance", l.glance().Status(), sandbox.KeepAlive)
			expect(l, "busy", l.glance().State.Busy, false)
			l.blockedBy()
			expect(l, "the wait", time.Since(began), 0)
		}).cli("stop").ok()
	})
}

func TestOutlookThatIsHeldUpByAnotherRunIsBusy(t *testing.T) {
	inLab(t, func(l *lab) {
		l.withResults()
		const copying = 3 * time.Second
		slow := l.hooked(func(ctx context.Context, call memory.Call) error {
			if call == (memory.Call{Name: "Disk.Open"}) {
				select {
				case <-time.After(copying):
				case <-ctx.Done():
				}
			}
			return nil
		})
		l.write("results/report", "second\n")
		l.after("Lock.Get", func() {
			began := time.Now()
			slow.blockedBy("busy")
			expect(l, "it gave up early", time.Since(began) < copying, true)
		}).cli("stop").ok()
		// With the lock free, being slow is no reason to give up.
		slow.blockedBy("stale")
	})
}

func TestSandboxThatIsBeingRemovedIsBusyAndNeverLost(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(disposable).ok()
		observed := make(chan answer, 1)
		l.after("Instance.Remove", func() {
			began := time.Now()
			expect(l, "the status at a glance", l.glance().Status(), sandbox.Reclaimed)
			l.blockedBy("busy")
			expect(l, "the wait", time.Since(began), 0)
			go func() {
				observed <- l.asCLI(func(ctx context.Context, m *lifecycle.Manager) error {
					_, err := m.Observe(ctx, l.id)
					return err
				})
			}()
			synctest.Wait()
		}).cli("rm").ok()
		(<-observed).fails("Sandbox not found")
	})
}

func TestStalledRunThatLostItsLockNeitherStopsStartsNorRemoves(t *testing.T) {
	for _, c := range []struct {
		subcommand, stallsAfter string
		mode                    wire.Mode
	}{
		{"stop", "Lock.Get", wire.ModeKeepAlive},
		{"start", "Lock.Put", wire.ModeStopped},
		{"rm", "Lock.Get", wire.ModeStopped},
	} {
		t.Run(c.subcommand, func(t *testing.T) {
			inLab(t, func(l *lab) {
				l.create(disposable, func(s *spec.Sandbox) { s.Mode = c.mode }).ok()
				l.write("notes", "work")
				before := l.engine.State(l.id)
				// The other run waits until the stalled one is taken for dead.
				woken := l.after(c.stallsAfter, func() { l.setBudget("1h").ok() }).cli(c.subcommand)
				expect(l, "the instance", l.engine.State(l.id), before)
				woken.fails(problem.ErrLockLost.Error())
				expect(l, "the work", l.read("notes"), "work")
				expect(l, "the other run's budget", l.observe().Timebox.Budget, "1h")
			})
		})
	}
}

// creations are the two ways in which a sandbox is made.
var creations = map[string]setting{
	"nothing to prepare": func(*spec.Sandbox) {},
	"with a setup":       func(s *spec.Sandbox) { s.Setup = []string{"echo done > setup"} },
}

func TestDryRunOfGCTakesNoCreationThatIsGoingOnForDebris(t *testing.T) {
	for name, creation := range creations {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				for _, call := range []string{"CreateRecord", "Lock.Get", "Create", "Lock.Put"} {
					var collected []string
					var gc sync.WaitGroup
					l.after(call, func() {
						gc.Go(func() { collected = l.gc(true) })
						time.Sleep(time.Second)
					}).create(disposable, creation).ok()
					gc.Wait()
					expect(l, "what gc would remove after "+call, collected, nil)
					l.cli("rm").ok()
				}

				// One that was killed is debris, which a dry run still leaves.
				l.intercepted(func(_ context.Context, client *memory.Client, call memory.Call) error {
					if call == (memory.Call{Name: "Create", After: true}) {
						client.Crash()
					}
					return nil
				}).create(creation).fails()
				expect(l, "what gc would remove", l.gc(true), []string{"lock " + l.id + "-lock", "sandbox " + l.id})
				expect(l, "the instance is left", l.engine.State(l.id).ID != "", true)
			})
		})
	}
}

func TestCreationWhoseLastWriteFailsAfterTakingEffectKeepsTheSandbox(t *testing.T) {
	for name, creation := range creations {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				cut := fmt.Errorf("%w: the answer was cut", problem.ErrUnreachable)
				other := l.with(func(other *lab) { other.labState = &labState{} })
				failed := l.hooked(func(_ context.Context, call memory.Call) error {
					if call != (memory.Call{Name: "Lock.Put", After: true}) {
						return nil
					}
					other.asCLI(func(ctx context.Context, m *lifecycle.Manager) (err error) {
						other.id, err = m.Find(ctx, "lab")
						return err
					}).ok()
					if !other.observe().Created {
						return nil
					}
					// Others see a finished sandbox, and may put work in it.
					l.must(l.engine.WriteFile(other.id, "/workspace/notes", "work"))
					return cut
				}).create(creation)
				expect(l, "the error is the write's", errors.Is(failed.err, cut), true)
				expect(l, "the ID for the state", l.id, other.id)
				expect(l, "the work", l.read("notes"), "work")
				l.cli("rm").blocked("no export")
			})
		})
	}
}

func TestAnEditMadeWhileFilesAreBeingUpdatedIsKept(t *testing.T) {
	for _, config := range []modelConfig{{}, {Mode: wire.ModeKeepAlive}, {Mode: wire.ModeStopped}} {
		for _, wake := range []string{"start", "start-bare"} {
			edited := config
			edited.File = 1
			sequence := modelSequence{Sandboxes: []modelConfig{config}, Unwarned: true, Steps: []modelStep{{
				Do: "update", Config: edited, Fault: modelFault{Kind: modelStall, Call: "Disk.Open", After: true},
				Meanwhile: []modelStep{{Do: wake}, {Do: "write", Path: modelConfiguredFile}},
			}}}
			synctest.Test(t, func(t *testing.T) { modelPlay(t, t.TempDir(), sequence) })
		}
	}
}

func TestARemovalWhoseAnswerIsLostKeepsTheUsedTime(t *testing.T) {
	sequence := modelSequence{Sandboxes: []modelConfig{{Expires: true}}, Steps: []modelStep{
		{Do: "declare", Path: "/workspace/out", When: "destroy", Skip: true},
		{Do: "write", Path: "/workspace/out/a.txt"},
		{Do: "sleep", NewRun: true, Seconds: 700},
		{Do: "gc", Fault: modelFault{Kind: "outage", Call: "Instance.Remove", After: true}},
		{Do: "gc"},
	}}
	synctest.Test(t, func(t *testing.T) { modelPlay(t, t.TempDir(), sequence) })
}

func TestAStalledResetLeavesTheDiskThatAnotherRunMadeMeanwhile(t *testing.T) {
	for keepWorkdir := range 2 {
		sequence := modelSequence{Sandboxes: []modelConfig{{File: 1}}, Unwarned: true, Steps: []modelStep{
			{Do: "declare", Path: "/workspace", When: "apply"},
			{Do: "reset", Slot: keepWorkdir, NewRun: true, Fault: modelFault{Kind: modelStall, Call: "Create", After: true}, Meanwhile: []modelStep{
				{Do: "write", CLI: true, Path: "/workspace/out/a.txt"}, {Do: "write", CLI: true, Path: modelConfiguredFile},
			}},
		}}
		synctest.Test(t, func(t *testing.T) { modelPlay(t, t.TempDir(), sequence) })
	}
}

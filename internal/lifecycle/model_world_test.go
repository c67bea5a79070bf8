package lifecycle_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing/synctest"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/memory"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
)

// modelT is a *testing.T or a *rapid.T.
type modelT interface {
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// modelWorld is an engine, a host and their user, for the length of one sequence.
type modelWorld struct {
	t        modelT
	sequence modelSequence
	engine   *memory.Engine
	host     modelHost
	// terraform is the run that is going on, if one is.
	terraform *modelClient
	// current has the sandboxes that steps name, and all has every one that there has been.
	current [2]*modelSandbox
	all     []*modelSandbox
	// template is the one that new sandboxes start from, once there is one.
	template string
	// owed has what has left a disk while it was declared, and the name that it had there.
	owed   map[string]string
	serial int

	trap                       *modelTrap
	faults                     int
	stalled, hidden, hasRemote bool
}

// modelSandbox is what the user knows of a sandbox.
type modelSandbox struct {
	modelLedger
	id     string
	config spec.Sandbox
	forked bool
	// resources, timebox and declaredBy are Terraform's: its state, and which run last tried to apply each export.
	resources  [2]modelResource
	timebox    string
	declaredBy map[modelAttempt]*modelClient

	// The rest is as it was last seen.
	instance string
	disk     modelFiles
	used     time.Duration
	gone     bool
	// discarding and removing say what the user is giving up at this moment.
	discarding bool
	removing   string
}

type modelResource struct {
	id     string
	config spec.Export
}

type modelAttempt struct {
	slot int
	path string
}

// modelClient is one process.
type modelClient struct {
	*lifecycle.Manager
	backend *memory.Client
}

func modelPlay(t modelT, root string, sequence modelSequence) {
	dir, err := os.MkdirTemp(root, "")
	w := &modelWorld{t: t, sequence: sequence, engine: memory.New(), host: modelHost(dir), owed: map[string]string{}}
	w.must(err)
	defer func() {
		w.endRun()
		w.engine.Close()
		synctest.Wait()
		_ = os.RemoveAll(dir)
	}()
	w.play(sequence.Steps)
	if w.faults == 0 {
		// All that were drawn have missed.
		w.play([]modelStep{{Do: "destroy", Fault: modelFault{Kind: modelCrash, Call: "Record.Lock", After: true}}})
	}
	for _, s := range w.all {
		if !s.gone {
			w.destroy(s, modelStep{CLI: true, Follow: true})
		}
	}
}

// fail keeps what differs from run to run, such as IDs, out of the failure itself. Otherwise rapid would not shrink it.
func (w *modelWorld) fail(format string, args ...any) {
	w.t.Logf(format, args...)
	w.t.Fatalf("the sequence failed, as the end of its log says")
}

func (w *modelWorld) must(err error) {
	if err != nil {
		w.fail("%v", err)
	}
}

func (w *modelWorld) unique(prefix string) string {
	w.serial++
	return fmt.Sprintf("%s-%d", prefix, w.serial)
}

func (w *modelWorld) play(steps []modelStep) {
	for _, step := range steps {
		if step.NewRun {
			w.endRun()
		}
		i := step.Sandbox % len(w.sequence.Sandboxes)
		if s := w.current[i]; (s == nil || s.gone && step.Do != "destroy") && !w.stalled && !w.hidden {
			w.create(i)
		}
		step.Meanwhile = slices.Clone(step.Meanwhile)
		for j := range step.Meanwhile {
			step.Meanwhile[j].Sandbox = i
		}
		if step.Fault.Kind != "" {
			w.trap = &modelTrap{modelFault: step.Fault, meanwhile: step.Meanwhile, writesFiles: step.Do == "update",
				stalled: make(chan struct{}), woken: make(chan struct{})}
		}
		if s := w.current[i]; s != nil {
			w.act(s, step)
		}
		w.trap = nil
	}
}

func (w *modelWorld) newClient(terraform bool, discarded ...string) *modelClient {
	return w.newClientOn("state", terraform, discarded...)
}

// newClientOn takes the name of a machine's state directory. Every machine reaches the copies.
func (w *modelWorld) newClientOn(machine string, terraform bool, discarded ...string) *modelClient {
	b := w.engine.Client("")
	var via backend.Backend = b
	if w.sequence.Unwarned {
		via = unwarnedClient{b}
	}
	return &modelClient{backend: b, Manager: lifecycle.New(via, lifecycle.Options{
		StateDir: filepath.Join(string(w.host), machine), Terraform: terraform, Discarded: discarded,
		CommandLine: problem.CommandLine{Binary: modelBinary},
	})}
}

// client gives a command that ends with its operation, or Terraform's run.
func (w *modelWorld) client(cli bool) *modelClient {
	if cli {
		return w.newClient(false)
	}
	if w.terraform == nil {
		w.terraform = w.newClient(true)
	}
	return w.terraform
}

func (w *modelWorld) endRun() {
	if w.terraform != nil {
		w.terraform.Close()
		w.terraform = nil
	}
}

// modelOutcome is how an operation went.
type modelOutcome struct {
	err      error
	warnings []*problem.Problem
	// faulty says that it met a fault, and overlapped that another operation was under way, so that their order is unknown.
	faulty, overlapped bool
}

// succeeded is false if another operation may have undone it.
func (o modelOutcome) succeeded() bool { return o.err == nil && !o.overlapped }

// declined is a failure that the user may take to have changed nothing.
func (o modelOutcome) declined() bool { return o.err != nil && !o.faulty && !o.overlapped }

// do runs one operation under the step's fault, and checks the invariants. Any failure ends a Terraform run.
func (w *modelWorld) do(c *modelClient, what string, operation func(context.Context) error) (o modelOutcome) {
	patience := time.Hour
	if o.overlapped = w.stalled; w.stalled {
		// A run that is stalled in a call on the back end keeps its locks on the host.
		patience = 15 * time.Second
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	ctx = problem.WithReporter(ctx, problem.Reporter{Warn: func(p *problem.Problem) { o.warnings = append(o.warnings, p) }})

	trap, done := w.trap, make(chan error, 1)
	var stalled chan struct{}
	if trap != nil {
		stalled = trap.stalled
		c.backend.SetHook(trap.hook(c.backend))
	}
	go func() { done <- operation(ctx) }()
	select {
	case o.err = <-done:
	case <-stalled:
		w.t.Logf("%s stalls", what)
		w.playDuringStall(trap)
		o.err, o.overlapped = <-done, true
	}
	c.backend.SetHook(nil)
	if o.faulty = trap != nil && trap.hasSprung(); o.faulty {
		w.trap, w.faults = nil, w.faults+1
	}
	w.t.Logf("%s (fault: %t): %v", what, o.faulty, o.err)
	if ctx.Err() != nil && !o.overlapped {
		w.fail("%s hangs", what)
	}

	if c != w.terraform {
		c.Close()
	} else if o.err != nil || o.faulty && trap.Kind == modelCrash {
		w.endRun()
	}
	w.check()
	return o
}

// playDuringStall gives the steps a Terraform run of their own.
func (w *modelWorld) playDuringStall(trap *modelTrap) {
	before := w.terraform
	defer func() {
		w.endRun()
		w.terraform, w.stalled = before, false
		close(trap.woken)
	}()
	w.terraform, w.trap, w.stalled = nil, nil, true
	w.check()
	w.play(trap.meanwhile)
}

package lifecycle_test

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strconv"
	"time"

	"terraform-provider-sandbox/internal/backend/memory"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/workspace"
)

func modelErr[T any](_ T, err error) error { return err }

func (w *modelWorld) act(s *modelSandbox, step modelStep) {
	simply := func(cli bool, operation func(context.Context, *modelClient) error) {
		c := w.client(cli)
		w.do(c, step.Do, func(ctx context.Context) error { return operation(ctx, c) })
	}
	switch step.Do {
	case "write":
		w.exec(s, step, w.scriptToWrite(step.Path))
	case "detach":
		w.exec(s, step, fmt.Sprintf("sleep %d; %s", min(step.Seconds, 20), w.scriptToWrite(w.unique("/workspace/late"))))
	case "remove":
		s.removing = step.Path
		w.exec(s, step, "rm -rf "+step.Path)
		s.removing = ""
	case "declare":
		w.declare(s, step)
	case "drop":
		w.drop(s, step.Slot%2)
	case "export":
		w.export(s, "")
	case "export-to":
		step.When, step.Unguard = spec.WhenApply, false
		w.exportTo(s, modelExportOf(step, w.host.copies("cli")))
	case "forget":
		w.forget(s, step.Path, []string{"", "", w.host.copies("0"), w.host.copies("cli")}[step.Slot])
	case "update":
		w.update(s, step.Config)
	case "timebox":
		w.setTimebox(s, []spec.Duration{"10s", "1m", "1h", ""}[step.Slot])
	case "start":
		simply(true, func(ctx context.Context, c *modelClient) error { return modelErr(c.Start(ctx, s.id)) })
	case "refresh":
		simply(false, func(ctx context.Context, c *modelClient) error { return modelErr(c.Refresh(ctx, s.id, nil)) })
	case "gc":
		c := w.newClientOn(map[bool]string{true: "state", false: "elsewhere"}[step.CLI], false)
		w.do(c, step.Do, func(ctx context.Context) error { return modelErr(c.GC(ctx, false)) })
	case "stop":
		w.insist(s, step.Follow, func() modelOutcome { return w.stop(s, step.CLI) })
	case "destroy":
		w.destroy(s, step)
	case "reset":
		// One whose destroy was cut short has no disk, and can only be removed.
		w.insist(s, step.Follow && s.instance != "", func() modelOutcome { return w.reset(s, step.Slot == 1) })
	case "fork":
		w.fork(s)
	case "capture":
		w.buildTemplate(s)
	case "rebuild":
		if w.buildTemplate(nil).err == nil {
			w.destroy(s, step)
		}
	case "discard":
		w.discard(s)
	case "sleep":
		time.Sleep(time.Duration(step.Seconds) * time.Second)
		w.check()
	case "start-bare":
		w.t.Logf("bare start: %v", w.engine.Start(s.id))
		w.check()
	case "damage":
		w.damage(s, step.Slot)
	case "hide":
		// One with no disk would get its next in the other storage, and that would be hidden in its turn.
		if s.instance != "" {
			w.hide(step.Meanwhile)
		}
	default:
		w.fail("there is no action %q", step.Do)
	}
}

func (c modelConfig) applyTo(config spec.Sandbox) spec.Sandbox {
	config.Mode, config.Disposable, config.RequiredExports = cmp.Or(c.Mode, wire.ModeAuto), c.Disposable, c.Required
	if config.OnStop = spec.OnStopKeep; c.Reclaim {
		config.OnStop = spec.OnStopReclaim
	}
	if config.ExpiresAfter = ""; c.Expires {
		config.ExpiresAfter = "15s"
	}
	if config.Files = nil; c.File > 0 {
		config.Files = map[string]spec.File{modelConfiguredFile: {Content: "config-" + strconv.Itoa(c.File), Mode: "0644"}}
	}
	return config
}

func (w *modelWorld) create(i int) {
	config := w.sequence.Sandboxes[i]
	s := &modelSandbox{declaredBy: map[modelAttempt]*modelClient{}, config: config.applyTo(spec.Sandbox{
		Name: w.unique("lab"), Image: memory.Image, Pull: spec.PullMissing, Workdir: "/workspace", Network: "none",
		WarmWindow: "10s", IdleTimeout: "10m", PresenceAware: true,
	})}
	if config.Egress {
		s.config.Egress = &spec.Egress{}
	}
	if config.Template && w.template == "" {
		w.must(w.buildTemplate(nil).err)
	}
	if config.Template {
		s.config.Image, s.config.TemplateID = "", w.template
	}
	c := w.client(false)
	if config.Workspace {
		name := "work-" + strconv.Itoa(i)
		if s.config.WorkspaceID = c.Workspaces.ID(name); w.current[i] == nil {
			w.must(modelErr(c.Workspaces.Create(context.Background(), workspace.Spec{Name: name, ExpiresAfter: "10m"})))
		}
	}
	w.must(w.do(c, "create "+s.config.Name, func(ctx context.Context) error {
		created, err := c.Create(ctx, s.config)
		if err == nil {
			s.id = created.ID
		}
		return err
	}).err)
	s.required, w.current[i], w.all = config.Required, s, append(w.all, s)
}

func (w *modelWorld) scriptToWrite(name string) string {
	return fmt.Sprintf("mkdir -p %s && echo %s > %s", path.Dir(name), w.unique("work"), name)
}

func (w *modelWorld) exec(s *modelSandbox, step modelStep, script string) {
	c, command := w.client(step.CLI), &lifecycle.Command{ID: lifecycle.NewCommandID(), Argv: []string{"sh", "-c", script}, Detach: step.Do == "detach"}
	w.do(c, script, func(ctx context.Context) error { return modelErr(c.Run(ctx, s.id, command)) })
}

func modelExportOf(step modelStep, destination string) spec.Export {
	e := spec.Export{
		Path: step.Path, Destination: destination, Format: spec.FormatDirectory, MaxSize: spec.DefaultMaxSize,
		When: cmp.Or(step.When, spec.WhenApply), SkipMissing: step.Skip, Protect: !step.Unguard,
	}
	if step.ExcludeLogs {
		e.Exclude = []string{"**/*.log"}
	}
	return e
}

func modelPromiseOf(e spec.Export, resource string) modelPromise {
	p := modelPromise{path: e.Path, to: e.Destination, excludeLogs: len(e.Exclude) > 0, resource: resource}
	if e.Git != nil {
		p.to = e.Git.Repository + "#" + e.Git.Branch
	}
	return p
}

// request is an operation that ends promises: from the moment that it is asked for, and again at its end, for
// those that were changed meanwhile. They all stand if it is declined.
func (w *modelWorld) request(s *modelSandbox, c *modelClient, what string, end func(), operation func(context.Context) error) modelOutcome {
	before := s.modelLedger
	end()
	o := w.do(c, what, operation)
	if end(); o.declined() {
		before.logsExcluded = s.logsExcluded
		s.modelLedger = before
	}
	return o
}

// declare applies an export resource, new or changed.
func (w *modelWorld) declare(s *modelSandbox, step modelStep) {
	config := modelExportOf(step, w.host.copies(strconv.Itoa(step.Slot)))
	if w.sequence.Git && step.Slot == 0 {
		if !w.hasRemote {
			w.git("init", "--bare", "--template=", w.host.remote())
		}
		w.hasRemote, config.Destination, config.Git = true, "", &spec.GitTarget{Repository: w.host.remote(), Branch: s.config.Name}
	}
	c, prior, id := w.client(false), s.resources[step.Slot].id, ""
	s.declaredBy[modelAttempt{step.Slot, step.Path}] = c
	o := w.request(s, c, fmt.Sprintf("declare %d: %s at %s", step.Slot, step.Path, config.When),
		func() { s.supersede(modelPromiseOf(config, prior), config.Protect) },
		func(ctx context.Context) error {
			found, err := c.Declare(ctx, s.id, prior, config)
			id = found.ID
			return err
		})
	if o.err == nil {
		s.resources[step.Slot] = modelResource{id, config}
	}
	if o.succeeded() && config.Protect {
		s.exports = append(s.exports, modelPromiseOf(config, id))
	}
}

// drop deletes an export resource.
func (w *modelWorld) drop(s *modelSandbox, slot int) (o modelOutcome) {
	r := s.resources[slot]
	if r.id == "" {
		return o
	}
	c := w.client(false)
	succeeded := s.declaredBy[modelAttempt{1 - slot, r.config.Path}] == c
	o = w.request(s, c, "drop "+strconv.Itoa(slot), func() { s.release(r.id, succeeded) },
		func(ctx context.Context) error { return c.Release(ctx, s.id, r.id, r.config) })
	if o.err == nil {
		s.resources[slot] = modelResource{}
	}
	return o
}

func (w *modelWorld) export(s *modelSandbox, only string) {
	c := w.client(true)
	w.do(c, "export "+only, func(ctx context.Context) error { return modelErr(c.Retake(ctx, s.id, only, "")) })
}

func (w *modelWorld) exportTo(s *modelSandbox, config spec.Export) {
	c, promise := w.client(true), modelPromiseOf(config, "")
	o := w.request(s, c, "export "+config.Path+" --to "+config.Destination, func() { s.supersede(promise, true) },
		func(ctx context.Context) error { return modelErr(c.DeclareAndTake(ctx, s.id, config)) })
	if o.succeeded() {
		s.exports = append(s.exports, promise)
	}
}

func (w *modelWorld) forget(s *modelSandbox, dir, to string) {
	c := w.client(true)
	w.request(s, c, "forget "+dir+" "+to, func() { s.forget(dir, to) },
		func(ctx context.Context) error { return modelErr(c.Forget(ctx, s.id, dir, to)) })
}

func (w *modelWorld) update(s *modelSandbox, config modelConfig) {
	c, next := w.client(false), config.applyTo(s.config)
	// An update that fails may have been applied in part, so it is never taken as declined.
	s.requireOnly(config.Required)
	o := w.do(c, fmt.Sprintf("update %+v", config), func(ctx context.Context) error { return modelErr(c.Update(ctx, s.id, next)) })
	if o.succeeded() {
		s.required = config.Required
	}
}

// setTimebox deletes the timebox if the budget is empty.
func (w *modelWorld) setTimebox(s *modelSandbox, budget spec.Duration) (o modelOutcome) {
	if budget == "" && s.timebox == "" {
		return o
	}
	c, prior, id := w.client(false), s.timebox, ""
	o = w.do(c, "timebox "+string(budget), func(ctx context.Context) error {
		if budget == "" {
			return c.LiftTimebox(ctx, s.id, prior)
		}
		set, err := c.SetTimebox(ctx, s.id, record.Timebox{ID: prior, Budget: budget, Grace: "1s"})
		if err == nil {
			id = set.Timebox.ID
		}
		return err
	})
	if o.err == nil {
		s.timebox = id
	}
	return o
}

func (w *modelWorld) stop(s *modelSandbox, cli bool) modelOutcome {
	c := w.client(cli)
	return w.do(c, "stop", func(ctx context.Context) error { return modelErr(c.Stop(ctx, s.id)) })
}

// destroy is `rm`, or Terraform's plan and deletions. A saved plan, which a step with no new run stands for, is not checked again.
func (w *modelWorld) destroy(s *modelSandbox, step modelStep) {
	w.insist(s, step.Follow, func() (o modelOutcome) {
		if !step.CLI {
			if c := w.client(false); step.NewRun {
				o = w.do(c, "plan to destroy", func(ctx context.Context) error { return c.CheckRemoval(ctx, s.id) })
			}
			for slot := 0; slot < len(s.resources) && o.err == nil; slot++ {
				o = w.drop(s, slot)
			}
			if o.err == nil {
				o = w.setTimebox(s, "")
			}
			if o.err != nil {
				return o
			}
		}
		c := w.client(step.CLI)
		o = w.do(c, "destroy", func(ctx context.Context) error { return c.Destroy(ctx, s.id) })
		if o.succeeded() && !s.gone {
			w.fail("%s was destroyed, and is still there", s.config.Name)
		}
		return o
	})
}

func (w *modelWorld) discard(s *modelSandbox) modelOutcome {
	s.discarding = true
	defer func() { s.discarding = false }()
	c := w.newClient(false, s.id)
	return w.do(c, "discard", func(ctx context.Context) error { return c.Destroy(ctx, s.id) })
}

// hide restarts the engine with another storage for a while.
func (w *modelWorld) hide(meanwhile []modelStep) {
	w.t.Logf("the storage is hidden")
	w.endRun()
	w.engine.SetStorage("other")
	w.hidden = true
	w.play(meanwhile)
	w.endRun()
	w.engine.SetStorage("memory")
	w.hidden = false
	w.t.Logf("the storage is back")
	w.check()
}

package memory

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/supervisor/idle"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const roleService = "service"

// process is a command, a terminal, a hold or the service.
type process struct {
	shell
	machine  *machine
	client   *Client
	role, id string
	began    time.Time
	deadline time.Time
	// output is what its client has yet to read.
	output map[string]string
	// closed says that its client has let go. One that has ended with no result was cut off by a crash.
	closed, ended bool
	result        *wire.Result
	// shared says that it has a terminal to join.
	shared bool
}

func (m *machine) spawn(client *Client, role, id string, command wire.Command) *process {
	p := &process{machine: m, client: client, role: role, id: id, began: time.Now(), output: map[string]string{}}
	p.shared = command.TTY && role == wire.RoleDetached
	p.shell = shell{
		root: m.root, now: m.engine.now, print: p.write, dir: cmp.Or(command.Dir, m.workdir),
		input: string(command.Stdin), inputOpen: command.StreamStdin || p.shared,
	}
	if p.load(command.Argv); command.Timeout > 0 {
		p.deadline = p.began.Add(command.Timeout)
	}
	m.processes = append(m.processes, p)
	if role == wire.RoleTerminal {
		m.emit(wire.Event{Kind: wire.SessionStarted, ID: id})
	} else if p.isWork() {
		event := wire.Event{Kind: wire.ExecStarted, ID: id, Detail: wire.ProgramName(command.Argv[0])}
		if role == wire.RoleDetached {
			event.Reason = wire.ReasonDetached
		}
		m.emit(event)
	}
	if p.isLogged() {
		_, _ = m.root.mkdirAll(path.Join(wire.LogDir, id), m.engine.now())
	}
	return p
}

func (p *process) isWork() bool   { return p.role != wire.RoleHold && p.role != roleService }
func (p *process) isLogged() bool { return p.role == wire.RoleDetached || p.role == roleService }

// write keeps a log in one segment, however long it grows.
func (p *process) write(stream, text string) {
	if p.isLogged() {
		_ = p.root.writeFile(path.Join(wire.LogDir, p.id, wire.SegmentName(stream, 0)), text, true, p.now())
	}
	p.output[stream] += text
}

// advance runs it as far as it can go now, and gives the times at which it can go on.
func (p *process) advance() []time.Time {
	switch {
	case p.ended:
	case !p.isLogged() && (p.closed || p.client.isDead()):
		if p.kill(); p.role == wire.RoleHold {
			p.machine.kill(p.id)
		}
	case !p.deadline.IsZero() && !time.Now().Before(p.deadline):
		p.finish(wire.Result{Outcome: wire.TimedOut, ExitCode: killedCode})
	case p.role == wire.RoleHold || !p.run():
		return []time.Time{p.deadline, p.wakeAt}
	case p.status == 0:
		p.finish(wire.Result{Outcome: wire.Succeeded})
	default:
		p.finish(wire.Result{Outcome: wire.Failed, ExitCode: p.status})
	}
	return nil
}

func (p *process) kill() { p.finish(wire.Result{Outcome: wire.Interrupted, ExitCode: killedCode}) }

func (m *machine) kill(id string) {
	if i := slices.IndexFunc(m.processes, func(p *process) bool { return p.id == id && p.isWork() }); i >= 0 {
		m.processes[i].kill()
	}
}

func (p *process) finish(result wire.Result) {
	m, now := p.machine, time.Now()
	result.Duration = now.Sub(p.began)
	p.ended, p.result, m.polled = true, new(result), now
	m.processes = slices.DeleteFunc(m.processes, func(other *process) bool { return other == p })
	switch {
	case p.role == roleService && result.Stop == "":
		m.emit(wire.Event{Kind: wire.ServiceExited, Detail: p.output[wire.Stdout] + p.output[wire.Stderr], Result: &result})
	case p.role == wire.RoleTerminal:
		m.facts.LastWork, m.facts.LastSeen = now, now
		m.emit(wire.Event{Kind: wire.SessionEnded, ID: p.id})
	case p.isWork():
		m.facts.LastWork, m.facts.Working = now, slices.ContainsFunc(m.processes, (*process).isWork)
		m.emit(wire.Event{Kind: wire.ExecFinished, ID: p.id, Result: &result})
		if policy := m.policy(); result.Stop == "" && policy.Mode == wire.ModeStopped && idle.ShouldStop(policy, m.facts, now) {
			p.result.Last = true
			m.stop(wire.StopIdle)
		}
	}
}

// spawn waits out a freeze, as the real supervisor makes its helpers do.
func (i *instance) spawn(ctx context.Context, method, role, id string, command wire.Command) (p *process, err error) {
	err = i.client.call(ctx, "Instance."+method, func() error {
		m := i.machine
		if err := i.client.await(ctx, func() bool { return m.freeze == nil }); err != nil {
			return err
		} else if !m.state.Running {
			return backend.ErrNotRunning
		} else if dir, err := m.root.find(command.Dir, true); command.CheckDisk && (err != nil || !dir.mode.IsDir()) {
			return backend.ErrDamaged
		}
		p = m.spawn(i.client, role, id, command)
		return nil
	})
	if err != nil && p != nil {
		p.hangUp()
		err = errors.Join(err, backend.ErrCut)
	}
	return p, err
}

func (i *instance) Exec(ctx context.Context, exec backend.Exec) (backend.Process, error) {
	role := wire.RoleRun
	if exec.Detach {
		role = wire.RoleDetached
	}
	p, err := i.spawn(ctx, "Exec", role, exec.ID, exec.Command)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (i *instance) Hold(ctx context.Context, terminalID string) (io.Closer, error) {
	p, err := i.spawn(ctx, "Hold", wire.RoleHold, terminalID, wire.Command{})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (i *instance) Attach(ctx context.Context, attach backend.Attach) (backend.Terminal, error) {
	p, err := i.spawn(ctx, "Attach", wire.RoleTerminal, attach.ID, wire.Command{Argv: attach.Argv, Dir: attach.Dir, StreamStdin: true})
	if err != nil {
		return nil, err
	}
	return terminal{p}, nil
}

// Join takes one client at a time, who gets what the one before has not read.
func (i *instance) Join(ctx context.Context, commandID string) (backend.Terminal, error) {
	return ask(ctx, i.client, "Instance.Join", func() (backend.Terminal, error) {
		for _, p := range i.machine.processes {
			if p.id == commandID && p.shared {
				p.client, p.closed = i.client, false
				return terminal{p}, nil
			}
		}
		return nil, errors.New("it has no terminal, or has just ended")
	})
}

// Dial finds nothing listening, since no program here can.
func (i *instance) Dial(ctx context.Context, _ int) (backend.Process, error) {
	return ask(ctx, i.client, "Instance.Dial", func() (backend.Process, error) {
		if !i.machine.state.Running {
			return nil, backend.ErrNotRunning
		}
		i.machine.facts.LastSeen = time.Now()
		return &process{client: i.client, ended: true, result: &wire.Result{Outcome: wire.Failed, ExitCode: 1}}, nil
	})
}

func (i *instance) Kill(ctx context.Context, commandID string) error {
	return i.client.call(ctx, "Instance.Kill", func() error { i.machine.kill(commandID); return nil })
}

func (p *process) hangUp() { p.client.engine.update(func() { p.closed = true }) }

// Close takes effect even if it fails, as closing a connection does.
func (p *process) Close() error {
	defer p.hangUp()
	return p.client.call(context.Background(), "Process.Close", func() error { p.closed = true; return nil })
}

// Write gives it input.
func (p *process) Write(data []byte) (n int, err error) {
	return ask(context.Background(), p.client, "Process.Write", func() (int, error) {
		if p.ended {
			return 0, io.ErrClosedPipe
		}
		p.input += string(data)
		return len(data), nil
	})
}

func (p *process) Wait(ctx context.Context, input io.Reader, stdout, stderr io.Writer) (wire.Result, error) {
	if input != nil {
		go func() {
			_, _ = io.Copy(p, input)
			p.client.engine.update(func() { p.inputOpen = false })
		}()
	}
	for {
		var output map[string]string
		var result *wire.Result
		err := p.client.call(context.WithoutCancel(ctx), "Process.Wait", func() error {
			if p.client.await(ctx, func() bool { return p.ended || p.closed || len(p.output) > 0 }) != nil && !p.ended && !p.isLogged() {
				p.kill()
			}
			if output, p.output, result = p.output, map[string]string{}, p.result; result == nil && len(output) == 0 {
				return backend.ErrCut
			}
			return nil
		})
		if err != nil {
			return wire.Result{}, errors.Join(err, backend.ErrCut)
		}
		if err := cmp.Or(relay(stdout, output[wire.Stdout]), relay(stderr, output[wire.Stderr])); err != nil {
			return wire.Result{}, err
		} else if result != nil {
			return *result, nil
		}
	}
}

func relay(to io.Writer, text string) (err error) {
	if text != "" && to != nil {
		_, err = io.WriteString(to, text)
	}
	return err
}

// terminal does not echo, and never counts as idle.
type terminal struct{ *process }

func (t terminal) Resize(ctx context.Context, _, _ int) error {
	return t.client.call(ctx, "Terminal.Resize", func() error { return nil })
}

func (t terminal) Wait(ctx context.Context, screen io.Writer) (int, error) {
	result, err := t.process.Wait(ctx, nil, screen, screen)
	return result.ExitCode, err
}

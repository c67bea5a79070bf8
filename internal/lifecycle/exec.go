package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Command is something to run in a sandbox.
type Command struct {
	// ID comes from NewCommandID.
	ID   string
	Argv []string
	// Secrets are like Env, but reach only the process and are masked in its output.
	Env, Secrets  map[string]string
	User, Workdir string
	// Timeout is none when zero.
	Timeout time.Duration
	// TTY gives it a terminal of its own, which Join can show if it is detached.
	Detach, TTY bool
	// Stdin is the whole input, and Input a stream that follows it.
	Stdin          []byte
	Input          io.Reader
	Stdout, Stderr io.Writer
	// Started, if set, is called once the sandbox has accepted the command, before any output.
	Started func()

	script bool
}

// NewCommandID makes an ID for a command.
func NewCommandID() string { return spec.NewID("exec") }

// SetScript makes the command run a script: by the interpreter on its #! line, or else by sh.
func (c *Command) SetScript(script string) { c.Argv, c.script = spec.RunnableScript(script), true }

// wakeFunc gives a sandbox that was running a moment ago.
type wakeFunc func(context.Context) (*sandbox.Sandbox, error)

func (m *Manager) waker(id string) wakeFunc {
	return func(ctx context.Context) (*sandbox.Sandbox, error) { return m.wake(ctx, id) }
}

// wakerFor is waker for something that the first release's supervisor lacks.
func (m *Manager) wakerFor(id, what string) wakeFunc {
	return func(ctx context.Context) (*sandbox.Sandbox, error) {
		s, err := m.wake(ctx, id)
		if err != nil {
			return nil, err
		}
		return s, m.checkSupervisor(s, what)
	}
}

// Run wakes a sandbox and runs a command. When ctx ends, so does the command with all
// that it started. A detached command returns at once, as wire.Running.
// With an error, an outcome other than "" says that the command had started.
func (m *Manager) Run(ctx context.Context, id string, command *Command) (wire.Result, error) {
	if command.TTY {
		return m.execute(ctx, m.wakerFor(id, "tty"), command)
	}
	return m.execute(ctx, m.waker(id), command)
}

func (m *Manager) execute(ctx context.Context, wake wakeFunc, c *Command) (wire.Result, error) {
	var process backend.Process
	s, err := m.startAwake(ctx, wake, c, func(s *sandbox.Sandbox, checkDisk bool) (err error) {
		process, err = s.Instance.Exec(ctx, backend.Exec{ID: c.ID, User: c.User, Detach: c.Detach, Command: wire.Command{
			Argv: c.Argv, Script: c.script, Env: spec.Pairs(c.Env), Secrets: spec.Pairs(c.Secrets), Timeout: c.Timeout, TTY: c.TTY,
			Dir: path.Clean(cmp.Or(c.Workdir, s.Spec.Workdir)), Stdin: c.Stdin, StreamStdin: c.Input != nil, CheckDisk: checkDisk,
		}})
		return err
	})
	if err != nil {
		return wire.Result{}, err
	}
	if c.Started != nil {
		c.Started()
	}
	if c.Detach {
		_ = process.Close()
		return wire.Result{Outcome: wire.Running}, nil
	}

	began := time.Now()
	result, err := process.Wait(ctx, c.Input, c.Stdout, c.Stderr)
	_ = process.Close()
	if errors.Is(err, backend.ErrCut) {
		result, err = m.recoverResult(ctx, s, c.ID)
	} else if err != nil {
		err = fmt.Errorf("the command in sandbox %s was ended because its output could not be written: %w", s.Label(), err)
	}
	if result.Outcome == "" {
		result = wire.Result{Outcome: wire.Interrupted, ExitCode: sandbox.UnknownExitCode, Duration: time.Since(began)}
	}
	// An older supervisor cannot ask for a repair first. A failure that took no time is one to start the program.
	if result.Outcome == wire.Failed && result.Duration == 0 && disk.LooksDamaged(ctx, s.Instance.Disk(), s.Sandbox) {
		disk.Repair(ctx, s)
	}
	if result.Last && err == nil {
		// The result stands even if the wait for the stop fails.
		_ = m.awaitStop(ctx, s, "", backend.ErrStopping)
	}
	return result, err
}

// recoverResult asks the journal about a command whose wrapper fell silent.
func (m *Manager) recoverResult(ctx context.Context, s *sandbox.Sandbox, commandID string) (result wire.Result, err error) {
	ctx, cancel := poll.Cleanup(ctx)
	defer cancel()
	err = poll.Until(ctx, 50*time.Millisecond, 3*time.Second, func() (ended bool, _ error) {
		now, err := m.observeUnlocked(ctx, s.ID)
		if err != nil {
			return false, fmt.Errorf("the connection to the command in sandbox %s was cut, which ends it: %w", s.Label(), err)
		}
		result, ended = now.ResultOf(commandID)
		return ended, nil
	})
	// Some of its output may be lost, so it does not count as a success.
	if errors.Is(err, poll.ErrGaveUp) || result.Outcome == wire.Succeeded {
		return wire.Result{}, fmt.Errorf("the connection to the command in sandbox %s was cut before its result arrived. "+
			"See how it ended, then run it again:\n  %s", s.Label(), m.commandLine("journal", s.ID))
	}
	return result, err
}

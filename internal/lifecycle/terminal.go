package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// terminal has a hold that ends the session when this process dies.
type terminal struct {
	backend.Terminal
	hold io.Closer
}

func (t terminal) Close() error { return errors.Join(t.Terminal.Close(), t.hold.Close()) }

// Attach wakes a sandbox and runs a command's Argv on a terminal, with its Env, User and Workdir. An empty Argv is the
// sandbox's agent. hostTerm is the type of the user's own terminal.
func (m *Manager) Attach(ctx context.Context, id string, c Command, hostTerm string) (backend.Terminal, error) {
	var t terminal
	session := spec.NewID("term")
	s, err := m.startAwake(ctx, m.waker(id), &Command{}, func(s *sandbox.Sandbox, _ bool) (err error) {
		t.hold, err = s.Instance.Hold(ctx, session)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(c.Argv) == 0 {
		c.Argv = s.Spec.Agent
	}
	if disk.LooksDamaged(ctx, s.Instance.Disk(), s.Sandbox) {
		disk.Repair(ctx, s)
	}
	attach := backend.Attach{ID: session, Argv: c.Argv, Env: spec.Pairs(c.Env), User: c.User, Dir: path.Clean(cmp.Or(c.Workdir, s.Spec.Workdir))}
	if _, given := c.Env["TERM"]; !given {
		attach.Env = append(attach.Env, "TERM="+disk.TerminalType(ctx, s.Instance.Disk(), s.Sandbox, hostTerm))
	}
	if t.Terminal, err = s.Instance.Attach(ctx, attach); err != nil {
		return nil, errors.Join(err, t.hold.Close())
	}
	return t, nil
}

// Join shows the terminal of a detached command. It wakes nothing, since a stop has ended every command.
func (m *Manager) Join(ctx context.Context, id, commandID string) (backend.Terminal, error) {
	s, err := m.observeOwn(ctx, id)
	if err == nil {
		err = m.checkSupervisor(s, "attach --to")
	}
	if err != nil {
		return nil, err
	} else if !s.IsRunning(commandID) {
		return nil, problem.New("Command is not running", "Sandbox %s is running no command %s. To list its commands:\n  %s",
			s.Label(), commandID, m.commandLine("inspect", id))
	}
	joined, err := s.Instance.Join(ctx, commandID)
	if err != nil && !problem.Interrupted(ctx, err) {
		return nil, problem.New("Command not joined", "The command %s cannot be joined: %v. Only one started with detach and tty, or by `exec -dt`, can. "+
			"To follow its output:\n  %s", commandID, err, m.commandLine("logs", id, commandID, "--follow"))
	}
	return joined, err
}

// Forward carries one connection to a port in a sandbox, which it wakes for a warm window if it is stopped.
func (m *Manager) Forward(ctx context.Context, id string, port int, conn io.ReadWriter) error {
	var tunnel backend.Process
	wake := func(ctx context.Context) (*sandbox.Sandbox, error) {
		s, err := m.observeOwn(ctx, id)
		if err == nil {
			err = m.checkSupervisor(s, "forward")
		}
		if err != nil || s.State.Running && !s.State.Paused {
			return s, err
		}
		return m.Start(ctx, id)
	}
	s, err := m.startAwake(ctx, wake, &Command{}, func(s *sandbox.Sandbox, _ bool) (err error) {
		tunnel, err = s.Instance.Dial(ctx, port)
		return err
	})
	if err != nil {
		return err
	}
	defer tunnel.Close()
	// An error is either end's hanging up.
	if result, err := tunnel.Wait(ctx, conn, conn, io.Discard); err == nil && result.Outcome == wire.Failed {
		return problem.New("Nothing listens", "Nothing listens on port %d in sandbox %s. Start the server, or forward another port.", port, s.Label())
	}
	return nil
}

package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/poll"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
)

// ProcessSpec is a process to start in a running container.
type ProcessSpec struct {
	Argv     []string
	Env      []string
	User     string
	Dir      string
	Terminal bool
}

// Process is a process in a container and the connection to its streams.
// Closing the connection does not end the process.
type Process struct {
	engine   *Engine
	id       string
	terminal bool
	conn     types.HijackedResponse
}

// Spawn starts a process. A container that is stopped, paused or gone is backend.ErrNotRunning.
func (e *Engine) Spawn(ctx context.Context, id string, spec ProcessSpec) (*Process, error) {
	endTurn, err := e.takeTurn(ctx, id)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	p := &Process{engine: e, terminal: spec.Terminal}
	err = e.call(ctx, func(ctx context.Context, c *client.Client) error {
		created, err := c.ContainerExecCreate(ctx, id, container.ExecOptions{
			Cmd: spec.Argv, Env: spec.Env, User: spec.User, WorkingDir: spec.Dir, Tty: spec.Terminal,
			AttachStdin: true, AttachStdout: true, AttachStderr: true,
		})
		if err != nil {
			return err
		}
		p.id = created.ID
		// The client does not watch the context while it waits for the upgrade.
		attached := make(chan error, 1)
		go func() {
			var err error
			p.conn, err = c.ContainerExecAttach(ctx, p.id, container.ExecAttachOptions{Tty: spec.Terminal})
			attached <- err
		}()
		select {
		case err := <-attached:
			return err
		case <-ctx.Done():
			go func() {
				if <-attached == nil {
					_ = p.Close()
				}
			}()
			return ctx.Err()
		}
	})
	// Podman answers 500 for one that is stopped, and Docker when it stops between the two calls.
	if errors.Is(err, backend.ErrInUse) || errors.Is(err, backend.ErrNotFound) ||
		err != nil && (strings.HasSuffix(err.Error(), "container state improper") || e.stoppedBeforeAttach(ctx, id, err)) {
		return nil, kindError{backend.ErrNotRunning, err.Error()}
	} else if err != nil {
		return nil, err
	}
	return p, nil
}

// stoppedBeforeAttach explains a refused upgrade, whose reason the client drops. Podman also
// refuses one for a process that cannot start, such as that of an unknown user.
func (e *Engine) stoppedBeforeAttach(ctx context.Context, id string, failure error) bool {
	if !strings.HasPrefix(failure.Error(), "unable to upgrade to tcp") {
		return false
	} else if info, err := e.Info(ctx); err != nil || !info.podman {
		return true
	}
	c, err := e.Container(ctx, id)
	return err != nil || !c.Running || c.Paused
}

// Write sends to standard input.
func (p *Process) Write(data []byte) (int, error) { return p.conn.Conn.Write(data) }

// Copy delivers the output until it ends or Close is called. A terminal has only stdout.
func (p *Process) Copy(stdout, stderr io.Writer) error {
	var err error
	if p.terminal {
		_, err = io.Copy(stdout, p.conn.Reader)
	} else {
		_, err = stdcopy.StdCopy(stdout, stderr, p.conn.Reader)
	}
	return err
}

// Close drops the connection.
func (p *Process) Close() error { return p.conn.Conn.Close() }

// Resize sets a terminal's size.
func (p *Process) Resize(ctx context.Context, columns, rows int) error {
	return p.engine.call(ctx, func(ctx context.Context, c *client.Client) error {
		return c.ContainerExecResize(ctx, p.id, container.ResizeOptions{Width: uint(columns), Height: uint(rows)})
	})
}

// ExitCode waits for the engine to know it, which can be after the output has ended.
func (p *Process) ExitCode(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.engine.timeout, errors.New("the connection to the process was cut while it was running"))
	defer cancel()
	var state execState
	err := poll.Until(ctx, 10*time.Millisecond, poll.Forever, func() (_ bool, err error) {
		state, err = p.engine.inspectExec(ctx, p.id)
		return !state.Running && state.ExitCode != nil, err
	})
	if err != nil {
		return 0, err
	}
	return *state.ExitCode, nil
}

// Exec is a process that somebody started in a container through the engine.
type Exec struct {
	Argv     []string
	Terminal bool
}

// Execs lists the processes that the engine started in a container and that still run.
func (e *Engine) Execs(ctx context.Context, c *Container) ([]Exec, error) {
	if !c.Running {
		return nil, nil
	}
	var execs []Exec
	for _, id := range c.execIDs {
		state, err := e.inspectExec(ctx, id)
		if absent(err) != nil {
			return nil, err
		}
		if config := state.ProcessConfig; state.Running {
			execs = append(execs, Exec{Argv: append([]string{config.Entrypoint}, config.Arguments...), Terminal: config.Tty})
		}
	}
	return execs, nil
}

// QuietExecs waits until no process is on its way into a container, and keeps this
// client from starting one until resume is called. It must come before Pause:
// a pause that catches the runtime in the middle of an exec can wedge the container for good.
func (e *Engine) QuietExecs(ctx context.Context, id string) (resume func(), err error) {
	if resume, err = e.takeTurn(ctx, id); err != nil {
		return nil, err
	}
	began := time.Now()
	err = poll.Until(ctx, 10*time.Millisecond, poll.Forever, func() (bool, error) {
		starting, err := e.execStarting(ctx, id, time.Since(began))
		return !starting, err
	})
	if err != nil {
		resume()
		return nil, err
	}
	return resume, nil
}

func (e *Engine) execStarting(ctx context.Context, id string, waited time.Duration) (bool, error) {
	c, err := e.Container(ctx, id)
	if err != nil || !c.Running {
		return false, err
	}
	for _, execID := range c.execIDs {
		state, err := e.inspectExec(ctx, execID)
		if absent(err) != nil {
			return false, err
		}
		// One that was created may never be started, so it gets less time.
		patience := time.Second
		if state.Running {
			patience = 30 * time.Second
		}
		if err == nil && state.Pid == 0 && state.ExitCode == nil && waited < patience {
			return true, nil
		}
	}
	return false, nil
}

// execState has fields that the client's own type drops.
type execState struct {
	Running       bool
	Pid           int
	ExitCode      *int
	ProcessConfig struct {
		Entrypoint string
		Arguments  []string
		Tty        bool
	}
}

func (e *Engine) inspectExec(ctx context.Context, id string) (state execState, err error) {
	var status int
	err = e.call(ctx, func(ctx context.Context, _ *client.Client) error {
		conn, _ := e.conn()
		response, err := conn.Get(ctx, "/exec/"+id+"/json")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if status = response.StatusCode; status != http.StatusOK {
			return fmt.Errorf("the engine answered %s when asked about a process", response.Status)
		}
		return json.NewDecoder(response.Body).Decode(&state)
	})
	if status == http.StatusNotFound {
		err = kindError{backend.ErrNotFound, "the engine no longer knows the process"}
	}
	return state, err
}

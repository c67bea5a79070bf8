package backend

import (
	"context"
	"errors"
	"io"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// The reasons why a command was not accepted. After any other error it has not started either.
var (
	// ErrStopping means that the supervisor refused it, because the sandbox is stopping.
	ErrStopping = errors.New("the sandbox is stopping")
	// ErrNotRunning means that the instance has stopped, or been paused or removed, since it was inspected.
	ErrNotRunning = errors.New("the sandbox is not running")
	// ErrDamaged answers wire.Command.CheckDisk.
	ErrDamaged = errors.New("the sandbox's disk lacks something that the command needs")
	// ErrCut means that there was no answer, so the command may be running.
	ErrCut = errors.New("the connection was cut")
)

// Commands runs things in a running instance.
type Commands interface {
	// Exec returns once the sandbox counts the command as work. The caller closes the process.
	Exec(ctx context.Context, exec Exec) (Process, error)
	// Kill ends a command with all that it started, and waits for that. It is no error if there is no such command.
	Kill(ctx context.Context, commandID string) error
	// Hold is presence until it is closed or this process ends. Given a terminal's ID, its end also ends that terminal.
	// It fails as Exec does.
	Hold(ctx context.Context, terminalID string) (io.Closer, error)
	// Attach runs a program on a terminal. Its ID must be held.
	Attach(ctx context.Context, attach Attach) (Terminal, error)
	// Join shows the terminal of a detached command that has one, from its recent output on. Closing it ends nothing.
	Join(ctx context.Context, commandID string) (Terminal, error)
	// Dial connects to a TCP port in the sandbox: the process's input and output are the connection's, and it fails if
	// nothing listens. Traffic is presence.
	Dial(ctx context.Context, port int) (Process, error)
}

// Exec is a command to start.
type Exec struct {
	ID string
	// User is the sandbox's own if empty.
	User string
	// Detach lets it outlive its Process, with its output kept under wire.LogDir.
	Detach  bool
	Command wire.Command
}

// Process is a command that has been accepted. Closing it ends one that is not detached.
type Process interface {
	// Wait relays the streams until the command ends. When ctx does, it ends the command and still gives its result.
	// input is read if the command has StreamStdin. ErrCut means that no result arrived, and any other error is a writer's.
	Wait(ctx context.Context, input io.Reader, stdout, stderr io.Writer) (wire.Result, error)
	io.Closer
}

// Attach is a program to run on a terminal. An empty Argv is a shell.
type Attach struct {
	ID, Dir string
	// User is the sandbox's own if empty.
	User      string
	Argv, Env []string
}

// Terminal takes keys as writes.
type Terminal interface {
	io.WriteCloser
	Resize(ctx context.Context, columns, rows int) error
	// Wait copies the screen until the program exits or the terminal is closed, and gives the exit code.
	Wait(ctx context.Context, screen io.Writer) (int, error)
}

package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"sync/atomic"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/spec"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func (a *app) attach() *cobra.Command {
	var env []string
	var to string
	command := &cobra.Command{
		Use: "attach NAME [-- COMMAND [ARG...]]", Short: "Wake a sandbox and run its agent in a terminal", Args: cobra.MinimumNArgs(1),
		Long: "Wake a sandbox and run its agent, or a shell, or the given command, in a terminal. Closing the\nwindow ends the session. Secrets are not masked on the screen.\n\n" +
			"With --to, join a command that was started by exec -dt, or with detach and tty. That one goes on\nwhen the window closes, or when you leave with Ctrl-P Ctrl-Q.",
		Example: "attach lab\nattach lab --to exec-7f3a9c21d04e58b6",
	}
	command.Flags().StringArrayVarP(&env, "env", "e", nil, envUsage)
	command.Flags().StringVar(&to, "to", "", "the ID of a detached command to join; inspect lists them")
	command.MarkFlagsMutuallyExclusive("env", "to")
	return passingOn(a.onSandbox(command, func(ctx context.Context, a *app, id string, argv []string) (err error) {
		run := lifecycle.Command{Argv: argv}
		switch run.Env, run.Secrets, err = readEnv(env); {
		case err != nil:
			return err
		case !isTerminal(a.stdin):
			return usage(errors.New("attach needs a terminal. In a script, use exec"))
		case !command.Flags().Changed("to"):
			return a.openTerminal(ctx, id, run)
		case !spec.IsCommandID(to) || len(argv) > 0:
			return usage(errors.New("--to takes a command's ID, such as exec-7f3a9c21d04e58b6, and no new command"))
		}
		return a.join(ctx, id, to)
	}))
}

func (a *app) openTerminal(ctx context.Context, id string, run lifecycle.Command) error {
	maps.Copy(run.Env, run.Secrets)
	session, err := a.manager.Attach(ctx, id, run, os.Getenv("TERM"))
	if err != nil {
		return err
	}
	code, err := a.showTerminal(ctx, session, a.stdin)
	return cmp.Or(err, exitAs(code))
}

func (a *app) join(ctx context.Context, id, commandID string) error {
	session, err := a.manager.Join(ctx, id, commandID)
	if err != nil {
		return err
	}
	keys := &untilLeaving{keys: bufio.NewReader(a.stdin)}
	code, err := a.showTerminal(ctx, session, keys)
	if keys.left.Load() {
		_, err = fmt.Fprintf(a.stderr, "\nLeft %s, which goes on.\n", commandID)
	} else if errors.Is(err, backend.ErrCut) {
		err = errors.New("the connection was cut, which does not end the command. Join it again")
	}
	return cmp.Or(err, exitAs(code))
}

// untilLeaving passes keys on, and ends at Ctrl-P Ctrl-Q.
type untilLeaving struct {
	keys *bufio.Reader
	left atomic.Bool
}

func (u *untilLeaving) Read(p []byte) (n int, err error) {
	const controlP, leave = 0x10, "\x10\x11"
	for n == 0 || n < len(p) && u.keys.Buffered() > 0 {
		next, err := u.keys.Peek(1)
		if err != nil || next[0] == controlP && n > 0 {
			return n, err
		} else if next[0] == controlP {
			if both, _ := u.keys.Peek(2); string(both) == leave {
				u.left.Store(true)
				return 0, io.EOF
			}
		}
		p[n], _ = u.keys.ReadByte()
		n++
	}
	return n, nil
}

// showTerminal returns when the program has exited or the keys have ended.
func (a *app) showTerminal(ctx context.Context, session backend.Terminal, keys io.Reader) (int, error) {
	a.stdout.status.erase()
	defer session.Close()
	before, err := term.MakeRaw(int(a.stdin.Fd()))
	if err != nil {
		return 0, err
	}
	defer func() { _ = term.Restore(int(a.stdin.Fd()), before) }()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var columns, rows int
	resize := func() {
		// A failure leaves the old size, and the next change tries again.
		if c, r, err := windowSize(a.stdin, os.Stdout); err == nil && (c != columns || r != rows) && session.Resize(ctx, c, r) == nil {
			columns, rows = c, r
		}
	}
	changes := windowChanges(ctx)
	resize()
	go func() {
		for range changes {
			resize()
		}
	}()
	go func() {
		if _, err := io.Copy(session, keys); err == nil {
			cancel()
		}
	}()
	return session.Wait(ctx, a.stdout)
}

// windowSize asks both streams, since Windows knows the size only of the output.
func windowSize(in, out *os.File) (columns, rows int, err error) {
	if columns, rows, err = term.GetSize(int(in.Fd())); err != nil {
		return term.GetSize(int(out.Fd()))
	}
	return columns, rows, nil
}

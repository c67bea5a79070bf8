package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/output"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const envUsage = "hand over a variable of this environment as a secret, or set a plain one with VAR=value; may be repeated"

// readEnv takes VAR from this process's environment, which keeps its value off the command line.
func readEnv(flags []string) (plain, secrets map[string]string, err error) {
	plain, secrets = map[string]string{}, map[string]string{}
	for _, flag := range flags {
		name, value, given := strings.Cut(flag, "=")
		if err := spec.ValidateEnvName(name); err != nil {
			return nil, nil, usage(err)
		}
		if given {
			plain[name] = value
		} else if secrets[name], given = os.LookupEnv(name); !given {
			return nil, nil, usage(fmt.Errorf("--env %s names a variable that is not set. Export it first", name))
		}
	}
	return plain, secrets, nil
}

// passingOn makes every failure of the command's own distinct from its program's usual exit codes.
func passingOn(command *cobra.Command) *cobra.Command {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		err := run(command, args)
		if err != nil && !errors.As(err, new(exitError)) {
			return exitError{exitNotRun, err}
		}
		return err
	}
	return command
}

func exitAs(code int) error {
	if code == 0 {
		return nil
	}
	return exitError{code: code}
}

// exitOf does not take a command that a stop has ended for one that succeeded.
func exitOf(result wire.Result) error {
	if result.Outcome == wire.TimedOut {
		return exitAs(exitTimeout)
	} else if result.Outcome != wire.Succeeded {
		return exitAs(max(result.ExitCode, exitFailure))
	}
	return nil
}

// invocation is the flags that say how a command runs.
type invocation struct {
	lifecycle.Command
	env     []string
	timeout durationFlag
}

func (i *invocation) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&i.env, "env", "e", nil, envUsage)
	flags.Var(&i.timeout, "timeout", "end the command after this long, with exit code 124")
	flags.BoolVarP(&i.Detach, "detach", "d", false, "print the command's ID and leave it running; see logs, wait and attach --to")
	flags.BoolVarP(&i.TTY, "tty", "t", false, "run it on a terminal")
	flags.BoolP("interactive", "i", false, "accepted as for docker: standard input is always passed on")
}

func (a *app) exec() *cobra.Command {
	var how invocation
	command := &cobra.Command{
		Use: "exec NAME [--] COMMAND [ARG...]", Short: "Wake a sandbox and run a command in it",
		Long: "Wake a sandbox and run a command in it, with this standard input. Its exit code is passed on. An\n" +
			"interrupt ends it with all that it started. Flags go before the command.",
		Example: "exec lab ls -l\nexec -it lab sh\nexec lab --env API_TOKEN -- make test\nexec --label class=go -- go test ./...",
	}
	how.addFlags(command.Flags())
	command.Flags().StringVarP(&how.User, "user", "u", "", "who runs it (default: the sandbox's user)")
	command.Flags().VarP(checked(&how.Workdir, spec.ValidateSandboxDir), "workdir", "w", "where it starts (default: the sandbox's workdir)")
	return passingOn(a.onMany(command, many{rest: cobra.MinimumNArgs(1), endsInCommand: true}, how.run))
}

// commandRow is a command of a sandbox. Only exec --json has its output.
type commandRow struct {
	ID              string       `json:"id"`
	Program         string       `json:"program"`
	Detached        bool         `json:"detached"`
	Status          wire.Outcome `json:"status"`
	ExitCode        *int         `json:"exit_code"`
	StartedAt       time.Time    `json:"started_at"`
	DurationSeconds float64      `json:"duration_seconds"`
	Stdout          string       `json:"stdout,omitempty"`
	Stderr          string       `json:"stderr,omitempty"`
	Truncated       bool         `json:"truncated,omitempty"`
}

func commandRowOf(c sandbox.Command) commandRow {
	row := commandRow{ID: c.ID, Program: c.Program, Detached: c.Detached, Status: c.Result.Outcome, StartedAt: c.StartedAt, DurationSeconds: budget.Seconds(c.Result.Duration)}
	if row.Status != wire.Running {
		row.ExitCode = &c.Result.ExitCode
	}
	return row
}

// run is an action.
func (i *invocation) run(ctx context.Context, a *app, id string, argv []string) (err error) {
	run := i.Command
	if run.Env, run.Secrets, err = readEnv(i.env); err != nil {
		return err
	}
	run.ID, run.Argv, run.Timeout, run.Stdout, run.Stderr = lifecycle.NewCommandID(), argv, time.Duration(i.timeout), a.stdout, a.stderr
	timedOut := exitError{exitTimeout, fmt.Errorf("the command reached its timeout of %s", &i.timeout)}
	if !run.Detach && a.among == "" {
		run.Input = a.stdin
	}
	if run.TTY && run.Input != nil && isTerminal(a.stdin) && !a.json {
		if run.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, run.Timeout, timedOut)
			defer cancel()
		}
		return a.openTerminal(ctx, id, run)
	}
	capture, _ := output.NewCapture("")
	if a.json {
		run.Stdout, run.Stderr = capture.Stdout, capture.Stderr
	}
	run.Started = a.stdout.status.erase
	began := time.Now()
	result, err := a.manager.Run(ctx, id, &run)
	if err == nil && a.json {
		row, kept := commandRowOf(sandbox.Command{ID: run.ID, Program: wire.ProgramName(argv[0]), Detached: run.Detach, StartedAt: began, Result: result}), capture.Result(run.ID, result)
		row.Stdout, row.Stderr, row.Truncated = kept.Stdout, kept.Stderr, kept.Truncated
		err = printJSON(a.stdout, row)
	} else if err == nil && run.Detach {
		_, err = fmt.Fprintln(a.stdout, run.ID)
	}
	switch {
	case err != nil || run.Detach:
		return err
	case ctx.Err() != nil:
		return exitAs(exitInterrupted)
	case result.Outcome == wire.TimedOut:
		return timedOut
	case result.Stop != "":
		return exitError{max(result.ExitCode, exitFailure), fmt.Errorf("the sandbox stopped under the command: %s", result.Stop)}
	}
	return exitAs(result.ExitCode)
}

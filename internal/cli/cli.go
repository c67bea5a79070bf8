// Package cli is the command-line front on package lifecycle.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/connect"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/supervisor/egress"
	"terraform-provider-sandbox/internal/text"
)

// Exit codes. exec and attach pass on their program's, so their own failures take the codes that `timeout` and `docker exec` use.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitBlocked     = 3
	exitNotFound    = 4
	exitUnreachable = 5
	exitTimeout     = 124
	exitNotRun      = 125
	exitInterrupted = 130
)

// exitError sets the exit code. With no error of its own it prints nothing.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}
func (e exitError) Unwrap() error { return e.err }

func usage(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitUsage, err}
}

// app is what the subcommands share.
type app struct {
	version        string
	options        connect.Settings
	manager        *lifecycle.Manager
	json           bool
	stdin          *os.File
	stdout, stderr *os.File
}

// Run runs a subcommand and gives the exit code.
func Run(ctx context.Context, version string, args []string) int {
	a := &app{version: version, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := a.root()
	root.SetArgs(args)
	ctx = problem.WithReporter(ctx, problem.Reporter{Warn: func(p *problem.Problem) { a.printProblem("Warning", p.Title, p.Detail) }})
	command, err := root.ExecuteContextC(ctx)
	if a.manager != nil {
		a.manager.Close()
	}
	if err == nil {
		return 0
	}
	if a.manager == nil {
		err = usage(err)
	}
	code := exitCode(err)
	if code == exitUsage && err.Error() != "" {
		err = fmt.Errorf("%w\nRun `%s --help` for its usage", err, command.CommandPath())
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		a.printProblem("Error", p.Title, err.Error())
	} else if err.Error() != "" {
		fmt.Fprintln(a.stderr, "Error:", text.Block(err.Error()))
	}
	return code
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	switch {
	case errors.Is(err, guard.ErrBlocked):
		return exitBlocked
	case errors.Is(err, problem.ErrUnreachable):
		return exitUnreachable
	case errors.Is(err, problem.ErrGone):
		return exitNotFound
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	}
	return exitFailure
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "terraform-provider-sandbox",
		Short: "Work with the sandboxes that the Terraform provider made",
		Long: "Work with the sandboxes that the Terraform provider made. NAME is a sandbox's name or ID.\n\n" +
			"Exit codes: 0 done, 1 failed, 2 bad usage, 3 refused by the guard, 4 no such sandbox,\n" +
			"5 engine not reachable. exec and attach exit as their program did, or with 124 after\n--timeout and 125 if they could not run it.",
		Version:       a.version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			a.manager, err = connect.Open(a.options)
			return err
		},
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.options.Connection.Host, "host", "H", "", "the engine (default: as the docker command finds it)")
	flags.StringVar(&a.options.Connection.Context, "context", "", "a Docker context")
	flags.StringVar(&a.options.Connection.CertPath, "cert-path", "", "a directory with ca.pem, cert.pem and key.pem")
	flags.StringVar(&a.options.Owner, "owner", "", "the owner to act as (default: $SANDBOX_OWNER)")
	flags.StringVar(&a.options.JournalDir, "journal-dir", "", "where journals of removed sandboxes are (default: $SANDBOX_JOURNAL_DIR)")
	flags.StringVar(&a.options.S3.Profile, "s3-profile", "", "the AWS profile for object stores (default: as the AWS CLI finds it)")
	root.AddCommand(a.ls(), a.attach(), a.exec(), a.start(), a.stop(), a.logs(), a.wait(), a.export(), a.forget(), a.fetch(), a.egress(), a.journal(), a.fork(), a.reset(), a.rm(), a.gc(), a.install())
	return root
}

// onSandbox completes a command whose first argument names a sandbox, and gives run its ID.
func (a *app) onSandbox(command *cobra.Command, run func(ctx context.Context, id string, rest []string) error) *cobra.Command {
	command.ValidArgsFunction = a.completeName
	command.RunE = func(command *cobra.Command, args []string) error {
		id, err := a.manager.Find(command.Context(), args[0])
		if err != nil {
			return err
		}
		return run(command.Context(), id, args[1:])
	}
	return command
}

func (a *app) completeName(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	manager, err := connect.Open(a.options)
	if len(args) > 0 || err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer manager.Close()
	names, _ := manager.Names(command.Context())
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) withJSON(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return command
}

// printJSON escapes what is not ASCII, since JSON alone lets some control codes through.
func printJSON[T listing | sandboxRow | []exportRow | []source.Moved | []egress.Tally | []string | []backend.Collected | record.Event | logRow](to io.Writer, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var line []byte
	for _, unit := range utf16.Encode([]rune(string(data))) {
		if unit < 0x7f {
			line = append(line, byte(unit))
		} else {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err = to.Write(append(line, '\n'))
	return err
}

func (a *app) printProblem(severity, title, detail string) {
	fmt.Fprintf(a.stderr, "%s: %s\n\n%s\n", severity, title, text.Block(detail))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

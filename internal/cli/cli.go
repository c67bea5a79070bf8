// Package cli is the command-line front on package lifecycle.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf16"

	"github.com/spf13/cobra"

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
	stdout, stderr *stream
	// among is the name of the one sandbox that this app is for, when there are many.
	among string
}

// Run runs a subcommand and gives the exit code.
func Run(ctx context.Context, version string, args []string) int {
	status := newStatusLine(os.Stderr)
	a := &app{version: version, stdin: os.Stdin, stdout: newStream(os.Stdout, status), stderr: newStream(os.Stderr, status)}
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(problem.WithReporter(ctx, status.reporter(a.warn)))
	status.erase()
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
	a.printError(err)
	return code
}

func (a *app) printError(err error) {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		fmt.Fprintf(a.stderr, "%s %s\n\n%s\n", a.stderr.paint(red, "Error:"), text.Line(p.Title), text.Block(err.Error()))
	} else if err.Error() != "" {
		fmt.Fprintln(a.stderr, a.stderr.paint(red, "Error:"), text.Block(err.Error()))
	}
}

func (a *app) warn(p *problem.Problem) {
	fmt.Fprintf(a.stderr, "%s %s\n\n%s\n", a.stderr.paint(yellow, "Warning:"), text.Line(p.Title), text.Block(p.Detail))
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
	name := "terraform-provider-sandbox"
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == shortName {
		name = shortName
	}
	root := &cobra.Command{
		Use:   name,
		Short: "Make sandboxes and work with them, with or without Terraform",
		Long: "Make sandboxes and work with them, with or without Terraform. NAME is a sandbox's name or ID.\n\n" +
			"Exit codes: 0 done, 1 failed, 2 bad usage, 3 refused by the guard, 4 no such sandbox,\n" +
			"5 engine not reachable. exec, run and attach exit as their program did, or with 124 after\n--timeout and 125 if they could not run it.",
		Version:       a.version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			a.manager, err = connect.Open(a.options)
			return err
		},
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.options.Connection.Host, "host", "H", "", "the engine, or kubernetes://NAMESPACE (default: $SANDBOX_HOST, or as the docker command finds it)")
	flags.StringVar(&a.options.Connection.Context, "context", "", "a context of Docker, or of the kubeconfig")
	flags.StringVar(&a.options.Connection.CertPath, "cert-path", "", "a directory with ca.pem, cert.pem and key.pem")
	flags.StringVar(&a.options.Owner, "owner", "", "the owner to act as (default: $SANDBOX_OWNER)")
	flags.StringVar(&a.options.JournalDir, "journal-dir", "", "where journals of removed sandboxes are (default: $SANDBOX_JOURNAL_DIR)")
	flags.StringVar(&a.options.S3.Profile, "s3-profile", "", "the AWS profile for object stores (default: as the AWS CLI finds it)")
	root.AddCommand(
		a.create(), a.run(), a.ls(), a.inspect(), a.attach(), a.exec(), a.start(), a.stop(), a.extend(), a.forward(), a.logs(), a.wait(), a.cp(), a.diff(),
		a.export(), a.forget(), a.fetch(), a.egress(), a.journal(), a.fork(), a.reset(), a.rm(), a.gc(), a.install(),
	)
	for _, command := range root.Commands() {
		// Each line of an example is written without the program's name.
		if command.Example != "" {
			command.Example = text.Indent(command.Example, "  "+name+" ")
		}
	}
	return root
}

// action does something to one sandbox. Among many, each has an app of its own to print through.
type action func(ctx context.Context, a *app, id string, rest []string) error

// onSandbox completes a command whose first argument names a sandbox.
func (a *app) onSandbox(command *cobra.Command, act action) *cobra.Command {
	command.ValidArgsFunction = a.completeName
	command.RunE = func(command *cobra.Command, args []string) error { return a.actOnNamed(command.Context(), args, act) }
	return command
}

func (a *app) actOnNamed(ctx context.Context, args []string, act action) error {
	id, err := a.manager.Find(ctx, args[0])
	if err != nil {
		return err
	}
	return act(ctx, a, id, args[1:])
}

func (a *app) withJSON(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return command
}

// printable is all that is printed as JSON.
type printable interface {
	listing | sandboxRow | inspection | []exportRow | []outcome | []changeRow | forwarding | commandRow |
		[]source.Moved | []egress.Tally | []string | []backend.Collected | record.Event | logRow
}

// printJSON escapes what is not ASCII, since JSON alone lets some control codes through.
func printJSON[T printable](to io.Writer, value T) error {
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

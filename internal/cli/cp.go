package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/transfer"
)

// splitPlace reads NAME:PATH. Anything else is a host path, as is one that begins with "." or "/", or with a drive.
func splitPlace(typed string) (name, path string) {
	name, path, found := strings.Cut(typed, ":")
	if !found || !spec.IsSandboxID(name) && spec.ValidateName(name) != nil {
		return "", typed
	}
	return name, path
}

func (a *app) cp() *cobra.Command {
	var c transfer.Copy
	maxSize := spec.Size(spec.DefaultMaxSize)
	command := &cobra.Command{
		Use: "cp NAME:PATH HOST | HOST NAME:PATH", Short: "Copy files out of a sandbox, or into it", Args: cobra.ExactArgs(2),
		Long: "Copy by the rules of docker cp: into a directory that exists, or else under the given name. DIR/. means\n" +
			"what is in DIR, and - is a tar on standard input or output. Files that go in belong to the sandbox's\n" +
			"user. A stopped sandbox is not started. A copy is not an export, and does not count for the guard.",
		Example:           "cp lab:/workspace/report.pdf .\ncp notes.md lab:/workspace/\ncp lab:/workspace - | tar -t",
		ValidArgsFunction: a.completePlace,
		RunE: func(command *cobra.Command, args []string) error {
			var from, to string
			from, c.From = splitPlace(args[0])
			to, c.To = splitPlace(args[1])
			if c.MaxSize = maxSize.Bytes(); (from == "") == (to == "") || c.From == "" || c.To == "" {
				return usage(errors.New("one side is NAME:PATH, and the other a path on this host or -. Begin a host path that has a colon with ./"))
			}
			return a.actOnNamed(command.Context(), []string{from + to}, func(ctx context.Context, a *app, id string, _ []string) error {
				switch {
				case from == "":
					return a.copyIn(ctx, id, c)
				case c.To != "-":
					return a.manager.CopyOut(ctx, id, c)
				case a.stdout.shown:
					return usage(errors.New("a tar is not for a terminal. Send it to a pipe or a file"))
				}
				// Whatever reads the pipe may print to the same terminal.
				return a.manager.StreamOut(problem.WithReporter(ctx, problem.Reporter{}), id, c, a.stdout)
			})
		},
	}
	command.Flags().BoolVarP(&c.FollowLink, "follow-link", "L", false, "if the source is a link, copy what it leads to")
	command.Flags().Var(checked(&maxSize, spec.SizeOfAtLeast(1)), "max-size", "the most that files coming out may add up to")
	return command
}

func (a *app) copyIn(ctx context.Context, id string, c transfer.Copy) error {
	if problem.Step(ctx, "copying "+c.From); c.From != "-" {
		return a.manager.CopyIn(ctx, id, c, nil)
	}
	archive, done, err := source.Spool(ctx, a.stdin)
	if err != nil {
		return err
	}
	defer done()
	return a.manager.CopyIn(ctx, id, c, archive)
}

package cli

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/changes"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/text"
)

type changeRow struct {
	changes.Change
	Patch string `json:"patch,omitempty"`
}

func (a *app) diff() *cobra.Command {
	var patch, exitCode bool
	command := &cobra.Command{
		Use: "diff NAME [PATH]", Short: "List the files that have changed since the last export, or else since the source", Args: cobra.RangeArgs(1, 2),
		Long: "List the files and links that differ from their last export or, with none, from the image and the source.\n" +
			"With no PATH that is the working directory and all that has been exported. What an export excludes, and\n" +
			"what git ignores in a clone or a git export, is left out. A stopped sandbox is not started.",
		Example: "diff agent\ndiff agent src --patch",
	}
	command.Flags().BoolVarP(&patch, "patch", "p", false, "show the changed lines of text files of up to 1 MiB")
	command.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 1 if anything has changed")
	return a.onSandbox(a.withJSON(command), func(ctx context.Context, a *app, id string, rest []string) error {
		found, err := a.manager.Diff(ctx, id, strings.Join(rest, ""), patch)
		if err != nil {
			return err
		}
		defer found.Close()
		if err := a.printChanges(found, patch); err != nil || !exitCode {
			return err
		}
		return exitAs(min(len(found.Changes), exitFailure))
	})
}

func (a *app) printChanges(found *changes.Result, patch bool) error {
	rows, out := []changeRow{}, bufio.NewWriter(a.stdout)
	colours := map[string]colour{export.Added: green, export.Changed: yellow, export.Removed: red, "+": green, "-": red}
	for _, c := range found.Changes {
		row := changeRow{Change: c}
		if patch {
			row.Patch = found.Patch(c)
		}
		if a.json {
			rows = append(rows, row)
			continue
		} else if !patch {
			fmt.Fprintln(out, a.stdout.paint(colours[c.Kind], fmt.Sprintf("%-8s", c.Kind)), text.Line(c.Path))
		}
		for line := range strings.Lines(row.Patch) {
			line = text.Block(strings.TrimSuffix(line, "\n"))
			if c, marked := colours[line[:min(1, len(line))]]; marked {
				line = a.stdout.paint(c, line)
			}
			fmt.Fprintln(out, line)
		}
	}
	if a.json {
		return printJSON(a.stdout, rows)
	}
	return out.Flush()
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/hclconfig"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

type inspection struct {
	listedSandbox
	Settings spec.Sandbox     `json:"settings"`
	Timebox  *timeboxRow      `json:"timebox"`
	Exports  []declarationRow `json:"exports"`
	Commands []commandRow     `json:"commands"`
}

type timeboxRow struct {
	Budget          spec.Duration `json:"budget,omitempty"`
	Deadline        string        `json:"deadline,omitempty"`
	Grace           spec.Duration `json:"grace"`
	WarnBefore      spec.Duration `json:"warn_before"`
	ExtendedSeconds float64       `json:"extended_seconds"`
}

type declarationRow struct {
	ID          string             `json:"id"`
	Path        string             `json:"path"`
	Destination string             `json:"destination"`
	When        spec.When          `json:"when"`
	Protect     bool               `json:"protect"`
	Status      guard.ExportStatus `json:"status"`
}

func (a *app) inspect() *cobra.Command {
	var asHCL bool
	command := &cobra.Command{
		Use: "inspect NAME", Aliases: []string{"describe"}, Short: "Print a sandbox's settings, budget, exports and commands", Args: cobra.ExactArgs(1),
		Example: "inspect lab\ninspect lab --hcl > main.tf",
	}
	command.Flags().BoolVar(&asHCL, "hcl", false, "print a Terraform configuration that imports it and changes nothing")
	a.withJSON(command).MarkFlagsMutuallyExclusive("json", "hcl")
	return a.onSandbox(command, func(ctx context.Context, a *app, id string, _ []string) error {
		s, err := a.manager.Observe(ctx, id)
		if err != nil {
			return err
		} else if asHCL {
			_, err = a.stdout.Write(hclconfig.Of(s, hclconfig.Provider{Host: a.options.Connection.Host, Context: a.options.Connection.Context, Owner: s.Owner}))
			return err
		}
		found, err := a.examine(ctx, s)
		if err != nil {
			return err
		} else if a.json {
			return printJSON(a.stdout, found)
		}
		return found.print(a.stdout)
	})
}

func (a *app) examine(ctx context.Context, s *sandbox.Sandbox) (found inspection, err error) {
	found = inspection{Settings: s.Spec, Exports: []declarationRow{}, Commands: []commandRow{}}
	if found.listedSandbox, err = a.listed(ctx, s); err != nil {
		return found, err
	}
	if t := s.ActiveTimebox(); t != nil {
		found.Timebox = &timeboxRow{t.Budget, t.Deadline, t.Grace, cmp.Or(t.WarnBefore, spec.DefaultWarnBefore), budget.Seconds(t.Extended)}
	}
	for _, c := range s.Commands() {
		found.Commands = append(found.Commands, commandRowOf(c))
	}
	exports, err := a.manager.ExamineExports(ctx, s, s.Exports...)
	for _, e := range exports {
		found.Exports = append(found.Exports, declarationRow{e.ID, e.Path, e.Target, e.When, e.Protect, e.Status})
	}
	return found, err
}

func (i inspection) print(to io.Writer) error {
	const mostCommands = 20
	err := listing{Sandboxes: []listedSandbox{i.listedSandbox}}.print(to)
	settings := [][]string{{"SETTING", "VALUE"}}
	for name, value := range hclconfig.Settings(i.Settings) {
		settings = append(settings, []string{name, fmt.Sprintf("%.200s", value)})
	}
	slices.SortFunc(settings[1:], slices.Compare)
	timebox := [][]string{{"BUDGET", "DEADLINE", "EXTENDED"}}
	if t := i.Timebox; t != nil {
		timebox = append(timebox, []string{cmp.Or(string(t.Budget), "-"), cmp.Or(t.Deadline, "-"), roughSeconds(t.ExtendedSeconds)})
	}
	exports := [][]string{{"EXPORT", "TO", "WHEN", "STATUS"}}
	for _, e := range i.Exports {
		exports = append(exports, []string{e.Path, e.Destination, string(e.When), string(e.Status)})
	}
	commands := [][]string{{"COMMAND", "PROGRAM", "STARTED", "STATUS"}}
	for n, c := range i.Commands {
		status := string(c.Status)
		if c.Status == wire.Failed {
			status += fmt.Sprintf(" (%d)", *c.ExitCode)
		}
		if n >= len(i.Commands)-mostCommands || c.Status == wire.Running {
			commands = append(commands, []string{c.ID, c.Program, c.StartedAt.Local().Format(time.DateTime), status})
		}
	}
	return errors.Join(err, printFurtherTables(to, settings, timebox, exports, commands))
}

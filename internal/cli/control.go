package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/units"
)

func (a *app) printState(s *sandbox.Sandbox, err error) error {
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(a.stdout, rowOf(s))
	}
	rows := [][]string{{fmt.Sprintf("Sandbox %s is %s.", s.Label(), rowOf(s).state())}}
	for _, port := range slices.Sorted(maps.Keys(s.State.Endpoints)) {
		rows = append(rows, []string{"  " + port + " -> " + s.State.Endpoints[port]})
	}
	return printTable(a.stdout, rows)
}

func (a *app) start() *cobra.Command {
	command := &cobra.Command{Use: "start NAME", Short: "Wake a sandbox for one warm window", Args: cobra.ExactArgs(1)}
	return a.onSandbox(a.withJSON(command), func(ctx context.Context, id string, _ []string) error {
		return a.printState(a.manager.Start(ctx, id))
	})
}

func (a *app) stop() *cobra.Command {
	command := &cobra.Command{
		Use: "stop NAME", Short: "End a sandbox's sessions and freeze its budget", Args: cobra.ExactArgs(1),
		Long: "End a sandbox's sessions and freeze its budget. Its files are kept, unless it is ephemeral\nand the guard allows its disk to be reclaimed.",
	}
	return a.onSandbox(a.withJSON(command), func(ctx context.Context, id string, _ []string) error {
		return a.printState(a.manager.Stop(ctx, id))
	})
}

func (a *app) wait() *cobra.Command {
	var export bool
	var timeout durationFlag
	command := &cobra.Command{Use: "wait NAME", Short: "Block until a sandbox's commands and sessions have ended", Args: cobra.ExactArgs(1)}
	command.Flags().BoolVar(&export, "export", false, "then take the declared exports")
	command.Flags().Var(&timeout, "timeout", "give up after this long, with exit code 124")
	return a.onSandbox(a.withJSON(command), func(ctx context.Context, id string, _ []string) error {
		waiting := ctx
		if timeout > 0 {
			var cancel context.CancelFunc
			waiting, cancel = context.WithTimeoutCause(ctx, time.Duration(timeout), exitError{exitTimeout, fmt.Errorf("sandbox %s is still at work after %s", id, &timeout)})
			defer cancel()
		}
		s, err := a.manager.Wait(waiting, id)
		if err != nil || !export {
			return a.printState(s, err)
		}
		return a.takeExports(ctx, func(ctx context.Context) ([]guard.Export, error) { return a.manager.Retake(ctx, id, "", "") })
	})
}

func (a *app) gc() *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use: "gc", Short: "Remove what has expired, reclaim ephemeral disks and clear what killed runs left", Args: cobra.NoArgs,
		Long: "Take the final exports of sandboxes that have been stopped for their expires_after, and remove them.\n" +
			"One that the guard refuses stays, and the exit code is then 3. Also reclaim the disks of stopped\n" +
			"ephemeral sandboxes, free expired workspaces and deleted templates, and clear what killed runs left.\n" +
			"It touches only objects of exactly the owner that is set, or of no owner if none is.",
		RunE: func(command *cobra.Command, _ []string) error {
			collected, err := a.manager.GC(command.Context(), dryRun)
			if a.json {
				return errors.Join(err, printJSON(a.stdout, append([]backend.Collected{}, collected...)))
			}
			verb := "removed"
			if dryRun {
				verb = "would remove"
			}
			var rows [][]string
			for _, item := range collected {
				rows = append(rows, []string{verb, item.Kind, item.Name})
			}
			if len(rows) == 0 && err == nil {
				rows = [][]string{{"Nothing to collect."}}
			}
			return errors.Join(err, printTable(a.stdout, rows))
		},
	}
	command.Flags().BoolVarP(&dryRun, "dry-run", "n", false, "only say what would be removed")
	return a.withJSON(command)
}

// durationFlag is a duration as HCL spells it, days included.
type durationFlag time.Duration

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if *d == 0 {
		return ""
	}
	return units.FormatDuration(time.Duration(*d))
}

func (d *durationFlag) Set(s string) error {
	parsed, err := units.ParseDuration(s)
	*d = durationFlag(parsed)
	return err
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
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
	command := &cobra.Command{Use: "start NAME", Short: "Wake a sandbox for one warm window", Example: "start lab\nstart --label class=go"}
	return a.onMany(command, many{rest: noMore}, func(ctx context.Context, a *app, id string, _ []string) error {
		return a.printState(a.manager.Start(ctx, id))
	})
}

func (a *app) stop() *cobra.Command {
	command := &cobra.Command{
		Use: "stop NAME", Short: "End a sandbox's sessions and freeze its budget", Example: "stop lab\nstop --all",
		Long: "End a sandbox's sessions and freeze its budget. Its files are kept, unless it is ephemeral\nand the guard allows its disk to be deleted.",
	}
	question := func(all []*sandbox.Sandbox) string {
		if all = slices.DeleteFunc(slices.Clone(all), func(s *sandbox.Sandbox) bool { return s.Spec.OnStop != spec.OnStopReclaim }); len(all) == 0 {
			return ""
		}
		return "A stop discards the disks of " + namesOf(all) + ", which are ephemeral. Go on?"
	}
	return a.onMany(command, many{rest: noMore, question: question}, func(ctx context.Context, a *app, id string, _ []string) error {
		return a.printState(a.manager.Stop(ctx, id))
	})
}

func (a *app) extend() *cobra.Command {
	var by durationFlag
	command := &cobra.Command{
		Use: "extend NAME DURATION", Short: "Add to a sandbox's budget and deadline",
		Long:    "Add to a sandbox's budget and deadline. Its timebox stays as it is written, so a plan shows no\nchange. A keep_alive sandbox whose time was spent starts again.",
		Example: "extend lab 30m\nextend --label class=go 10m",
	}
	duration := func(_ *cobra.Command, rest []string) error {
		return cmp.Or(spec.ValidatePositiveDuration(rest[0]), by.Set(rest[0]))
	}
	return a.onMany(command, many{rest: cobra.MatchAll(cobra.ExactArgs(1), duration)}, func(ctx context.Context, a *app, id string, _ []string) error {
		s, err := a.manager.Extend(ctx, id, time.Duration(by))
		if err != nil || a.json {
			return a.printState(s, err)
		}
		left, _ := s.Allowance()
		return printTable(a.stdout, [][]string{{fmt.Sprintf("Sandbox %s has %s left.", s.Label(), units.RoughDuration(left.Remaining))}})
	})
}

func (a *app) wait() *cobra.Command {
	var export, exitCode bool
	var timeout durationFlag
	command := &cobra.Command{
		Use: "wait NAME", Short: "Block until a sandbox's commands and sessions have ended",
		Example: "wait agent --export --exit-code\nwait --all --timeout 1h",
	}
	command.Flags().BoolVar(&export, "export", false, "then take the declared exports")
	command.Flags().BoolVar(&exitCode, "exit-code", false, "exit as the last detached command did")
	command.Flags().Var(&timeout, "timeout", "give up after this long, with exit code 124")
	began := time.Now()
	return a.onMany(command, many{rest: noMore}, func(ctx context.Context, a *app, id string, _ []string) error {
		waiting := ctx
		if timeout > 0 {
			var cancel context.CancelFunc
			overdue := exitError{exitTimeout, fmt.Errorf("sandbox %s is still at work after %s", id, &timeout)}
			waiting, cancel = context.WithDeadlineCause(ctx, began.Add(time.Duration(timeout)), overdue)
			defer cancel()
		}
		s, err := a.manager.Wait(waiting, id)
		if err != nil || !export {
			err = a.printState(s, err)
		} else {
			err = a.printExports(a.manager.Retake(ctx, id, "", ""))
		}
		if err != nil || !exitCode {
			return err
		}
		last, err := a.manager.LastDetached(ctx, s)
		return cmp.Or(err, exitOf(last))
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
		Example: "gc --dry-run",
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

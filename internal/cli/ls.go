package cli

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/sandbox"
)

func (a *app) ls() *cobra.Command {
	var all, watch bool
	var filter lifecycle.Filter
	command := &cobra.Command{
		Use: "ls [NAME]", Aliases: []string{"ps", "list"}, Short: "List sandboxes, workspaces and templates",
		Long:    "List sandboxes with their status, the budget left and whether a destroy would pass now,\nworkspaces and templates, with the time until any of them expires. If an owner is set, only that\nowner's are listed.",
		Example: "ls\nls --watch --label class=go",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: a.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			if !all {
				filter.Owner = a.manager.Owner()
			}
			list := func(to io.Writer) error {
				found, err := a.gather(command.Context(), filter, args)
				if err != nil {
					return err
				} else if a.json {
					return printJSON(to, found)
				}
				return found.print(to)
			}
			if watch {
				return a.watch(command.Context(), list)
			}
			return list(a.stdout)
		},
	}
	command.Flags().BoolVarP(&all, "all", "a", false, "list those of every owner")
	command.Flags().BoolVarP(&watch, "watch", "w", false, "keep the list up to date; in a pipe, print it whenever it changes")
	a.labelFlag(command, (*pairsFlag)(&filter.Labels), "list only sandboxes with this label; may be repeated")
	return a.withJSON(command)
}

// watch shows what list prints, until it is interrupted.
func (a *app) watch(ctx context.Context, list func(io.Writer) error) error {
	const clearScreen = "\x1b[H\x1b[2J"
	var shown string
	err := poll.Until(ctx, time.Second, poll.Forever, func() (bool, error) {
		var next strings.Builder
		if a.stdout.shown && !a.json {
			next.WriteString(clearScreen)
		}
		err := list(&next)
		if err == nil && next.String() != shown {
			shown = next.String()
			_, err = io.WriteString(a.stdout, shown)
		}
		return false, err
	})
	if ctx.Err() != nil {
		return exitAs(exitInterrupted)
	}
	return err
}

// observe gives the sandbox that is named, or else all of an owner's. In that case it also fills in the other lists.
func (a *app) observe(ctx context.Context, filter lifecycle.Filter, names []string, found *listing) ([]*sandbox.Sandbox, error) {
	if len(names) > 0 {
		id, err := a.manager.Find(ctx, names[0])
		if err != nil {
			return nil, err
		}
		s, err := a.manager.Glance(ctx, id)
		return []*sandbox.Sandbox{s}, err
	}
	if len(filter.Labels) > 0 {
		return a.manager.List(ctx, filter)
	}
	workspaces, err := a.manager.ListWorkspaces(ctx, filter.Owner)
	if err != nil {
		return nil, err
	}
	for _, w := range workspaces {
		found.Workspaces = append(found.Workspaces, workspaceRowOf(w))
	}
	templates, err := a.manager.ListTemplates(ctx, filter.Owner)
	if err != nil {
		return nil, err
	}
	for _, t := range templates {
		found.Templates = append(found.Templates, templateRow{
			ID: t.ID, Name: t.Spec.Name, Owner: t.Owner, Retain: t.Spec.Retain, Deleted: t.Deleted, SizeBytes: t.Size, BuiltAt: t.BuiltAt,
		})
	}
	return a.manager.List(ctx, filter)
}

func (a *app) gather(ctx context.Context, filter lifecycle.Filter, names []string) (listing, error) {
	found := listing{Workspaces: []workspaceRow{}, Templates: []templateRow{}}
	sandboxes, err := a.observe(ctx, filter, names, &found)
	if err != nil {
		return listing{}, err
	}
	found.Sandboxes = make([]listedSandbox, len(sandboxes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, s := range sandboxes {
		group.Go(func() (err error) {
			found.Sandboxes[i], err = a.listed(ctx, s)
			return err
		})
	}
	return found, group.Wait()
}

func (a *app) listed(ctx context.Context, s *sandbox.Sandbox) (listedSandbox, error) {
	outlook, err := a.manager.Outlook(ctx, s)
	return listedSandbox{
		sandboxRow: rowOf(s), SafeToDestroy: len(outlook.BlockedBy) == 0,
		BlockedBy: append([]string{}, outlook.BlockedBy...), PendingExports: append([]string{}, outlook.PendingExports...),
	}, err
}

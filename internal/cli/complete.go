package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/connect"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
)

type choices func(context.Context, *lifecycle.Manager) ([]string, error)

// completing offers nothing if the engine does not answer.
func (a *app) completing(list choices) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) (all []cobra.Completion, _ cobra.ShellCompDirective) {
		if manager, err := connect.Open(a.options); err == nil {
			defer manager.Close()
			all, _ = list(problem.Quiet(command.Context()), manager)
		}
		// A shell would act on some of what anybody who can reach the engine may put in a label.
		all = slices.DeleteFunc(all, func(word string) bool { return !strings.HasPrefix(word, typed) || text.Shell(word) != word })
		slices.Sort(all)
		return slices.Compact(all), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) completeName(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completing(func(ctx context.Context, m *lifecycle.Manager) ([]string, error) { return m.Names(ctx) })(command, args, typed)
}

// completePlace offers NAME:, or else leaves the host's files to the shell.
func (a *app) completePlace(command *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names, _ := a.completeName(command, nil, typed)
	for i := range names {
		names[i] += ":"
	}
	if len(names) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return names, cobra.ShellCompDirectiveNoSpace
}

func labelsInUse(ctx context.Context, m *lifecycle.Manager) (labels []string, err error) {
	all, err := m.List(ctx, lifecycle.Filter{Owner: m.Owner()})
	for _, s := range all {
		labels = append(labels, spec.Pairs(s.Spec.Labels)...)
	}
	return labels, err
}

func templateNames(ctx context.Context, m *lifecycle.Manager) (names []string, err error) {
	all, err := m.ListTemplates(ctx, m.Owner())
	for _, t := range all {
		if !t.Deleted {
			names = append(names, cmp.Or(t.Spec.Name, t.ID))
		}
	}
	return names, err
}

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

func (a *app) fork() *cobra.Command {
	command := &cobra.Command{
		Use: "fork NAME NEW", Short: "Make a new sandbox with a copy of a sandbox's disk",
		Long: "Make a sandbox named NEW with a copy of the disk as it is now, and the same settings. It has\n" +
			"an unused budget, no published ports and no exports, and is in no Terraform state.",
		Example: "fork lab lab-experiment",
		Args:    cobra.MatchAll(cobra.ExactArgs(2), func(_ *cobra.Command, args []string) error { return spec.ValidateName(args[1]) }),
	}
	return a.onSandbox(a.withJSON(command), func(ctx context.Context, a *app, id string, rest []string) error {
		return a.printState(a.manager.Fork(ctx, id, rest[0]))
	})
}

func (a *app) reset() *cobra.Command {
	var keepWorkdir bool
	command := &cobra.Command{
		Use: "reset NAME", Short: "Give a sandbox a fresh disk, if the guard allows", Example: "reset lab --keep-workdir\nreset --label class=go --yes",
		Long: "Give a sandbox a fresh disk, made as its first was. It keeps its ID, its exports and the time\n" +
			"that it has used. The old disk passes the same guard as in a destroy.",
	}
	command.Flags().BoolVar(&keepWorkdir, "keep-workdir", false, "carry the working directory over to the fresh disk")
	question := func(all []*sandbox.Sandbox) string { return "Discard the disks of " + namesOf(all) + "?" }
	return a.onMany(command, many{rest: noMore, question: question}, func(ctx context.Context, a *app, id string, _ []string) error {
		return a.printState(a.manager.Reset(ctx, id, keepWorkdir))
	})
}

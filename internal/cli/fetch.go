package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/source"
)

func (a *app) fetch() *cobra.Command {
	command := &cobra.Command{
		Use: "fetch NAME", Short: "Bring the remote's branches into a sandbox as origin/*", Args: cobra.ExactArgs(1),
		Long: "Fetch on this host, from the sandbox's source.git_repository and the repositories that it exports\n" +
			"to, and update origin/* in the sandbox. No file and no local branch changes, and the sandbox\n" +
			"needs no network and no credentials. A stopped one is not started.",
		Example: "fetch agent\nexec agent -- git merge origin/task",
	}
	return a.onSandbox(a.withJSON(command), func(ctx context.Context, a *app, id string, _ []string) error {
		moved, err := a.manager.Fetch(ctx, id)
		if a.json {
			return errors.Join(err, printJSON(a.stdout, append([]source.Moved{}, moved...)))
		}
		var rows [][]string
		for _, m := range moved {
			rows = append(rows, []string{m.Path, m.Ref, fmt.Sprintf("%.12s -> %.12s", cmp.Or(m.From, "new"), m.To)})
		}
		if len(rows) == 0 && err == nil {
			rows = [][]string{{"Already up to date."}}
		}
		return errors.Join(err, printTable(a.stdout, rows))
	})
}

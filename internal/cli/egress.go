package cli

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/supervisor/egress"
)

func (a *app) egress() *cobra.Command {
	var suggest bool
	command := &cobra.Command{
		Use: "egress NAME", Short: "List the connections that a sandbox's gateway allowed and denied", Args: cobra.ExactArgs(1),
		Long: "List where a sandbox with egress has connected or tried to, over its whole life. A target with no\n" +
			"port was only looked up. The sandbox chose these names, so read a suggestion before you use it.",
		Example: "egress agent\negress agent --suggest",
	}
	command.Flags().BoolVar(&suggest, "suggest", false, "print an allow list that covers all that was tried")
	return a.onSandbox(a.withJSON(command), func(ctx context.Context, a *app, id string, _ []string) error {
		s, err := a.manager.Observe(ctx, id)
		if err != nil {
			return err
		}
		tallies, err := a.manager.Traffic(ctx, s)
		switch {
		case err != nil:
			return err
		case suggest:
			return a.printAllowList(s.Spec.Egress.Rules().Suggest(tallies))
		case a.json:
			return printJSON(a.stdout, append([]egress.Tally{}, tallies...))
		}
		rows := [][]string{{"TARGET", "VERDICT", "COUNT", "LAST", "WHY"}}
		for _, t := range tallies {
			rows = append(rows, []string{hostAndPort(t.Host, t.Port), string(t.Verdict), strconv.Itoa(t.Count), t.Last.Local().Format("2006-01-02 15:04:05"), t.Reason})
		}
		return printTable(a.stdout, rows)
	})
}

func (a *app) printAllowList(rules []string) error {
	if a.json {
		return printJSON(a.stdout, append([]string{}, rules...))
	}
	list := "allow = [\n"
	for _, rule := range rules {
		list += fmt.Sprintf("  %q,\n", rule)
	}
	_, err := fmt.Fprintln(a.stdout, list+"]")
	return err
}

func hostAndPort(host string, port int) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/text"
)

func (a *app) journal() *cobra.Command {
	var timeline bool
	command := &cobra.Command{
		Use: "journal NAME", Short: "Print a sandbox's history, also after its removal", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeName,
		Example: "journal lab --timeline",
		RunE: func(command *cobra.Command, args []string) error {
			events, err := a.manager.History(command.Context(), args[0])
			if err != nil {
				return err
			}
			if timeline {
				_, err = fmt.Fprint(a.stdout, drawTimeline(spansOf(events, time.Now())))
				return err
			}
			var rows [][]string
			for _, event := range events {
				if !a.json {
					rows = append(rows, []string{event.Time.Local().Format("2006-01-02 15:04:05.000"), string(event.Kind), describe(event)})
				} else if err := printJSON(a.stdout, event); err != nil {
					return err
				}
			}
			return printTable(a.stdout, rows)
		},
	}
	command.Flags().BoolVar(&timeline, "timeline", false, "draw active, warm and stopped time")
	a.withJSON(command).MarkFlagsMutuallyExclusive("json", "timeline")
	return command
}

func describe(e record.Event) string {
	parts := []string{e.ID, e.Name, e.Path, hostAndPort(e.Host, e.Port), e.Status, e.Reason}
	if e.ExitCode != nil {
		parts = append(parts, "exit "+strconv.Itoa(*e.ExitCode))
	}
	if e.DurationSeconds != nil {
		lead := "after "
		if e.Kind == record.Extended {
			lead = "by "
		}
		parts = append(parts, lead+roughSeconds(*e.DurationSeconds))
	}
	if e.UsedSeconds != nil {
		parts = append(parts, "used "+roughSeconds(*e.UsedSeconds))
	}
	if e.Count > 0 {
		parts = append(parts, text.Count(e.Count, "event"))
	}
	return strings.Join(slices.DeleteFunc(append(parts, e.Detail), func(part string) bool { return part == "" }), "  ")
}

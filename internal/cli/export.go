package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/units"
)

type exportRow struct {
	Path         string `json:"path"`
	Skipped      bool   `json:"skipped"`
	OutputPath   string `json:"output_path,omitempty"`
	SHA256       string `json:"sha256,omitempty"`
	Commit       string `json:"commit,omitempty"`
	PushedBranch string `json:"pushed_branch,omitempty"`
	FileCount    int    `json:"file_count"`
	SizeBytes    int64  `json:"size_bytes"`
}

func exportRowOf(e guard.Export) exportRow {
	r := e.Receipt
	if r == nil || r.Skipped {
		return exportRow{Path: e.Path, Skipped: true}
	}
	row := exportRow{Path: e.Path, OutputPath: e.Output, SHA256: r.SHA256, FileCount: r.Files, SizeBytes: r.Bytes}
	if r.Push != nil {
		row.Commit, row.PushedBranch = r.Push.Commit, e.PushedBranch()
	}
	return row
}

func (a *app) export() *cobra.Command {
	config := spec.DefaultExport()
	var ifMissing string
	command := &cobra.Command{
		Use: "export NAME [PATH] [--to DESTINATION]", Short: "Take the declared exports again, or declare and take a new one",
		Long: "With NAME alone, take every declared export again, and with PATH those of that path. A relative\n" +
			"destination means the directory that Terraform last resolved it to on this host; NAME --to DIR\n" +
			"sets that. With PATH and --to, declare and take a new export, which guards the sandbox\n" +
			"until `forget` ends it. A stopped sandbox is not started. With --label or --all, each sandbox gets\na folder of its name in the destination.",
		Example: "export lab\nexport lab /workspace --to backup --exclude '**/node_modules'\n" +
			"export lab /workspace --to s3://results/lab\nexport --label class=go /workspace --to handed-in",
	}
	flags := command.Flags()
	flags.StringVar(&config.Destination, "to", "", "the host directory, or s3://bucket/prefix, to copy into")
	flags.StringVar(&config.Format, "format", spec.Formats[0], strings.Join(spec.Formats, ", "))
	flags.StringArrayVar(&config.Exclude, "exclude", nil, "a pattern to leave out; may be repeated")
	flags.StringVar(&ifMissing, "if-missing", "error", "error, or skip to accept an absent or empty path")
	flags.BoolVar(&config.Overwrite, "overwrite", false, "replace an earlier export instead of setting it aside")
	flags.StringVar((*string)(&config.MaxSize), "max-size", spec.DefaultMaxSize, "the most that the files may add up to")
	return a.onMany(command, many{rest: cobra.MaximumNArgs(1)}, func(ctx context.Context, a *app, id string, rest []string) error {
		config := config
		if config.Destination != "" && a.among != "" {
			config.Destination = strings.TrimSuffix(config.Destination, "/") + "/" + a.among
		}
		config.Path, config.SkipMissing = strings.Join(rest, ""), ifMissing == "skip"
		if config.Destination != "" {
			if err := spec.ValidatePlace(config.Destination); err != nil {
				return usage(fmt.Errorf("--to: %w", err))
			}
		}
		if config.Path == "" || config.Destination == "" {
			if slices.ContainsFunc([]string{"format", "exclude", "if-missing", "overwrite", "max-size"}, flags.Changed) {
				return usage(errors.New("those flags are for a new export, which takes PATH and --to. A declared one keeps its own settings"))
			}
			return a.printExports(a.manager.Retake(ctx, id, config.Path, config.Destination))
		}
		if err := validateExport(config, ifMissing); err != nil {
			return usage(err)
		}
		return a.printExports(a.manager.DeclareAndTake(ctx, id, config))
	})
}

func validateExport(config spec.Export, ifMissing string) error {
	_, err := units.ParseSize(string(config.MaxSize))
	problems := []error{err, spec.ValidateStoredPath(config.Path)}
	if !slices.Contains(spec.Formats, config.Format) {
		problems = append(problems, fmt.Errorf("--format is one of %s, not %q", strings.Join(spec.Formats, ", "), config.Format))
	}
	if ifMissing != "error" && ifMissing != "skip" {
		problems = append(problems, fmt.Errorf("--if-missing is error or skip, not %q", ifMissing))
	}
	for _, pattern := range config.Exclude {
		problems = append(problems, export.ValidatePattern(pattern))
	}
	return errors.Join(problems...)
}

func (a *app) printExports(taken []guard.Export, err error) error {
	rows, lines := []exportRow{}, [][]string{}
	for _, e := range taken {
		rows, lines = append(rows, exportRowOf(e)), append(lines, []string{e.Summary()})
	}
	if a.json {
		return errors.Join(err, printJSON(a.stdout, rows))
	}
	return errors.Join(err, printTable(a.stdout, lines))
}

func (a *app) forget() *cobra.Command {
	var to string
	command := &cobra.Command{
		Use: "forget NAME PATH [--to DESTINATION]", Short: "End the declared exports of a path", Args: cobra.ExactArgs(2),
		Long: "End every declared export of a path, and waive that path for required_exports too. With --to,\n" +
			"end only the export that goes there, and waive nothing. No file is deleted. While an ended\n" +
			"export's block is in a configuration each plan warns, and the next apply declares it again.",
		Example: "forget lab /workspace/scratch",
	}
	command.Flags().StringVar(&to, "to", "", "the host directory, s3:// URL or REPOSITORY#BRANCH, of the one export to end")
	return a.onSandbox(command, func(ctx context.Context, a *app, id string, rest []string) error {
		if command.Flags().Changed("to") && to == "" {
			return usage(errors.New("--to is empty. Name a destination, or leave it out to end every export of the path"))
		}
		ended, err := a.manager.Forget(ctx, id, rest[0], to)
		if err != nil {
			return err
		}
		var lines [][]string
		for _, e := range ended.Exports {
			lines = append(lines, []string{fmt.Sprintf("Ended the export %s -> %s.", e.Path, cmp.Or(e.Output, e.Destination))})
		}
		for _, required := range ended.Required {
			lines = append(lines, []string{fmt.Sprintf("Waived %s in required_exports.", required)})
		}
		if to == "" {
			lines = append(lines, []string{fmt.Sprintf("%s is no longer guarded in %s.", rest[0], id)})
		}
		return printTable(a.stdout, lines)
	})
}

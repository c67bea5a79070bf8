package lifecycle_test

import (
	"context"
	"flag"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/memory"
	"terraform-provider-sandbox/internal/exporter"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// labState is what Terraform's state would hold.
type labState struct {
	id, timeboxID string
	config        spec.Sandbox
	exports       []*exportBlock
}

// exportBlock is an export's resource.
type exportBlock struct {
	spec.Export
	id string
}

// exportOf has the provider's defaults.
func exportOf(path string) *exportBlock {
	return &exportBlock{Export: spec.Export{
		Path: path, Destination: "out", Format: spec.FormatDirectory, When: spec.WhenApply, Protect: true, MaxSize: spec.DefaultMaxSize,
	}}
}

type setting = func(*spec.Sandbox)

func disposable(s *spec.Sandbox) { s.Disposable = true }
func keptAlive(s *spec.Sandbox)  { s.Mode = wire.ModeKeepAlive }
func ephemeral(s *spec.Sandbox)  { s.OnStop = spec.OnStopReclaim }

func requiring(paths ...string) setting { return func(s *spec.Sandbox) { s.RequiredExports = paths } }

// create makes the lab's sandbox. It has the provider's defaults, but is named "lab" and stops after each command.
func (l *lab) create(settings ...setting) answer {
	l.config = spec.Sandbox{
		Name: "lab", Image: memory.Image, Pull: spec.PullMissing, Mode: wire.ModeStopped, WarmWindow: "2m", PresenceAware: true,
		IdleTimeout: "30m", OnStop: spec.OnStopKeep, Workdir: "/workspace", Network: "none", PIDsLimit: 4096, NoNewPrivileges: true,
	}
	return l.createAgain(settings...)
}

// createAgain makes a sandbox with the last one's settings, and these.
func (l *lab) createAgain(settings ...setting) answer {
	for _, set := range settings {
		set(&l.config)
	}
	return l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error {
		s, err := m.Create(ctx, l.config)
		if l.id = ""; s != nil {
			l.id = s.ID
		}
		return err
	})
}

func (l *lab) update(settings ...setting) answer {
	for _, set := range settings {
		set(&l.config)
	}
	return l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error {
		_, err := m.Update(ctx, l.id, l.config)
		return err
	})
}

// declare creates or updates exports.
func (l *lab) declare(blocks ...*exportBlock) answer {
	return l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error {
		for _, block := range blocks {
			found, err := m.Declare(ctx, l.id, block.id, block.Export)
			if err != nil {
				return err
			}
			if block.id = found.ID; !slices.Contains(l.exports, block) {
				l.exports = append(l.exports, block)
			}
		}
		return nil
	})
}

func (l *lab) releaseExports(ctx context.Context, m *lifecycle.Manager) error {
	for ; len(l.exports) > 0; l.exports = l.exports[1:] {
		if err := m.Release(ctx, l.id, l.exports[0].id, l.exports[0].Export); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) refresh(ctx context.Context, m *lifecycle.Manager) error {
	_, err := m.Refresh(ctx, l.id, l.config.Source)
	for i := 0; i < len(l.exports) && err == nil; i++ {
		_, _, err = m.RefreshExport(ctx, l.id, l.exports[i].id, l.exports[i].Export)
	}
	return err
}

// planRemoval is the plan of a destroy or a replacement.
func (l *lab) planRemoval() answer {
	return l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error {
		if err := l.refresh(ctx, m); err != nil {
			return err
		}
		return m.CheckRemoval(ctx, l.id)
	})
}

// destroy takes the steps of `terraform destroy`.
func (l *lab) destroy() answer {
	planned := l.planRemoval()
	if planned.err != nil {
		return planned
	}
	applied := l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error {
		if err := l.releaseExports(ctx, m); err != nil {
			return err
		}
		return m.Destroy(ctx, l.id)
	})
	applied.text = planned.text + applied.text
	return applied
}

// setBudget creates or updates the timebox.
func (l *lab) setBudget(budget spec.Duration) answer {
	return l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error {
		s, err := m.SetTimebox(ctx, l.id, record.Timebox{ID: l.timeboxID, Budget: budget, Grace: "2s"})
		if err == nil {
			l.timeboxID = s.Timebox.ID
		}
		return err
	})
}

func (l *lab) deleteTimebox() answer {
	defer func() { l.timeboxID = "" }()
	return l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error { return m.LiftTimebox(ctx, l.id, l.timeboxID) })
}

// cli runs a subcommand on the lab's sandbox.
func (l *lab) cli(name string, args ...string) answer {
	l.Helper()
	return l.subcommand(name, l.id, args...)
}

// subcommand knows those that remedies name.
func (l *lab) subcommand(name, id string, args ...string) answer {
	l.Helper()
	config := exportOf("").Export
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		config.Path, args = args[0], args[1:]
	}
	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.Bool("yes", false, "")
	flags.StringVar(&config.Destination, "to", "", "")
	flags.Func("if-missing", "", func(value string) error { config.SkipMissing = value == "skip"; return nil })
	flags.Func("exclude", "", func(value string) error { config.Exclude = append(config.Exclude, value); return nil })
	l.must(flags.Parse(args))
	return l.asCLI(func(ctx context.Context, m *lifecycle.Manager) (err error) {
		switch {
		case name == "export" && config.Path != "" && config.Destination != "":
			_, err = m.DeclareAndTake(ctx, id, config)
		case name == "export":
			_, err = m.Retake(ctx, id, config.Path, config.Destination)
		case name == "forget":
			_, err = m.Forget(ctx, id, config.Path, config.Destination)
		case name == "fetch":
			_, err = m.Fetch(ctx, id)
		case name == "gc":
			_, err = m.GC(ctx, false)
		case name == "rm":
			err = m.Destroy(ctx, id)
		case name == "start":
			_, err = m.Start(ctx, id)
		case name == "stop":
			_, err = m.Stop(ctx, id)
		default:
			l.Errorf("there is no subcommand %q", name)
		}
		return err
	})
}

// gc gives what it collected, as "kind name".
func (l *lab) gc(dryRun bool) (collected []string) {
	l.Helper()
	l.asCLI(func(ctx context.Context, m *lifecycle.Manager) error {
		items, err := m.GC(ctx, dryRun)
		for _, item := range items {
			// Temporary files are the host's, and may be another test's.
			if item.Kind != "temporary file" {
				collected = append(collected, item.Kind+" "+item.Name)
			}
		}
		return err
	}).ok()
	return collected
}

func (l *lab) observe() (s *sandbox.Sandbox) {
	l.Helper()
	l.asCLI(func(ctx context.Context, m *lifecycle.Manager) (err error) {
		s, err = m.Observe(ctx, l.id)
		return err
	}).ok()
	return s
}

// outlook is what `ls` goes by.
func (l *lab) outlook() (outlook exporter.Outlook) {
	l.Helper()
	l.asCLI(func(ctx context.Context, m *lifecycle.Manager) error {
		s, err := m.Glance(ctx, l.id)
		if err == nil {
			outlook, err = m.Outlook(ctx, s)
		}
		return err
	}).ok()
	return outlook
}

// blockedBy requires a listing to give just these causes.
func (l *lab) blockedBy(words ...string) {
	l.Helper()
	expect(l, "the causes", strings.Join(l.outlook().BlockedBy, ", "), strings.Join(words, ", "))
}

// journalled counts the events of a kind.
func (l *lab) journalled(kind record.Kind) int {
	l.Helper()
	return len(slices.DeleteFunc(l.observe().Journal.Events, func(e record.Event) bool { return e.Kind != kind }))
}

// noRecords requires that the back end has no record of a kind, and so nothing else of it.
func (l *lab) noRecords(kind backend.Kind) {
	l.Helper()
	client := l.engine.Client(l.owner)
	defer client.Close()
	records, err := client.ListRecords(l.Context(), backend.Ref{Kind: kind})
	l.must(err)
	expect(l, "records left", len(records), 0)
}

// standing says how an export's resource stands in a refresh.
func (l *lab) standing(block *exportBlock) (status guard.ExportStatus) {
	l.Helper()
	l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error {
		found, standing, err := m.RefreshExport(ctx, l.id, block.id, block.Export)
		if status = found.Status; standing != lifecycle.Declared {
			l.Errorf("the record has the export of %s otherwise than the state", block.Path)
		}
		return err
	}).ok()
	return status
}

// planIsEmpty requires a refresh to find nothing that an apply would mend.
func (l *lab) planIsEmpty() {
	l.Helper()
	l.asTerraform(l.refresh).ok()
	expect(l, "needs a start", l.observe().NeedsStart(), false)
	for _, block := range l.exports {
		expect(l, "the export of "+block.Path, l.standing(block), guard.Current)
	}
}

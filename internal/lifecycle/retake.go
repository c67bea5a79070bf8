package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/declaration"
	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/exporter"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// Retake takes a sandbox's declared exports again, or those of one path. to is
// the directory for a relative destination that this host has not seen.
// It goes on past a failure, and returns what it took with the errors.
func (m *Manager) Retake(ctx context.Context, id, only, to string) (taken []guard.Export, err error) {
	_, err = m.withExports(ctx, id, func(ctx context.Context, tx *txn, x *exporter.Exporter) error {
		wanted := func(d record.Declaration) bool {
			return declaration.InForce(d, m.run.ID) && (only == "" || paths.Same(d.Path, only))
		}
		if spec.IsObjectURL(to) {
			return problem.New("Path needed", "An export to an object store takes a path, such as the working directory:\n  %s",
				m.commandLine("export", id, guard.WorkPath(tx.doc()), "--to", to))
		} else if !slices.ContainsFunc(tx.Exports, wanted) {
			return problem.New("No export is declared", "Sandbox %s declares no such export. Name a path and a directory:\n  %s",
				tx.Label(), m.commandLine("export", id, cmp.Or(only, guard.WorkPath(tx.doc())), "--to", exporter.SuggestedDir(tx.doc())))
		}
		if err := tx.assignRelativeDir(to); err != nil {
			return err
		}
		var failures []error
		for i := range tx.Exports {
			// What went with a lost sandbox's disk is past taking, and an error only if all of it did.
			if decl := &tx.Exports[i]; wanted(*decl) && (x.Reaches(decl.Path) || !x.Reaches(tx.Spec.Workdir)) {
				if err := x.Take(ctx, tx.locked(), decl); err != nil {
					failures = append(failures, err)
				} else {
					taken = append(taken, m.describe(id, *decl))
				}
			}
		}
		return errors.Join(append(failures, tx.saveAnyway(ctx))...)
	})
	return taken, err
}

// assignRelativeDir says what the one relative destination of a sandbox's exports stands for on this host.
func (tx *txn) assignRelativeDir(to string) error {
	if to == "" {
		return nil
	}
	dir, err := hoststate.Absolute(to)
	if err != nil {
		return err
	}
	var commands []string
	distinct := map[string]bool{}
	for _, decl := range tx.Exports {
		if typed, ok := destination.RelativeDir(decl.Export); ok {
			distinct[filepath.Clean(typed)] = true
			commands = append(commands, tx.m.commandLine(guard.ExportCommand(tx.ID, decl.Export, filepath.Join(dir, filepath.Base(typed)))...))
		}
	}
	const meaning = "Without a path, --to stands for the one relative destination of a sandbox's exports, and sandbox %s has "
	if len(distinct) == 0 {
		return problem.New("Path needed", meaning+"none. Name a path, such as the working directory:\n  %s",
			tx.Label(), tx.m.commandLine("export", tx.ID, guard.WorkPath(tx.doc()), "--to", dir))
	} else if len(distinct) > 1 {
		return problem.New("Path needed", meaning+"%d. Name each path:\n  %s", tx.Label(), len(distinct), strings.Join(commands, "\n  "))
	}
	for _, decl := range tx.Exports {
		tx.m.host().AssignDir(tx.ID, decl.Export, dir)
	}
	return nil
}

// DeclareAndTake is an export to a directory or an object store with no resource behind it. If the sandbox
// already declares this path and output, that declaration is taken again with its own settings.
func (m *Manager) DeclareAndTake(ctx context.Context, id string, config spec.Export) (taken []guard.Export, err error) {
	if config, err = m.host().Pin(config); err != nil {
		return nil, err
	}
	_, err = m.withExports(ctx, id, func(ctx context.Context, tx *txn, x *exporter.Exporter) error {
		decl, declared := tx.findLiveTwin(config)
		if !declared {
			found, err := tx.declare(ctx, x, record.Declaration{Export: config, Manual: true, Run: m.run.ID}, true)
			if err == nil {
				taken = append(taken, found)
			}
			return err
		}
		decl.Protect = decl.Protect || config.Protect
		if err := x.Take(ctx, tx.locked(), &decl); err != nil {
			return err
		}
		before := slices.Clone(tx.Exports)
		tx.declarations().Put(decl, declaration.Place{})
		x.WarnOfEnded(ctx, before)
		taken = append(taken, m.describe(id, decl))
		return tx.saveAnyway(ctx)
	})
	return taken, err
}

// findLiveTwin finds a resource's declaration with the same path and output.
// One whose destination this host does not know is taken to mean this one.
func (tx *txn) findLiveTwin(config spec.Export) (twin record.Declaration, found bool) {
	set := tx.declarations()
	for _, known := range tx.Exports {
		if !known.Live || !paths.Same(known.Path, config.Path) || known.Format != config.Format {
			continue
		}
		if _, err := set.Output(known.Export); err != nil {
			tx.m.host().AssignDir(tx.ID, known.Export, config.Destination)
		}
		if set.SameOutput(known.Export, config) {
			twin, found = known, true
		}
	}
	return twin, found
}

package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"terraform-provider-sandbox/internal/declaration"
	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/exporter"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

func (tx *txn) declarations() declaration.Set {
	return declaration.Set{Doc: tx.doc(), Run: tx.m.run.ID, Output: func(e spec.Export) (string, error) {
		return tx.m.host().Output(tx.ID, e)
	}}
}

// withExports is withLock for a change to a sandbox's exports.
func (m *Manager) withExports(ctx context.Context, id string, do func(context.Context, *txn, *exporter.Exporter) error) (*sandbox.Sandbox, error) {
	return m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		return m.withExporter(ctx, tx.Sandbox, func(x *exporter.Exporter) error { return do(ctx, tx, x) })
	})
}

// Declare adds a Terraform resource's declaration, or rewrites the one with
// exportID, and takes the export unless it is for destroy alone or is current.
func (m *Manager) Declare(ctx context.Context, id, exportID string, config spec.Export) (result guard.Export, err error) {
	m.ExpectStale(id, exportID, false)
	s, err := m.withExports(ctx, id, func(ctx context.Context, tx *txn, x *exporter.Exporter) (err error) {
		decl := record.Declaration{ID: exportID, Live: true, Run: m.run.ID}
		if decl.Export, err = m.host().Remember(id, config); err != nil {
			return err
		}
		result, err = tx.declare(ctx, x, decl, config.When != spec.WhenDestroy)
		return err
	})
	if err == nil {
		m.holdPresence(s)
	}
	return result, err
}

func (tx *txn) declare(ctx context.Context, x *exporter.Exporter, decl record.Declaration, takeNow bool) (found guard.Export, err error) {
	set, before, isNew := tx.declarations(), slices.Clone(tx.Exports), decl.ID == ""
	place, err := set.Find(decl)
	if err != nil {
		return found, err
	}
	if other := tx.m.run.Claim(place.Output, tx.ID); other != tx.ID {
		return found, declaration.SharedOutput(decl.Path, "an export of sandbox "+other, place.Output)
	}
	prior := place.Prior
	if isNew && prior != nil && prior.Live {
		problem.Warn(ctx, problem.New("Declaration taken over",
			"Sandbox %s already declared %q with this output, as %s, and this export takes its place. That is right if the other "+
				"has left its state. If both are in a configuration, remove one: two may not share an output.", tx.Label(), decl.Path, prior.ID))
	}
	decl.ID = cmp.Or(decl.ID, spec.NewID("exp"))
	unchanged := !isNew && prior != nil && destination.Same(prior.Export, decl.Export)
	set.Inherit(&decl, place)

	// Giving up protection is a way out, and must work when the export does not.
	wayOut := unchanged && prior.Protect && !decl.Protect
	if !takeNow && !wayOut {
		err = x.CheckOutput(ctx, decl)
	}
	if err == nil && (!takeNow || unchanged) {
		found, err = x.Examine(ctx, decl)
	}
	if err != nil {
		return found, err
	}
	if takeNow && found.Status != guard.Current {
		if prior == nil && decl.Protect {
			err = tx.takeFirst(ctx, x, &decl)
		} else {
			err = x.Take(ctx, tx.locked(), &decl)
		}
		if err == nil && decl.Receipt != nil && decl.Receipt.Skipped && !wayOut {
			// With nothing to take, the destination has not been tried.
			err = x.CheckOutput(ctx, decl)
		}
		switch {
		case err == nil:
			found = tx.m.describe(tx.ID, decl)
		case wayOut && !problem.Interrupted(ctx, err):
			problem.Warn(ctx, problem.New("Export not taken", "%w", err))
		default:
			return found, err
		}
	}
	set.Put(decl, place)
	if err := tx.saveAnyway(ctx); err != nil {
		return found, err
	}
	x.WarnOfEnded(ctx, before)
	x.WarnOfOmitted(ctx, decl)
	return found, nil
}

// declareAhead declares an export of a sandbox that has no disk yet. The caller saves the record.
func (tx *txn) declareAhead(ctx context.Context, config spec.Export) (err error) {
	decl := record.Declaration{Manual: true, Run: tx.m.run.ID}
	if decl.Export, err = tx.m.host().Pin(config); err != nil {
		return err
	}
	set := tx.declarations()
	place, err := set.Find(decl)
	if err != nil {
		return err
	}
	for _, other := range tx.Exports {
		if theirs, _ := set.Output(other.Export); destination.Collides(decl.Export, place.Output, theirs) {
			return declaration.SharedOutput(decl.Path, fmt.Sprintf("that of %q", other.Path), theirs)
		}
	}
	decl.ID = spec.NewID("exp")
	set.Put(decl, place)
	return tx.m.withExporter(ctx, tx.Sandbox, func(x *exporter.Exporter) error { return x.CheckOutput(ctx, decl) })
}

// takeFirst leaves a protected export declared if it fails or is killed, so that destroy stays
// blocked. One whose path holds nothing has nothing to guard, and may be a typing mistake.
func (tx *txn) takeFirst(ctx context.Context, x *exporter.Exporter, decl *record.Declaration) error {
	blockedAnyway := !tx.Spec.Disposable && len(tx.Exports)+len(tx.Waived)+len(tx.Spec.RequiredExports) == 0
	if tx.declarations().PutProvisional(*decl); !blockedAnyway {
		if err := tx.save(ctx); err != nil {
			return err
		}
	}
	err := x.Take(ctx, tx.locked(), decl)
	if err == nil || !canStillWrite(err) {
		return err
	}
	if errors.Is(err, exporter.ErrNothingThere) {
		tx.declarations().Withdraw(decl.ID)
	}
	return errors.Join(err, tx.saveAnyway(ctx))
}

// Release notes that an export's resource is gone. It deletes no file, and a protected declaration stays.
func (m *Manager) Release(ctx context.Context, id, exportID string, config spec.Export) error {
	_, err := m.withExports(ctx, id, func(ctx context.Context, tx *txn, x *exporter.Exporter) error {
		_, _ = m.host().Remember(id, config) // a release needs no store
		before := slices.Clone(tx.Exports)
		if !tx.declarations().Release(exportID) {
			return nil
		}
		if err := tx.save(ctx); err != nil {
			return err
		}
		x.WarnOfEnded(ctx, before)
		return nil
	})
	return err
}

// Forgotten is what a Forget ended.
type Forgotten struct {
	Exports []guard.Export
	// Required are the paths of required_exports that are now waived.
	Required []string
}

// Forget ends the declarations of a path, and waives it for the guard. Given
// a destination, it ends only the declarations that go there, and waives nothing.
func (m *Manager) Forget(ctx context.Context, id, forgotten, to string) (result Forgotten, err error) {
	_, err = m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		goesThere := func(e spec.Export) bool { return m.host().GoesTo(id, e, to) }
		ended, waived, err := tx.declarations().Forget(forgotten, to, goesThere)
		if err != nil {
			return err
		}
		for _, decl := range ended {
			result.Exports = append(result.Exports, m.describe(id, decl))
		}
		event := record.Event{Kind: record.Forgotten, Path: path.Clean(forgotten)}
		if result.Required = waived; to != "" {
			// Not as it was typed, which may be a URL with credentials.
			event.Detail = destination.Target(ended[0].Export)
		}
		tx.note(event)
		return tx.save(ctx)
	})
	return result, err
}

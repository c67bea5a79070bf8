package exporter

import (
	"context"
	"errors"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
)

// Outlook is how a destroy of a sandbox would go now.
type Outlook struct {
	// BlockedBy has the words that it would be refused with.
	BlockedBy []string
	// PendingExports are the paths that it would first export.
	PendingExports []string
}

// Outlook differs from QuickCheck in what it expects of a final export that has failed: a plan lets it be tried again.
func (x *Exporter) Outlook(ctx context.Context) (Outlook, error) {
	blockers, err := x.collectBlockers(problem.Quiet(ctx), x.foresee)
	var pending []string
	for _, decl := range x.s.Exports {
		if x.takesAtTheEnd(decl) {
			pending = append(pending, decl.Path)
		}
	}
	return Outlook{BlockedBy: guard.Words(blockers), PendingExports: paths.Set(pending)}, err
}

// foresee looks, in a final export, for what kept it from satisfying the guard last time.
func (x *Exporter) foresee(ctx context.Context, decl record.Declaration) (guard.Export, error) {
	if !decl.IsFinal() {
		return x.examineForGuard(ctx, decl, quick)
	}
	switch failing, err := x.stillFails(ctx, decl); {
	case problem.Interrupted(ctx, err):
		return guard.Export{}, err
	case failing || err != nil:
		return x.unexamined(decl).With(export.Finding{Status: guard.Missing}), nil
	case len(x.destination(decl.Export).Leftover(decl.Receipt).Work) == 0:
		return x.unexamined(decl), nil
	}
	// Another take would mend all but the work that it leaves.
	e, err := x.examine(ctx, decl, quick)
	e.Findings = nil
	return e, err
}

func failureOf(err error) record.Failure {
	switch {
	case errors.Is(err, ErrNothingThere):
		return record.FailedEmpty
	case errors.Is(err, export.ErrForeign):
		return record.FailedOutputTaken
	}
	return record.FailedOtherwise
}

// stillFails takes a cause that only another attempt could check to be there still.
func (x *Exporter) stillFails(ctx context.Context, decl record.Declaration) (bool, error) {
	switch decl.Failure {
	case record.FailedEmpty:
		req, err := x.locate(ctx, decl.Path, nil)
		if err != nil || decl.SkipMissing {
			return false, err
		}
		has, err := hasContent(ctx, req, decl.Exclude)
		return !has, err
	case record.FailedOutputTaken:
		decl.Receipt = nil
		return false, x.CheckOutput(ctx, decl)
	}
	return decl.Failure != "", nil
}

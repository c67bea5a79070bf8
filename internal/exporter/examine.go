package exporter

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// depth says how far a check may trust metadata.
type depth bool

const (
	quick    depth = false
	thorough depth = true
)

// Describe gives a declaration as its receipt has it, with nothing checked.
func Describe(host destination.Host, sandboxID string, decl record.Declaration) guard.Export {
	to := host.Open(sandboxID, decl.Export)
	e := guard.Export{
		Declaration: decl, Status: guard.Pending, Target: destination.Target(decl.Export),
		Selective: to.Selective(), Leftover: to.Leftover(decl.Receipt),
	}
	if decl.Receipt != nil {
		e.Status, e.Output = guard.Current, decl.Receipt.Output
	}
	_, err := host.Output(sandboxID, decl.Export)
	e.Output, e.Unresolved = host.CurrentOutput(sandboxID, decl.Export, e.Output), err != nil
	return e
}

func (x *Exporter) describe(decl record.Declaration) guard.Export {
	return Describe(x.env.Host, x.s.ID, decl)
}

// Examine says how an export stands, without starting the sandbox. It fails only when the back end does.
// Anything else is a finding, because an error in a refresh would block even a destroy that discards.
func (x *Exporter) Examine(ctx context.Context, decl record.Declaration) (guard.Export, error) {
	return x.examine(ctx, decl, quick)
}

func (x *Exporter) examine(ctx context.Context, decl record.Declaration, d depth) (guard.Export, error) {
	if decl.Receipt == nil && !decl.Settled || !x.Reaches(decl.Path) {
		return x.describe(decl), nil
	}
	e, err := x.examineTaken(ctx, decl, d)
	if errors.Is(err, backend.ErrThawed) {
		e, err = x.examineTaken(ctx, decl, d)
	}
	if err == nil || problem.Interrupted(ctx, err) {
		return e, err
	}
	return e.With(export.Finding{Status: guard.Stale, Detail: "it cannot be compared: " + err.Error()}), nil
}

func (x *Exporter) examineTaken(ctx context.Context, decl record.Declaration, d depth) (guard.Export, error) {
	e := x.describe(decl)
	req, err := x.locate(ctx, decl.Path, decl.Receipt)
	if err != nil {
		return e, err
	}
	if nothingTaken := decl.Receipt == nil || decl.Receipt.Skipped; nothingTaken || decl.Settled {
		if has, err := hasContent(ctx, req, decl.Exclude); !has {
			// Whatever a push left was on a disk that is no more.
			e.Leftover = export.Leftover{}
			return e, err
		} else if nothingTaken {
			const detail = "the path was absent or empty then, and now has files"
			return e.With(export.Finding{Status: guard.Stale, Detail: detail}), nil
		}
	}
	req.Thorough = d == thorough
	result, err := export.Examine(ctx, x.destination(decl.Export), req)
	if result.Receipt != nil {
		decl.Receipt = result.Receipt
		e = x.describe(decl)
	}
	// A copy that is found wanting is not compared with the sandbox, which may have nothing to take in its place.
	isEmpty := sync.OnceValue(func() bool {
		has, err := hasContent(ctx, req, decl.Exclude)
		return !has && err == nil
	})
	for i, f := range result.Findings {
		if err == nil && f.Status != guard.Stale && f.Status != guard.Unverified {
			result.Findings[i].Empty = isEmpty()
		}
	}
	return e.With(result.Findings...), err
}

func hasContent(ctx context.Context, req export.Request, exclude []string) (bool, error) {
	if !req.Exists {
		return false, nil
	}
	return export.HasContent(ctx, req.Sandbox.Files, req.At, exclude)
}

// LastCopy gives a declaration with the place where its copy is now, or says why that cannot be read.
func (x *Exporter) LastCopy(ctx context.Context, decl record.Declaration) (guard.Export, error) {
	req, err := x.locate(ctx, decl.Path, decl.Receipt)
	if err != nil {
		return guard.Export{}, err
	}
	result := x.destination(decl.Export).Verify(ctx, req)
	if decl.Receipt = cmp.Or(result.Receipt, decl.Receipt); len(result.Findings) > 0 {
		return guard.Export{}, problem.New("Nothing to compare with", "The last export of %q from sandbox %s is %s. To take it again:\n  %s",
			decl.Path, x.s.Label(), result.Findings[0].Status, x.env.CommandLine.Spell("export", x.s.ID, decl.Path))
	}
	return x.describe(decl), nil
}

// Covers says which files an export with these settings would hold now.
func (x *Exporter) Covers(ctx context.Context, config spec.Export) (export.Coverage, error) {
	req, err := x.locate(ctx, config.Path, nil)
	if err != nil {
		return nil, err
	}
	return x.destination(config).Covers(ctx, req, "")
}

package exporter

import (
	"context"
	"path"
	"slices"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// What an update takes out of the guard is only ever warned of, so a failure to look is worded and never returned.

// WarnOfEnded warns of the work that the declarations before guarded, and that the sandbox's present ones do not.
func (x *Exporter) WarnOfEnded(ctx context.Context, before []record.Declaration) {
	for _, old := range before {
		goesOn := func(now record.Declaration) bool { return x.guardsAllOf(now.Export, old.Export) }
		if !old.Protect || !x.Reaches(old.Path) || slices.ContainsFunc(x.s.Exports, goesOn) {
			continue
		}
		if e, err := x.examineForGuard(ctx, old, quick); err == nil && (len(e.Findings) > 0 || e.LeavesWork()) {
			wasGuarded := func(rel string) bool { return !export.Excluded(old.Exclude, rel) }
			x.warnIfUnheld(ctx, path.Clean(old.Path), "its export was changed", wasGuarded)
		}
	}
}

// guardsAllOf reports whether a guards all that b does, whatever files there are.
func (x *Exporter) guardsAllOf(a, b spec.Export) bool {
	return a.Protect && paths.Same(a.Path, b.Path) && len(without(a.Exclude, b.Exclude)) == 0 &&
		(!x.destination(a).Selective() || x.destination(b).Selective())
}

// WarnOfOmitted names, when an export is declared, the required files that it leaves out and no other holds.
func (x *Exporter) WarnOfOmitted(ctx context.Context, decl record.Declaration) {
	required := paths.Set(x.s.Spec.RequiredExports)
	if !decl.Protect || len(required) == 0 || len(decl.Exclude) == 0 && !x.destination(decl.Export).Selective() {
		return
	}
	e, err := x.promised(ctx, required...)
	if err != nil {
		return
	}
	for _, p := range required {
		if e.IsWaived(p) || !paths.IsUnder(e.Resolve(p), e.Resolve(decl.Path)) {
			continue
		}
		if h, err := x.holdingOf(ctx, e, p, everyFile); err == nil && len(h.Omitted) > 0 {
			problem.Warn(ctx, guard.RequiredFilesOmitted(x.s.Sandbox, p, h))
		}
	}
}

// Loosens reports whether a change of a sandbox's own settings could give WarnOfLoosening anything to say.
func Loosens(prior, next spec.Sandbox) bool {
	return len(noLongerRequired(prior, next)) > 0 || next.Disposable && !prior.Disposable
}

func noLongerRequired(prior, next spec.Sandbox) []string {
	return without(paths.Set(prior.RequiredExports), paths.Set(next.RequiredExports))
}

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(others, s) })
}

// WarnOfLoosening warns of the unexported work that a change of a sandbox's own settings would stop guarding.
// It comes before the update, which may reclaim the disk.
func (x *Exporter) WarnOfLoosening(ctx context.Context, prior, next spec.Sandbox) {
	for _, p := range noLongerRequired(prior, next) {
		if !(guard.Evidence{Waived: x.s.Waived}).IsWaived(p) {
			x.warnIfUnheld(ctx, p, "it is no longer in required_exports", everyFile)
		}
	}
	// Any of these was answer enough for a sandbox that is not disposable.
	declared := slices.ContainsFunc(x.s.Exports, func(d record.Declaration) bool { return d.Protect })
	if next.Disposable && !prior.Disposable && !declared && len(x.s.Waived)+len(prior.RequiredExports) == 0 {
		x.warnIfUnheld(ctx, guard.WorkPath(x.s.Sandbox), "the sandbox is now disposable", everyFile)
	}
}

// warnIfUnheld warns if a path that leaves the guard has files that matter and that no protected export holds.
func (x *Exporter) warnIfUnheld(ctx context.Context, p, why string, matters filter) {
	e, err := x.promised(ctx, p)
	if err != nil {
		return
	}
	if h, err := x.holdingOf(ctx, e, p, matters); err == nil && !h.Whole() {
		problem.Warn(ctx, guard.NoLongerGuarded(x.s.Sandbox, p, why, h, x.advice()))
	}
}

// promised is the evidence of the protected declarations, each taken at its word.
func (x *Exporter) promised(ctx context.Context, resolve ...string) (guard.Evidence, error) {
	e := guard.Evidence{Waived: x.s.Waived}
	for _, decl := range x.s.Exports {
		if decl.Protect && x.Reaches(decl.Path) {
			e.Exports = append(e.Exports, x.unexamined(decl))
		}
	}
	return x.resolvePaths(ctx, e, resolve)
}

func (x *Exporter) advice() guard.Advice {
	return guard.Advice{CommandLine: x.env.CommandLine, SuggestedDir: SuggestedDir(x.s.Sandbox)}
}

func dueTopic(exportID string) string { return "due " + exportID }

// ExpectStale notes on this host whether a plan has already accounted for an export's going stale. Terraform
// tells the provider that applies nothing of what is still to come. Losing the note costs a needless warning.
func ExpectStale(hostPaths *hoststate.Paths, sandboxID, exportID string, expected bool) {
	var note string
	if expected {
		note = "due"
	}
	hostPaths.SetNote(sandboxID, dueTopic(exportID), note)
}

// WarnOfStale warns, once for each, of the exports that this apply has made stale and will not take again.
func (x *Exporter) WarnOfStale(ctx context.Context) error {
	for _, decl := range x.s.Exports {
		if !decl.Live || decl.When == spec.WhenDestroy || x.env.Host.Paths.Note(x.s.ID, dueTopic(decl.ID)) != "" {
			continue
		}
		e, err := x.Examine(ctx, decl)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(e.Findings, func(f export.Finding) bool { return f.Status == guard.Stale }); i >= 0 {
			ExpectStale(x.env.Host.Paths, x.s.ID, decl.ID, true)
			problem.Warn(ctx, guard.LeftStale(x.s.Sandbox, e, e.Findings[i], x.advice()))
		}
	}
	return nil
}

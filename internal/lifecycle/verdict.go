package lifecycle

import (
	"cmp"
	"path"
	"slices"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/record"
)

// The words for the two causes that are not an export's status.
const (
	causeSession  = "active session"
	causeNoExport = "no export"
)

// evidence is all that the guard judges by.
type evidence struct {
	disposable bool
	sessions   []Session
	required   []string
	waived     []string
	// exports are the protected ones, with what was found of each.
	exports []Export
	// resolved gives paths with the sandbox's links followed. A path that is absent from it is its own.
	resolved map[string]string
}

// cause is one reason to refuse.
type cause struct {
	word     string
	sessions []Session
	// path is what has no export. It is empty when nothing at all is declared.
	path string
	// left names work that a git export does not carry.
	left    []string
	export  Export
	finding finding
}

// verdict lists every reason why the disk must not go. None means that it may.
func verdict(e evidence) []cause {
	var causes []cause
	if len(e.sessions) > 0 {
		causes = append(causes, cause{word: causeSession, sessions: e.sessions})
	}
	for _, required := range setOf(e.required, path.Clean) {
		if !e.covered(required, func(Export) bool { return true }) {
			causes = append(causes, cause{word: causeNoExport, path: required})
		}
	}
	if !e.disposable && len(e.exports)+len(e.waived)+len(e.required) == 0 {
		causes = append(causes, cause{word: causeNoExport})
	}
	for _, x := range e.exports {
		for _, f := range x.findings {
			causes = append(causes, cause{word: string(f.status), export: x, finding: f})
		}
		if left := x.left(); len(left) > 0 && !e.covered(path.Clean(x.Path), func(other Export) bool { return other.Git == nil }) {
			causes = append(causes, cause{word: causeNoExport, path: path.Clean(x.Path), left: left})
		}
	}
	return causes
}

func (x Export) left() []string {
	if x.Settled || x.Receipt == nil || x.Receipt.Push == nil {
		return nil
	}
	return x.Receipt.Push.Left
}

// covered goes by resolved paths, since an export keeps a link and not what it leads to.
func (e evidence) covered(p string, eligible func(Export) bool) bool {
	resolve := func(p string) string { return cmp.Or(e.resolved[path.Clean(p)], path.Clean(p)) }
	return slices.ContainsFunc(e.waived, func(waived string) bool { return within(p, waived) }) ||
		slices.ContainsFunc(e.exports, func(x Export) bool {
			inner, outer := resolve(p), resolve(x.Path)
			return eligible(x) && (samePath(p, x.Path) || within(inner, outer) && !export.Excluded(x.Exclude, relativeTo(inner, outer)))
		})
}

func isFinal(d record.Declaration) bool { return d.When != record.WhenApply }

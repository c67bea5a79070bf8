package git

import (
	"maps"
	"slices"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
)

// omits counts the files and links under rel that a push of inspected work holds, and names all those that it leaves out,
// by whichever rule, or the unread directory that they are in. "" is the whole directory, to which the names are relative.
// The top .git counts as neither.
func (w *Work) omits(rel string) (held int, omitted map[string]bool) {
	s := w.snapshot
	omitted = maps.Clone(s.unread)
	for _, n := range slices.Concat(s.nodes, s.excluded) {
		switch {
		case !n.storable() || !paths.IsUnder(n.path, rel) || paths.IsUnder(n.path, dotGit):
		case w.held[n.path]:
			held++
		default:
			omitted[n.path] = true
		}
	}
	return held, omitted
}

// storable reports whether git has a place for this kind of thing.
func (n node) storable() bool { return n.kind == export.TypeFile || n.kind == export.TypeSymlink }

package export

import (
	"context"
	"slices"
)

// The kinds of [Change]. Compare reports the first three, and Verify reports
// Changed and Missing.
const (
	Added   = "added"
	Changed = "changed"
	Removed = "removed"
	Missing = "missing"
)

const changesShown = 5

// Diff counts differences and names the first few. Its zero value means none.
type Diff struct {
	Total int
	First []Change // sorted by path
}

// Change is one entry that differs.
type Change struct {
	Kind string
	Path string // relative to the exported path, which itself goes by its base name
}

// add must be called in path order.
func (d *Diff) add(kind, rel, base string) {
	if rel == "" {
		rel = base
	}
	if d.Total++; len(d.First) < changesShown {
		d.First = append(d.First, Change{kind, rel})
	}
}

// Compare hashes the source and reports how it differs from the manifest, in
// anything but times. What spec excludes is ignored on both sides.
func (c *Copy) Compare(ctx context.Context, src Source, spec Spec) (Diff, error) {
	s, leave, err := c.visit(ctx)
	if err != nil {
		return Diff{}, err
	}
	m, err := s.readAll()
	leave()
	if err != nil {
		return Diff{}, err
	}
	spec.Format = m.Format
	now, err := newWalker(spec, nil, m.Entries).run(ctx, src)
	if err != nil {
		return Diff{}, err
	}
	if !slices.Equal(spec.Exclude, m.Exclude) {
		m.entries = slices.DeleteFunc(m.entries, func(e Entry) bool { return Excluded(spec.Exclude, e.Path) })
	}
	var d Diff
	base := spec.baseName()
	pairs(m.entries, now, func(rel string, was, is *Entry) {
		switch {
		case was == nil:
			d.add(Added, rel, base)
		case is == nil:
			d.add(Removed, rel, base)
		case was.Content != is.Content:
			d.add(Changed, rel, base)
		}
	})
	return d, nil
}

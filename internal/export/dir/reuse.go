package dir

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/paths"
)

// base is the previous copy from the same origin. The files that it is known to
// hold already are not written again: Publish replaces only the smallest
// subtree that has changed, and fills that with hard links to them.
type base struct {
	slot slot
	*manifest.Manifest
	// unchanged gives the places in entries, in order, of what a survey vouches for and the stream leaves out.
	unchanged []int
	reused    []string
}

// loadBase returns nil unless the occupant is worth building on and provably untouched.
func loadBase(occ occupant, spec Spec) *base {
	h := occ.header
	if h == nil || h.Origin() != spec.Origin || h.Format != export.Directory || spec.Format != export.Directory || h.Small() {
		return nil
	}
	var pristine bool
	var wg sync.WaitGroup
	wg.Go(func() { pristine = occ.slot.stampIsPristine(*h) })
	m, err := occ.slot.readAll()
	wg.Wait()
	if err != nil || !pristine {
		return nil
	}
	return &base{slot: occ.slot, Manifest: m}
}

// offer reports whether the base holds this very file, and if so counts on it.
func (b *base) offer(e export.Entry) bool {
	if b == nil {
		return false
	}
	if old, _ := export.Lookup(b.Entries, e.Path); old != e {
		return false
	}
	b.reused = append(b.reused, e.Path)
	return true
}

// changedSubtree returns the deepest path whose replacement, by one rename,
// turns the base into entries. Times of directories are left to retime.
func (b *base) changedSubtree(entries []export.Entry) (top string, changed bool) {
	export.Pairs(b.Entries, entries, func(rel string, was, is *export.Entry) {
		if was != nil && is != nil && was.Content == is.Content && (is.Type != export.TypeFile || was.ModTime == is.ModTime) {
			return
		}
		if is == nil || is.Type.Special() { // nothing to rename over it
			rel = export.Parent(rel)
		}
		if !changed {
			top, changed = rel, true
		}
		for !paths.IsUnder(rel, top) {
			top = export.Parent(top)
		}
	})
	for top != "" && !b.canReplace(top) {
		top = export.Parent(top)
	}
	return top, changed
}

func (b *base) canReplace(rel string) bool {
	parent, _ := lstat(b.slot.root, export.Join(b.slot.output(), export.Parent(rel)))
	if parent == nil || parent.Mode()&0o200 == 0 {
		return false
	}
	// A new name that is there already is another file, on a disk that ignores case.
	info, err := lstat(b.slot.root, export.Join(b.slot.output(), rel))
	old, known := export.Lookup(b.Entries, rel)
	return err == nil && (info == nil || known && !old.Type.Special())
}

// retime brings the directories outside the replaced subtree up to date.
// Times are not guarded, so a failure here is no failure of the export.
func (b *base) retime(entries []export.Entry) {
	export.Pairs(b.Entries, entries, func(rel string, was, is *export.Entry) {
		if was != nil && is != nil && is.Type == export.TypeDir && was.ModTime != is.ModTime {
			_ = setModTime(b.slot.root, export.Join(b.slot.output(), rel), is.ModTime)
		}
	})
}

// fill adds the files under top that Stage left out: those the base holds, and
// hard links. Unless the base is trusted its files are copied and checked, so
// that a copy which is set aside shares nothing with the new one.
func (s *Staged) fill(ctx context.Context, t *tree, top string, trusted bool) error {
	fromDirs, toDirs := &dirCache{root: s.slot.root}, &dirCache{root: s.slot.root}
	defer fromDirs.close()
	defer toDirs.close()
	carry := func(from, to string, mayLink bool) error {
		if err := ctx.Err(); err != nil || !paths.IsUnder(to, top) {
			return err
		}
		return t.make(to, func(dir *os.Root, name string) error {
			if mayLink && link(fromDirs, from, toDirs, s.staged(to)) == nil {
				return nil
			}
			e, _ := export.Lookup(s.entries, to)
			return copyChecked(s.slot.root, from, dir, name, e)
		})
	}
	if s.base != nil {
		for _, rel := range s.base.reused {
			if err := carry(export.Join(s.base.slot.output(), rel), rel, trusted); err != nil {
				return err
			}
		}
	}
	for _, l := range s.hardLinks {
		from := s.staged(l.first)
		if !paths.IsUnder(l.first, top) { // so it is unchanged, and may not have been staged
			from = export.Join(s.base.slot.output(), l.first)
		}
		if err := carry(from, l.path, true); err != nil {
			return err
		}
	}
	return nil
}

func copyChecked(root *os.Root, from string, dir *os.Root, name string, want export.Entry) error {
	if info, _ := lstat(root, from); info == nil || !info.Mode().IsRegular() || info.Size() != want.Size {
		return errDisturbed
	}
	f, err := root.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	it, err := export.NewItem(want, f)
	if err == nil {
		err = writeFile(dir, name, it)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || err == nil && it.SHA256 != want.SHA256 {
		return errDisturbed
	}
	return err
}

package export

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// Walk reads spec's path from src and returns its entries, sorted by path. It
// refuses a stream that is cut, passes a limit, or names anything but a plain
// path under an earlier directory, and it leaves out what spec excludes.
//
// visit, which may be nil, sees each entry once, parents before children.
// Owners are kept only if spec.Format is an archive.
func Walk(ctx context.Context, src Source, spec Spec, visit func(*Item) error) ([]Entry, error) {
	return WalkOver(ctx, src, spec, Earlier{}, visit)
}

// Earlier is what an earlier walk of the same path found.
type Earlier struct {
	Entries []Entry
	// Unchanged gives the places in Entries, in order, of what the stream leaves out.
	// These are merged into it, for which it must be sorted.
	Unchanged []int
}

// WalkOver is [Walk] for a path that has been read before.
func WalkOver(ctx context.Context, src Source, spec Spec, earlier Earlier, visit func(*Item) error) ([]Entry, error) {
	return newWalker(spec, earlier, visit).run(ctx, src)
}

// newWalker makes room for a few more than the expected entries, as growing
// the list while a manifest is also loaded is what sets the peak of memory.
func newWalker(spec Spec, earlier Earlier, visit func(*Item) error) *walker {
	expected := len(earlier.Entries)
	return &walker{
		spec: spec, visit: visit, entries: make([]Entry, 0, expected+expected/16), index: map[string]int{},
		earlier: earlier.Entries, unchanged: earlier.Unchanged, maxEntries: MaxEntries, nameBudget: MaxNameBytes,
	}
}

type walker struct {
	spec    Spec
	visit   func(*Item) error
	entries []Entry
	index   map[string]int // path to place in entries, or -1 for an orphan
	orphans []orphan

	earlier   []Entry
	unchanged []int

	maxEntries, nameBudget int
	files                  int
	size, read             int64
}

// orphan is a hard link whose bytes went by under an excluded name.
type orphan struct{ path, first string }

func (w *walker) run(ctx context.Context, src Source) ([]Entry, error) {
	if err := w.readTree(ctx, src); err != nil {
		return nil, err
	}
	// An engine may serve one stream at a time, so these wait for the first to close.
	adopted := map[string]string{}
	for _, o := range w.orphans {
		var err error
		if holder, ok := adopted[o.first]; ok {
			err = w.link(o.path, w.entries[w.index[holder]], &tar.Header{})
		} else {
			adopted[o.first] = o.path
			err = w.readOne(ctx, src, o.path)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(w.entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return w.entries, nil
}

func (w *walker) readTree(ctx context.Context, src Source) error {
	s, err := openStream(ctx, src, w.spec.readPath())
	if err != nil {
		return err
	}
	defer s.close()
	for {
		h, rel, err := s.next()
		switch {
		case err != nil:
			return err
		case h == nil && len(w.entries) == 0:
			return s.invalid("it has no entries")
		case h == nil:
			return w.keep(s, func(string) bool { return true })
		}
		if err := w.keep(s, func(other string) bool { return other < rel }); err != nil {
			return err
		}
		if err := w.take(s, h, rel); err != nil {
			return err
		}
	}
}

// keep adds the unchanged entries whose turn has come.
func (w *walker) keep(s *stream, due func(rel string) bool) error {
	for ; len(w.unchanged) > 0 && due(w.earlier[w.unchanged[0]].Path); w.unchanged = w.unchanged[1:] {
		e := w.earlier[w.unchanged[0]]
		if err := w.admit(s, e.Path, e.Path, e.Target); err != nil {
			return err
		}
		if err := w.add(&Item{Entry: e, Unchanged: true}, nil); err != nil {
			return err
		}
	}
	return nil
}

// admit checks that an entry has a place in the tree, and room within the limits. name is for messages.
func (w *walker) admit(s *stream, rel, name, target string) error {
	if i, seen := w.index[Parent(rel)]; rel != "" && (!seen || i < 0 || w.entries[i].Type != TypeDir) {
		return s.invalid("%q is not inside a directory that came before it", name)
	}
	if _, seen := w.index[rel]; seen {
		return s.invalid("%q appears twice", name)
	}
	if len(w.index) >= w.maxEntries {
		return fmt.Errorf("%w: %q has more than %d entries: exclude some, or pack them into one file in the sandbox", ErrTooLarge, w.spec.Origin.Path, w.maxEntries)
	}
	if w.nameBudget -= len(rel) + len(target); w.nameBudget < 0 {
		return fmt.Errorf("%w: the names under %q add up to more than %d MiB: exclude some, or pack them into one file in the sandbox", ErrTooLarge, w.spec.Origin.Path, MaxNameBytes>>20)
	}
	return nil
}

func (w *walker) take(s *stream, h *tar.Header, rel string) error {
	if rel != "" {
		// A parent that was kept has been matched already, with all its ancestors.
		if _, seen := w.index[Parent(rel)]; matches(w.spec.Exclude, rel) || !seen && Excluded(w.spec.Exclude, rel) {
			return nil
		}
	}
	if err := w.admit(s, rel, h.Name, h.Linkname); err != nil {
		return err
	}
	if h.Typeflag == tar.TypeLink {
		return w.takeLink(s, h, rel)
	}
	it, err := s.item(h, rel, w.spec.Format)
	if err != nil {
		return err
	}
	return w.add(it, s)
}

func (w *walker) takeLink(s *stream, h *tar.Header, rel string) error {
	first, err := s.relative(h.Linkname)
	if err != nil {
		return err
	}
	if i, seen := w.index[first]; seen && i >= 0 && w.entries[i].Type != TypeDir {
		return w.link(rel, w.entries[i], h)
	}
	if rel == "" || !Excluded(w.spec.Exclude, first) {
		return s.invalid("%q is a hard link to %q, which is not an earlier file", h.Name, h.Linkname)
	}
	w.index[rel] = -1
	w.orphans = append(w.orphans, orphan{rel, first})
	return nil
}

func (w *walker) link(rel string, first Entry, h *tar.Header) error {
	it := &Item{Entry: first, User: h.Uname, Group: h.Gname}
	it.Path = rel
	if first.Type == TypeFile {
		it.LinkTo = first.Path
	}
	return w.add(it, nil)
}

func (w *walker) readOne(ctx context.Context, src Source, rel string) error {
	s, err := openStream(ctx, src, path.Join(w.spec.readPath(), rel))
	if err != nil {
		return err
	}
	defer s.close()
	h, name, err := s.next()
	if err != nil {
		return err
	}
	if h == nil || name != "" || h.Typeflag == tar.TypeDir {
		return s.invalid("a hard link is no longer a file")
	}
	it, err := s.item(h, rel, w.spec.Format)
	if err != nil {
		return err
	}
	if err := w.add(it, s); err != nil {
		return err
	}
	if h, _, err = s.next(); err == nil && h != nil {
		return s.invalid("%q follows a single file", h.Name)
	}
	return err
}

func (w *walker) add(it *Item, body io.Reader) error {
	if it.Type == TypeFile {
		if err := w.addFile(it, body); err != nil {
			return err
		}
	}
	if w.visit != nil {
		if err := w.visit(it); err != nil {
			return err
		}
	}
	// Whatever the visitor left unread still has to be hashed.
	if err := it.CopyTo(io.Discard); err != nil {
		return err
	}
	w.index[it.Path] = len(w.entries)
	w.entries = append(w.entries, it.Entry)
	return nil
}

func (w *walker) addFile(it *Item, body io.Reader) error {
	if limit := w.spec.MaxSize; limit > 0 && it.Size > limit-w.size {
		return fmt.Errorf("%w: %q passes the limit of %d bytes at %q: raise max_size or exclude something",
			ErrTooLarge, w.spec.Origin.Path, limit, Join(w.spec.BaseName(), it.Path))
	}
	w.files++
	w.size += it.Size
	if body == nil {
		w.read += it.Size
		return w.progress(0)
	}
	return it.attach(body, w.progress)
}

func (w *walker) progress(n int) error {
	w.read += int64(n)
	if w.spec.Progress != nil {
		w.spec.Progress(w.files, w.read)
	}
	return nil
}

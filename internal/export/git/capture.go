package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export"
)

// Work is a sandbox's directory as it was at one moment. It is not safe for
// concurrent use.
type Work struct {
	snapshot *snapshot
	dir      string
	remove   func()

	// Set by Inspect.
	state *State
	repo  repo
	held  map[string]bool
}

// Capture copies spec's directory to a private temporary place. It is the only
// step that needs the sandbox to hold still. spec.Exclude never applies inside
// .git. The caller must call [Work.Close] in the end.
func Capture(ctx context.Context, box Sandbox, spec export.Spec) (*Work, error) {
	dir, remove, err := newTemp()
	if err != nil {
		return nil, err
	}
	spool, err := os.Create(filepath.Join(dir, "spool"))
	if err != nil {
		remove()
		return nil, err
	}
	s := &snapshot{spool: spool, root: path.Clean(cmp.Or(spec.ReadPath, spec.Origin.Path)), exclude: spec.Exclude}
	s.box, s.outside, s.texts = box, map[string]export.FileInfo{}, map[string]string{}
	s.mirror, s.unread = openMirror(box.Cache), map[string]bool{}
	w := &Work{snapshot: s, dir: dir, remove: remove}
	c := &capturer{snapshot: s, spec: spec, skip: s.mirror.known(), out: bufio.NewWriterSize(spool, 256<<10), files: map[string]node{}}
	for _, rel := range box.Ignored {
		c.skip[rel], s.unread[rel] = 0, true
	}
	if err = c.run(ctx, box.Files); err == nil && len(s.nodes) == 0 {
		err = fmt.Errorf("%w: %q is empty, or all of it is excluded", export.ErrEmpty, spec.Origin.Path)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	if s.format = s.formatAt(dotGit); box.Pushed != "" {
		s.format = formatOf(box.Pushed)
	}
	return w, nil
}

// Close removes the copy. It may be called more than once.
func (w *Work) Close() {
	_ = w.snapshot.spool.Close()
	w.snapshot.mirror.close()
	w.remove()
}

type capturer struct {
	*snapshot
	spec    export.Spec
	out     *bufio.Writer
	written int64
	// skip has the paths whose contents are not wanted, each with the size that it counts as.
	skip map[string]int64
	// files finds the bytes for a hard link, by the first name they had.
	files map[string]node
	// orphans are hard links whose bytes went by under an excluded name.
	orphans []*export.Item

	count int
	total int64
}

func (c *capturer) run(ctx context.Context, src export.Source) error {
	// Walk cannot spare .git from a pattern, so the patterns, and the size that
	// depends on them, are applied here.
	whole := export.Spec{Origin: c.spec.Origin, ReadPath: c.root, Format: export.Directory}
	tree := src
	if inside, ok := src.(export.Browser); ok {
		tree = pruned{inside, slices.AppendSeq(slices.Clone(c.box.Ignored), maps.Keys(c.mirror.known()))}
	}
	if _, err := export.Walk(ctx, tree, whole, c.visit); err != nil {
		return err
	}
	for _, o := range c.orphans {
		if err := c.adopt(ctx, src, whole, o); err != nil {
			return err
		}
	}
	slices.SortFunc(c.nodes, func(a, b node) int { return strings.Compare(a.path, b.path) })
	return cmp.Or(c.mirror.follow(c.snapshot), c.out.Flush())
}

type pruned struct {
	export.Browser
	without []string
}

func (p pruned) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	return p.OpenWithout(ctx, path, p.without)
}

func (s *snapshot) wanted(rel string) bool {
	if owner, _, ok := cutAtGit(rel); ok {
		rel = owner
	} else if isRules(rel) {
		// Even if it is not pushed, it must keep ignored secrets from being.
		rel = export.Parent(rel)
	}
	return !export.Excluded(s.exclude, rel)
}

func (c *capturer) visit(it *export.Item) error {
	switch size, skipped := c.skip[it.Path]; {
	case it.Path == "" && it.Type != export.TypeDir:
		return fmt.Errorf("%q is not a directory, and a branch holds a directory: export its parent, or use destination instead of git", c.spec.Origin.Path)
	case it.Path == "" || underAny(c.unread, export.Parent(it.Path)):
		return nil
	case !c.wanted(it.Path):
		c.excluded = append(c.excluded, node{path: it.Path, kind: it.Type, size: it.Size})
		return nil
	case skipped:
		c.nodes, c.total = append(c.nodes, node{path: it.Path, kind: it.Type}), c.total+size
		return nil
	case it.Type == export.TypeFile:
		return c.addFile(it)
	}
	c.nodes = append(c.nodes, node{path: it.Path, kind: it.Type, offset: c.written, size: int64(len(it.Target))})
	c.written += int64(len(it.Target))
	_, err := c.out.WriteString(it.Target)
	return err
}

func (c *capturer) addFile(it *export.Item) error {
	if limit := c.spec.MaxSize; limit > 0 && it.Size > limit-c.total {
		return fmt.Errorf("%w: %q passes the limit of %d bytes at %q: raise max_size or exclude something", export.ErrTooLarge, c.spec.Origin.Path, limit, it.Path)
	}
	c.count, c.total = c.count+1, c.total+it.Size
	if it.LinkTo == "" {
		if err := c.store(it, it.Path); err != nil {
			return err
		}
	}
	if !c.link(it.Path, cmp.Or(it.LinkTo, it.Path)) {
		c.orphans = append(c.orphans, &export.Item{Entry: it.Entry, LinkTo: it.LinkTo})
	}
	if c.spec.Progress != nil {
		c.spec.Progress(c.count, c.total)
	}
	return nil
}

func (c *capturer) store(it *export.Item, first string) error {
	c.files[first] = node{kind: export.TypeFile, executable: it.Mode&0o100 != 0, offset: c.written, size: it.Size, modTime: it.ModTime}
	c.written += it.Size
	return it.CopyTo(c.out)
}

// link gives a name to stored bytes, and reports whether there are any.
func (c *capturer) link(name, first string) bool {
	n, ok := c.files[first]
	if ok {
		n.path = name
		c.nodes = append(c.nodes, n)
	}
	return ok
}

func (c *capturer) adopt(ctx context.Context, src export.Source, spec export.Spec, orphan *export.Item) error {
	if c.link(orphan.Path, orphan.LinkTo) {
		return nil
	}
	spec.ReadPath = path.Join(c.root, orphan.Path)
	_, err := export.Walk(ctx, src, spec, func(it *export.Item) error {
		if it.Type != export.TypeFile || it.Size != orphan.Size {
			return errors.New("it changed while it was read: try again")
		}
		return c.store(it, orphan.LinkTo)
	})
	if err != nil {
		return fmt.Errorf("read %q: %w", spec.ReadPath, err)
	}
	c.link(orphan.Path, orphan.LinkTo)
	return nil
}

// Package changes says how a sandbox's files differ from their last export or, with none, from what its disk began with.
package changes

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/exporter"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
)

// Env is the sandbox, and the ways to what it is compared with.
type Env struct {
	Sandbox  *sandbox.Sandbox
	Exporter *exporter.Exporter
	Sources  source.Host
	// HoldStill may call read more than once.
	HoldStill func(ctx context.Context, read func(context.Context, backend.Disk) error) error
}

// Change is a file or a link that differs.
type Change struct {
	Path string `json:"path"`
	// Kind is export.Added, export.Changed or export.Removed.
	Kind string `json:"kind"`
	// Since is "export", "source" or "image".
	Since string `json:"since"`

	was, is *version
}

// Result has the changes in order of path.
type Result struct {
	Changes []Change

	env      Env
	texts    *texts
	cleanups []func()
}

// Find compares a path or, if that is empty, the working directory and all that has been exported.
// withText readies the result for Patch. The caller closes it unless it fails.
func Find(ctx context.Context, env Env, under string, withText bool) (_ *Result, err error) {
	r := &Result{env: env, Changes: []Change{}}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if withText {
		r.texts = new(texts)
		if r.texts.dir, err = os.MkdirTemp("", "terraform-provider-sandbox-diff-"); err != nil {
			return nil, err
		}
		r.cleanups = append(r.cleanups, func() { _ = os.RemoveAll(r.texts.dir) })
	}
	roots := []string{cmp.Or(under, env.Sandbox.Spec.Workdir)}
	for _, d := range env.Sandbox.Exports {
		if isTaken(d) && (under == "" || paths.IsUnder(path.Clean(d.Path), under)) {
			roots = append(roots, d.Path)
		}
	}
	roots = paths.Set(roots)
	for _, root := range roots {
		// A file goes by the nearest root above it.
		own := func(name string) bool {
			return paths.IsUnder(name, root) && !slices.ContainsFunc(roots, func(other string) bool { return len(other) > len(root) && paths.IsUnder(name, other) })
		}
		if err := r.compare(ctx, root, own, root == under); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(r.Changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return r, nil
}

func (r *Result) compare(ctx context.Context, root string, own func(string) bool, typed bool) error {
	if err := spec.ValidateStoredPath(root); err != nil {
		return problem.New("Path cannot be compared", "%w.", err)
	}
	problem.Step(ctx, "comparing "+root)
	b, err := r.baselineOf(ctx, root)
	if err != nil {
		return err
	}
	counts := func(name string) bool { return own(name) && b.counts(name) }
	// A text is kept only if the other side lacks it.
	keepUnless := func(other map[string]version) func(string, version, []byte) error {
		return func(name string, v version, text []byte) error {
			if r.texts == nil || other == nil || other[name].sum == v.sum {
				return nil
			}
			return r.texts.put(v, text)
		}
	}
	before, err := index(ctx, b.layers, counts, keepUnless(nil))
	if err != nil {
		return err
	}
	var after map[string]version
	err = r.env.HoldStill(ctx, func(ctx context.Context, d backend.Disk) error {
		if at, err := disk.Find(ctx, d, root, true); err == nil && !at.Exists && typed && len(before) == 0 {
			return problem.New("Path not found", "Sandbox %s has no %q, and its %s had none. Check the path.", r.env.Sandbox.Label(), root, b.since)
		}
		after, err = index(ctx, []layer{onDisk(d, root)}, counts, keepUnless(before))
		return err
	})
	if err != nil {
		return err
	}
	known := len(r.Changes)
	for name, was := range before {
		if is, kept := after[name]; !kept {
			r.Changes = append(r.Changes, Change{name, export.Removed, b.since, &was, nil})
		} else if !is.same(was) {
			r.Changes = append(r.Changes, Change{name, export.Changed, b.since, &was, &is})
		}
	}
	if r.texts != nil && len(r.Changes) > known {
		_, err = index(ctx, b.layers, counts, keepUnless(after))
	}
	for name, is := range after {
		if _, existed := before[name]; !existed {
			r.Changes = append(r.Changes, Change{name, export.Added, b.since, nil, &is})
		}
	}
	return err
}

// Patch gives a change as a unified diff, or says in a line why it has none. All in it is the sandbox's to choose.
func (r *Result) Patch(c Change) string {
	oldName, newName := "/dev/null", "/dev/null"
	var was, is version
	if c.was != nil {
		was, oldName = *c.was, "a"+text.Line(c.Path)
	}
	if c.is != nil {
		is, newName = *c.is, "b"+text.Line(c.Path)
	}
	before, hasBefore := r.texts.get(c.was)
	after, hasAfter := r.texts.get(c.is)
	var what string
	switch {
	case was.link != is.link && c.Kind == export.Changed:
		what = "one is a link, and the other a file"
	case was.sum == is.sum:
		what = "only one is executable"
	case was.binary || is.binary:
		what = fmt.Sprintf("binary, from %d to %d bytes", was.size, is.size)
	case !hasBefore || !hasAfter:
		what = fmt.Sprintf("not shown, from %d to %d bytes", was.size, is.size)
	case len(before)+len(after) == 0:
		what = "empty"
	default:
		return string(diff.Diff(oldName, before, newName, after))
	}
	return fmt.Sprintf("Files %s and %s differ: %s\n", oldName, newName, what)
}

// Close removes what was fetched or kept.
func (r *Result) Close() {
	for _, cleanup := range r.cleanups {
		cleanup()
	}
}

package git

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
)

const (
	lfsFilter  = "lfs"
	lfsObjects = "Git LFS objects"
	namesShown = 5
)

// withhold leaves a file's contents out of the push, and names it as work that is left.
// why goes after the file's name.
func (b *builder) withhold(rel, why string) {
	b.withheld[why] = append(b.withheld[why], export.Join(b.dir, rel))
	if l, ok := b.committed[rel]; ok && b.staged[rel].mode != "" {
		b.tree[rel] = l
	}
}

func (b *builder) withheldPhrases() (phrases []string) {
	for why, paths := range b.withheld {
		slices.Sort(paths)
		var names []string
		for _, p := range paths[:min(len(paths), namesShown)] {
			names = append(names, fmt.Sprintf("%q", p))
		}
		if more := len(paths) - len(names); more > 0 {
			names = append(names, fmt.Sprintf("%d more", more))
		}
		phrases = append(phrases, fmt.Sprintf("%s (%s)", strings.Join(names, ", "), why))
	}
	return phrases
}

// keepStaged enters the version in the sandbox's index, and reports whether it could.
func (b *builder) keepStaged(rel string) bool {
	e := b.staged[rel]
	if !b.hasStaged || !e.settled() {
		return false
	}
	b.tree[rel] = e.leaf
	return true
}

// sift settles the files that the host's git cannot store as the sandbox's would, and returns the rest.
func (b *builder) sift(ctx context.Context, files []node) ([]node, error) {
	filters, err := b.filters(ctx, pathsOf(files))
	if err != nil {
		return nil, err
	}
	private, err := b.privateCopies(ctx, files)
	if err != nil {
		return nil, err
	}
	ambiguous := b.ambiguous(files)
	var plain []node
	for _, n := range files {
		filter, untracked := filters[n.path], b.staged[n.path].mode == ""
		switch {
		case b.set.doubt != "":
			err = b.keepIfCommitted(n, "git's settings are unknown: "+b.set.doubt)
		case private[n.path]:
			b.withhold(n.path, "renamed by the provider from a name that is ignored, excluded or filtered")
		case untracked && b.outside[n.path]:
			b.withhold(n.path, "outside the sparse checkout")
		case untracked && ambiguous(n.path):
			b.withhold(n.path, "core.ignoreCase takes the name for another")
		case filter != "" && n.kind == export.TypeFile:
			var settled bool
			if settled, err = b.settleFiltered(ctx, n, filter); !settled {
				plain = append(plain, n)
			}
		default:
			plain = append(plain, n)
		}
		if err != nil {
			return nil, err
		}
	}
	return plain, nil
}

// privateCopies finds the untracked files that the provider has renamed out of the reach of a rule, as from .env to .env.edited-1.
func (b *builder) privateCopies(ctx context.Context, files []node) (map[string]bool, error) {
	originals := map[string]string{}
	for _, n := range files {
		if original := paths.Unedited(n.path); original != n.path && b.staged[n.path].mode == "" {
			originals[n.path] = original
		}
	}
	if len(originals) == 0 {
		return nil, nil
	}
	names := slices.Collect(maps.Values(originals))
	ignored, err := b.work.ignored(ctx, names)
	if err != nil {
		return nil, err
	}
	filters, err := b.work.filters(ctx, names)
	private := map[string]bool{}
	for rel, original := range originals {
		filtered := filters[original] != "" && b.set.filters(filters[original])
		private[rel] = ignored[original] || filtered || export.Excluded(b.exclude, export.Join(b.dir, original))
	}
	return private, err
}

// filters counts those of a deleted .gitattributes too. Git applies them or not, by the order in which it meets the files.
func (b *builder) filters(ctx context.Context, paths []string) (map[string]string, error) {
	filters, err := b.work.filters(ctx, paths)
	if err != nil || len(b.deletedRules) == 0 {
		return filters, err
	}
	for _, rel := range b.deletedRules {
		if err := b.work.place(rel, os.Remove); err != nil {
			return nil, err
		}
	}
	remaining, err := b.work.filters(ctx, paths)
	maps.Copy(filters, remaining)
	return filters, err
}

// settleFiltered never runs a filter, so it can carry only what the sandbox's git has stored already.
// It declines a changed file whose filter selects no program.
func (b *builder) settleFiltered(ctx context.Context, n node, filter string) (bool, error) {
	unchanged, err := b.untouched(ctx, n)
	switch {
	case err != nil:
		return false, err
	case unchanged && b.keepStaged(n.path):
		if b.held[n.path] = true; !b.pinned(n.path) {
			b.tree[n.path] = leaf{mode: b.modeOf(n), hash: b.staged[n.path].hash}
		}
		if filter != lfsFilter {
			return true, nil
		}
		// The branch gets a pointer. Unless that is all there is, the contents stay behind.
		if b.held[n.path], err = b.hasBytes(n, b.staged[n.path].hash); !b.held[n.path] {
			b.left = append(b.left, lfsObjects)
		}
		return true, err
	case !b.set.filters(filter):
		return false, nil
	}
	return true, b.keepIfCommitted(n, fmt.Sprintf("needs filter %.40q, which only git in the sandbox can run", filter))
}

// keepIfCommitted withholds a file unless HEAD has these very bytes.
func (b *builder) keepIfCommitted(n node, why string) error {
	was := b.committed[n.path]
	same, err := b.hasBytes(n, was.hash)
	if same && b.staged[n.path].mode != "" {
		b.tree[n.path], b.held[n.path] = leaf{mode: b.modeOf(n), hash: was.hash}, true
	} else {
		b.withhold(n.path, why)
	}
	if b.pinned(n.path) && b.keepStaged(n.path) && b.staged[n.path].hash != was.hash && same {
		b.held[n.path] = false
		b.withheld[hiddenFromGit] = append(b.withheld[hiddenFromGit], export.Join(b.dir, n.path))
	}
	return err
}

const hiddenFromGit = "changed, but marked assume-unchanged or skip-worktree, or outside the sparse checkout"

// enter takes what the host's git made of a file, unless the sandbox's would not have read it.
func (b *builder) enter(ctx context.Context, n node, made leaf) error {
	e := b.staged[n.path]
	if b.pinned(n.path) && (made.hash != e.hash || made.mode != e.mode || !e.settled()) {
		same, err := b.hasBytes(n, e.hash)
		if b.held[n.path] = (same || made.hash == e.hash) && b.keepStaged(n.path); !b.held[n.path] {
			b.withhold(n.path, hiddenFromGit)
			b.keepStaged(n.path)
		}
		return err
	}
	b.tree[n.path], b.held[n.path] = made, true
	if made.hash == e.hash || made.mode != e.mode || !b.hasStaged || !b.looksUntouched(n) {
		return nil
	}
	// Git does not read a file again just because the rules for converting it have changed.
	if same, err := b.hasBytes(n, e.hash); same || err != nil {
		b.keepStaged(n.path)
		return err
	}
	if unchanged, err := b.untouched(ctx, n); !unchanged {
		return err
	}
	// If git stored the file as it was, this is an edit that kept its size and time. If not, it may be either.
	size, err := b.history.output(ctx, "cat-file", "-s", e.hash)
	if err == nil && size != fmt.Sprint(n.size) {
		b.withhold(n.path, `staged under other settings: run "git add --renormalize ." in the sandbox`)
		b.keepStaged(n.path)
		b.held[n.path] = false
	}
	return err
}

// pinned reports whether git leaves a path of the index as it is, whatever has become of its file.
func (b *builder) pinned(rel string) bool {
	e := b.staged[rel]
	// In a sparse checkout, git takes the mark off a file that is there after all.
	unmarked := b.set.sparse() && b.at(export.Join(b.dir, rel)).kind != "" && !b.set.config.flag("sparse.expectfilesoutsideofpatterns", false)
	return e.mode != "" && !e.unmerged && (e.flags&flagAssumeUnchanged != 0 || e.flags&flagSkipWorktree != 0 && !unmarked || b.outside[rel])
}

// looksUntouched compares a file with its entry as far as an archive's whole seconds allow. Docker cuts a time to those, and Podman rounds it.
func (b *builder) looksUntouched(n node) bool {
	e := b.staged[n.path]
	return e.settled() && e.size == n.size&0xffffffff && (e.modTime.Unix() == n.modTime || e.modTime.Round(time.Second).Unix() == n.modTime)
}

// untouched applies git's own test that a file is as it was when staged: the same size and time, and
// older than the index. Git also compares the time of the last change of status, which no engine gives.
func (b *builder) untouched(ctx context.Context, n node) (bool, error) {
	staged := b.staged[n.path].modTime
	if !b.looksUntouched(n) {
		return false, nil
	}
	exactTime := func(name string) (time.Time, error) {
		info, err := statOrZero(ctx, b.box.Files, name)
		return info.ModTime, err
	}
	var err error
	if b.indexTime.IsZero() {
		if b.indexTime, err = exactTime(b.set.gitDir + "/index"); err != nil {
			return false, err
		}
	}
	now, err := exactTime(path.Join(b.root, b.dir, n.path))
	return now.Equal(staged) && staged.Before(b.indexTime), err
}

// hasBytes reports whether a file, just as it is, is the blob with this name.
func (b *builder) hasBytes(n node, blob string) (bool, error) {
	if blob == "" {
		return false, nil
	}
	name, err := b.blobName(n, formatOf(blob))
	return name == blob, err
}

// ambiguous gives a test for paths that core.ignoreCase confuses with others. Git
// drops such a file, files it under the other spelling, or fails.
func (b *builder) ambiguous(files []node) func(rel string) bool {
	if !b.set.ignoreCase() {
		return func(string) bool { return false }
	}
	spelling, twice := map[string]string{}, map[string]bool{}
	for _, p := range slices.AppendSeq(pathsOf(files), maps.Keys(b.staged)) {
		for ; p != ""; p = export.Parent(p) {
			folded := strings.ToLower(p)
			if first, seen := spelling[folded]; seen && first != p {
				twice[folded] = true
			}
			spelling[folded] = p
		}
	}
	return func(rel string) bool { return underAny(twice, strings.ToLower(rel)) }
}

// underAny reports whether a path, or a directory above it, is in a set.
func underAny(set map[string]bool, rel string) bool {
	for ; rel != ""; rel = export.Parent(rel) {
		if set[rel] {
			return true
		}
	}
	return false
}

func pathsOf(nodes []node) []string {
	paths := make([]string, len(nodes))
	for i, n := range nodes {
		paths[i] = n.path
	}
	return paths
}

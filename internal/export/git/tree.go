package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
)

// builtTree is what "git add --all" would make of a working directory.
type builtTree struct {
	hash   string
	leaves map[string]leaf
	left   []string
	// held has the paths whose present contents are in the tree.
	held map[string]bool
	// doubted says that the settings could not be known.
	doubted bool
	at      location
	ignored []string
}

// builder makes one repository's tree. Git is given a list of regular files and
// never walks a directory, and modes come from the sandbox, not from the host.
// Its paths are relative to dir.
type builder struct {
	*snapshot
	history *history
	set     *settings
	dir     string // in the snapshot
	temp    string
	work    workTree

	committed map[string]leaf  // in HEAD
	staged    map[string]entry // in the sandbox's index
	// hasStaged says that history has the objects of staged. It has none of a repository outside the snapshot.
	hasStaged bool
	indexTime time.Time
	// deletedRules are in the work tree only until the filters are known.
	deletedRules []string
	outside      map[string]bool // of a sparse checkout

	tree     map[string]leaf
	held     map[string]bool
	withheld map[string][]string // by reason
	left     []string
}

func (s *snapshot) buildTree(ctx context.Context, parent string, h *history, dir string) (builtTree, error) {
	temp, err := os.MkdirTemp(parent, "tree")
	if err != nil {
		return builtTree{}, err
	}
	defer os.RemoveAll(temp)
	b := &builder{
		snapshot: s, history: h, dir: dir, temp: temp,
		tree: map[string]leaf{}, held: map[string]bool{}, withheld: map[string][]string{},
	}
	tree, err := b.build(ctx)
	return tree, explain(err, fmt.Sprintf("cannot record the files in %q", export.Join(s.root, dir)), "Fix or exclude what git names, and check that TMPDIR has room.")
}

func (b *builder) build(ctx context.Context) (builtTree, error) {
	if err := b.prepare(ctx); err != nil {
		return builtTree{}, err
	}
	if err := b.carryOver(ctx); err != nil {
		return builtTree{}, err
	}
	files, err := b.choose(ctx)
	var ignored []string
	if err == nil && b.dir == "" {
		ignored, err = b.findIgnored(ctx)
	}
	if err == nil {
		files, err = b.sift(ctx, files)
	}
	if err == nil {
		err = b.store(ctx, files)
	}
	if err != nil {
		return builtTree{}, err
	}
	tree, err := b.write(ctx)
	tree.ignored = ignored
	return tree, err
}

// prepare reads the sandbox's settings and index, and makes a work tree that follows them.
func (b *builder) prepare(ctx context.Context) (err error) {
	h := b.history
	if b.committed, err = h.leaves(ctx, h.head); err != nil {
		return err
	}
	if b.set, err = b.readSettings(ctx, h.runner, path.Join(b.root, b.dir)); err != nil {
		return err
	}
	var own repo
	if b.hasStaged = h.valid && b.set.gitDir == path.Join(b.root, h.source) && b.set.format() == h.format; b.hasStaged {
		own = h.repo
	}
	if b.set.doubt == "" {
		b.staged, err = b.readIndex(ctx, b.temp, own, b.set)
	}
	if err := b.set.note(err); err != nil {
		return err
	}
	if b.set.doubt != "" {
		b.staged = map[string]entry{}
		for rel, l := range b.committed {
			b.staged[rel] = entry{leaf: l}
		}
	}
	if b.work, err = newWorkTree(h.repo, b.temp, b.set); err != nil || b.set.rules["info/sparse-checkout"] == "" {
		return err
	}
	// The files and the index go separately, as one may have a directory where the other has a file.
	var present []string
	for _, n := range b.below(b.dir) {
		if _, _, reserved := cutAtGit(n.path); n.storable() && !reserved {
			present = append(present, paths.RelativeTo(n.path, b.dir))
		}
	}
	b.outside = map[string]bool{}
	for _, paths := range [][]string{present, slices.Collect(maps.Keys(b.staged))} {
		if err := b.work.findOutside(ctx, paths, b.outside); err != nil {
			return err
		}
	}
	return nil
}

// carryOver enters what is tracked but excluded, the submodules, and the absent files that git would not miss.
func (b *builder) carryOver(ctx context.Context) error {
	for rel, l := range b.committed {
		if path := export.Join(b.dir, rel); export.Excluded(b.exclude, path) && !b.displaced(path) {
			b.tree[rel] = l
		}
	}
	for rel, e := range b.staged {
		path := export.Join(b.dir, rel)
		var err error
		switch n := b.at(path); {
		case export.Excluded(b.exclude, path):
		case e.mode == modeSubmodule && n.kind == export.TypeDir:
			err = b.enterSubmodule(ctx, rel, e.hash)
		case !n.storable() && b.pinned(rel):
			b.keepStaged(rel)
		}
		if err == nil && isRules(rel) && b.hasStaged && e.regular() && b.at(path).kind == "" && !b.displaced(path) {
			err = b.restoreRules(ctx, rel)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreRules puts a rule file that is absent in the work tree, if git would read it from the index.
func (b *builder) restoreRules(ctx context.Context, rel string) error {
	e := b.staged[rel]
	if path.Base(rel) == ".gitignore" && e.flags&flagSkipWorktree == 0 {
		return nil
	}
	if !b.pinned(rel) {
		b.deletedRules = append(b.deletedRules, rel)
	}
	return b.work.restore(ctx, rel, e.hash)
}

func (b *builder) enterSubmodule(ctx context.Context, rel, staged string) error {
	path := export.Join(b.dir, rel)
	commit, fault, err := b.judgeSubmodule(ctx, b.temp, path, staged)
	if was := b.committed[rel]; fault == hasUnpushed && was.mode == modeSubmodule {
		commit = was.hash
	} else if b.pinned(rel) {
		commit = staged
	}
	if b.tree[rel] = (leaf{mode: modeSubmodule, hash: commit}); fault != "" {
		b.left = append(b.left, fmt.Sprintf("submodule %q %s", path, fault))
	}
	return err
}

// displaced reports whether a directory above path has become something else.
func (b *builder) displaced(path string) bool {
	for dir := export.Parent(path); dir != ""; dir = export.Parent(dir) {
		if kind := b.at(dir).kind; kind != "" {
			return kind != export.TypeDir
		}
	}
	return false
}

func (b *builder) inSubmodule(rel string) bool {
	for dir := export.Parent(rel); dir != ""; dir = export.Parent(dir) {
		if b.tree[dir].mode == modeSubmodule {
			return true
		}
	}
	return false
}

// choose returns the files and links that are tracked or not ignored, and names
// the nested repositories among them.
func (b *builder) choose(ctx context.Context) ([]node, error) {
	var files []node
	var untracked []string
	nested := map[string]string{} // a reserved name, to the path that decides whether it is ignored
	for _, n := range b.below(b.dir) {
		n.path = paths.RelativeTo(n.path, b.dir)
		owner, entry, reserved := cutAtGit(n.path)
		var err error
		switch {
		case entry == dotGit || reserved && entry != n.path || b.inSubmodule(n.path):
		case reserved && owner == "":
			nested[entry], untracked = entry, append(untracked, entry)
		case reserved:
			nested[entry], untracked = owner, append(untracked, owner)
			err = b.work.mkdir(owner)
		case n.storable():
			if isRules(n.path) && n.kind == export.TypeFile {
				err = b.work.create(n.path, b.open(n))
			}
			if export.Excluded(b.exclude, export.Join(b.dir, n.path)) {
				break
			}
			if files = append(files, n); b.staged[n.path].mode == "" {
				untracked = append(untracked, n.path)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if b.set.prefix != "" {
		untracked = append(untracked, "")
	}
	ignored, err := b.work.ignored(ctx, untracked)
	if err != nil {
		return nil, err
	}
	if ignored[""] {
		// An export that can never hold a new file must not pass for one that guards them.
		b.left = append(b.left, fmt.Sprintf("the untracked files, since the repository at %q ignores this whole directory", b.set.top))
	}
	apart := map[string]bool{}
	// An outer repository comes before those in it.
	for _, entry := range slices.SortedFunc(maps.Keys(nested), func(a, b string) int { return cmp.Compare(len(a), len(b)) }) {
		switch owner := nested[entry]; {
		case ignored[owner] || underAny(apart, owner):
		case strings.HasSuffix(entry, "/"+dotGit):
			if apart[owner], err = b.enterNested(owner); err != nil {
				return nil, err
			}
		default:
			b.refuse(entry)
		}
	}
	return slices.DeleteFunc(files, func(n node) bool { return ignored[n.path] || underAny(apart, n.path) }), nil
}

// enterNested records a repository inside the work tree as git does, by its commit alone. It reports
// whether git would stay out of the directory, which it does unless it tracks files there.
func (b *builder) enterNested(rel string) (bool, error) {
	dir := export.Join(b.dir, rel)
	gitDir, err := b.gitDirOf(dir)
	nested := &history{refs: refs{}}
	if err == nil {
		err = b.readRefs(nested, gitDir)
	}
	// A file or a link may lead to a repository outside the snapshot.
	apart := nested.valid || b.at(export.Join(dir, dotGit)).kind != export.TypeDir
	for tracked := range b.staged {
		apart = apart && !strings.HasPrefix(tracked, rel+"/")
	}
	if !apart {
		b.left = append(b.left, fmt.Sprintf("the history of nested repository %q", dir))
		return false, err
	}
	b.left = append(b.left, fmt.Sprintf("nested repository %q", dir))
	if nested.head != "" && formatOf(nested.head) == b.history.format && b.set.doubt == "" {
		b.tree[rel] = leaf{mode: modeSubmodule, hash: nested.head}
	}
	return true, err
}

func (b *builder) refuse(rel string) {
	b.left = append(b.left, fmt.Sprintf("%q, a name that git refuses", export.Join(b.dir, rel)))
}

// modeOf gives a file the mode that core.fileMode and core.symlinks leave it with.
func (b *builder) modeOf(n node) string {
	was, trusted := b.staged[n.path], b.set.config.flag("core.filemode", true)
	switch {
	case n.kind == export.TypeSymlink, was.mode == modeSymlink && !b.set.config.flag("core.symlinks", true):
		return modeSymlink
	case !trusted && was.regular():
		return was.mode
	case trusted && n.executable:
		return modeExecutable
	}
	return modeFile
}

// store has the host's git convert and hash the files that are not just as they were staged. Each starts from its staged
// version if there is one, because git looks at that before it converts line endings.
func (b *builder) store(ctx context.Context, files []node) error {
	seeds := map[string]leaf{}
	if err := b.storeLinks(ctx, files, seeds); err != nil {
		return err
	}
	var regular []string
	asStaged := map[string]leaf{}
	for _, n := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if n.kind != export.TypeFile {
			continue
		}
		if was := b.staged[n.path]; b.hasStaged && b.looksUntouched(n) && b.modeOf(n) == was.mode {
			if same, err := b.hasBytes(n, was.hash); err != nil {
				return err
			} else if same {
				asStaged[n.path] = leaf{mode: was.mode, hash: was.hash}
				continue
			}
		}
		if !isRules(n.path) {
			if err := b.work.create(n.path, b.open(n)); err != nil {
				return err
			}
		}
		l := leaf{mode: b.modeOf(n), hash: b.history.format.emptyBlob()}
		if was := b.staged[n.path]; b.hasStaged && was.mode != "" && was.mode != modeSubmodule {
			l.hash = was.hash
		}
		seeds[n.path], regular = l, append(regular, n.path)
	}
	made, err := b.work.convert(ctx, seeds, regular)
	for _, n := range files {
		if l := cmp.Or(asStaged[n.path], made[n.path]); err == nil && l.mode != "" {
			err = b.enter(ctx, n, l)
		} else if err == nil {
			// Git skips a name that some file system would take for .git, and succeeds.
			b.refuse(n.path)
		}
	}
	return err
}

func (b *builder) write(ctx context.Context) (tree builtTree, err error) {
	// What was kept from the index gives way to a file above or below it.
	for rel := range b.tree {
		for dir := export.Parent(rel); dir != ""; dir = export.Parent(dir) {
			if _, clash := b.tree[dir]; clash && b.held[dir] {
				delete(b.tree, rel)
			} else if clash {
				delete(b.tree, dir)
			}
		}
	}
	if tree.hash, err = b.work.writeTree(ctx, b.tree); err != nil {
		return tree, err
	}
	tree.leaves, err = b.history.leaves(ctx, tree.hash)
	for rel := range b.tree {
		if tree.leaves[rel].mode == "" {
			b.refuse(rel)
			delete(b.held, rel)
		}
	}
	if b.set.config.get("lfs.storage") != "" {
		b.left = append(b.left, lfsObjects)
	}
	tree.left, tree.held, tree.doubted = slices.Concat(b.left, b.withheldPhrases()), b.held, b.set.doubt != ""
	tree.at = b.set.location
	return tree, err
}

// storeLinks stores the targets of links, so that none is made on the host.
func (b *builder) storeLinks(ctx context.Context, files []node, seeds map[string]leaf) error {
	var links, names []string
	for _, n := range files {
		if n.kind != export.TypeSymlink {
			continue
		}
		name := strconv.Itoa(len(links))
		if err := createFile(filepath.Join(b.temp, name), b.open(n)); err != nil {
			return err
		}
		links, names = append(links, n.path), append(names, name)
	}
	if len(links) == 0 {
		return nil
	}
	return b.history.inWorkTree(b.temp).fed(names, "\n").each(ctx, '\n', func(hash string) error {
		seeds[links[0]], links = leaf{mode: modeSymlink, hash: hash}, links[1:]
		return nil
	}, "hash-object", "-w", "--no-filters", "--stdin-paths")
}

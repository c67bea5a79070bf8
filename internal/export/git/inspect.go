package git

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/spec"
)

// State describes captured work.
type State struct {
	Head string // the sandbox's HEAD commit, "" if not a repository or unborn
	Tree string // the tree of the working directory, ignored files left out
	// Left holds sorted phrases, such as `branch "spike"`, that name the work a
	// push of Head and Tree would not carry.
	Left []string
	// Elsewhere has the directories outside the captured one that hold a part of that work.
	Elsewhere []string
	Files     int   // the regular files in Tree
	Bytes     int64 // their total size
	// Outside is what Tree depends on besides the directory. It is nil if there is no telling.
	Outside Stamps
	// Ignored has the largest paths that need not have been read.
	Ignored []string
}

// Inspect checks the captured repository and works out what a push would
// carry. It reaches no remote, and does its work once.
func (w *Work) Inspect(ctx context.Context) (State, error) {
	if w.state == nil {
		if err := w.inspectInDoubt(ctx); err != nil {
			return State{}, err
		}
	}
	state := *w.state
	state.Left = slices.Clone(state.Left)
	return state, nil
}

// inspectInDoubt does without the settings if the files are just those that were pushed under them.
func (w *Work) inspectInDoubt(ctx context.Context) error {
	if box := &w.snapshot.box; box.Doubt != "" && box.PushedTree != "" {
		doubt := box.Doubt
		box.Doubt = ""
		err := w.inspect(ctx)
		if box.Doubt = doubt; err != nil {
			return err
		}
		if w.state.Tree == box.PushedTree {
			w.state.Outside = nil
			return nil
		}
		w.state = nil
	}
	return w.inspect(ctx)
}

func (w *Work) inspect(ctx context.Context) error {
	s := w.snapshot
	h, err := s.loadHistory(ctx, w.dir, dotGit)
	if err != nil {
		return err
	}
	tree, err := s.buildTree(ctx, w.dir, h, "")
	if err != nil {
		return err
	}
	unpushed, err := h.unpushed(ctx, headsPrefix, tagsPrefix, notesPrefix)
	if err != nil {
		return err
	}
	state := &State{Head: h.head, Tree: tree.hash, Ignored: tree.ignored, Left: slices.Concat(tree.left, unpushed, s.unseen(h))}
	slices.Sort(state.Left)
	state.Left = slices.Compact(state.Left)
	if state.Elsewhere, err = s.elsewhere(ctx, tree.at); err != nil {
		return err
	}
	if !tree.doubted {
		state.Outside = Stamps{}
		for name, info := range s.outside {
			state.Outside[name] = stampOf(info)
		}
	}
	for _, l := range tree.leaves {
		if l.regular() {
			state.Files, state.Bytes = state.Files+1, state.Bytes+l.size
		}
	}
	w.state, w.repo, w.held = state, h.repo, tree.held
	return nil
}

// unpushed names the stashes, and what is set aside or has a ref under prefixes, if it has commits that
// neither HEAD nor a remote has.
func (h *history) unpushed(ctx context.Context, prefixes ...string) ([]string, error) {
	var names, tips, left []string
	for _, prefix := range append(prefixes, setAsidePrefix) {
		names, tips = append(names, h.refs.names(prefix)...), append(tips, h.refs.hashes(prefix)...)
	}
	known := h.refs.published()
	if h.head != "" {
		known = append(known, h.head)
	}
	ahead, err := h.beyond(ctx, tips, known)
	for _, name := range names {
		if !ahead[h.refs[name]] {
			continue
		}
		if tag, ok := strings.CutPrefix(name, tagsPrefix); ok {
			left = append(left, fmt.Sprintf("tag %q", tag))
		} else if file, ok := strings.CutPrefix(name, setAsidePrefix); ok {
			left = append(left, fmt.Sprintf("work set aside in %q", export.Join(h.source, file)))
		} else if strings.HasPrefix(name, notesPrefix) {
			left = append(left, fmt.Sprintf("notes in %q", name))
		} else {
			left = append(left, fmt.Sprintf("branch %q", strings.TrimPrefix(name, headsPrefix)))
		}
	}
	if h.stashes == 1 {
		left = append(left, "1 stash")
	} else if h.stashes > 1 {
		left = append(left, fmt.Sprintf("%d stashes", h.stashes))
	}
	return left, err
}

// unseen names the parts of the top .git that may hold work and are not read.
func (s *snapshot) unseen(h *history) []string {
	if !h.valid {
		if s.at(dotGit).kind == "" {
			return nil
		}
		return []string{`the history behind ".git", which is not a git directory`}
	}
	var left []string
	if len(s.below(".git/lfs/objects")) > 0 {
		left = append(left, lfsObjects)
	}
	if len(s.below(".git/annex/objects")) > 0 {
		left = append(left, "git-annex objects")
	}
	for _, dir := range s.linkedWorktrees() {
		left = append(left, fmt.Sprintf("linked worktree %q", path.Base(dir)))
	}
	return left
}

// linkedWorktrees gives the directory that the top .git has for each.
func (s *snapshot) linkedWorktrees() (dirs []string) {
	const worktrees = ".git/worktrees"
	for _, n := range s.below(worktrees) {
		if export.Parent(n.path) == worktrees {
			dirs = append(dirs, n.path)
		}
	}
	return dirs
}

// elsewhere finds what a copy of the directory would lack too: the files of its linked worktrees,
// and its history if .git only leads there.
func (s *snapshot) elsewhere(ctx context.Context, at location) (found []string, err error) {
	var dirs []string
	if at.top == s.root {
		dirs = append(dirs, at.commonDir)
	}
	for _, dir := range s.linkedWorktrees() {
		pointer, err := s.line(s.at(dir + "/gitdir"))
		if err != nil {
			return nil, err
		} else if pointer != "" {
			dirs = append(dirs, path.Dir(from(path.Join(s.root, dir), pointer)))
		}
	}
	for _, dir := range paths.Set(dirs) {
		if paths.IsUnder(dir, s.root) || spec.ValidateStoredPath(dir) != nil {
			continue
		}
		if info, err := statOrZero(ctx, s.box.Files, dir); err != nil {
			return nil, fmt.Errorf("look for %q in the sandbox: %w", dir, err)
		} else if info.Dir && !paths.IsUnder(info.Path, s.root) {
			found = append(found, dir)
		}
	}
	return found, nil
}

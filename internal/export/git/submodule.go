package git

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export"
)

const (
	hasChanges  = "has changes"
	hasUnpushed = "has unpushed commits"
	unreadable  = "has files but no readable repository"
)

// judgeSubmodule returns the commit to record for the submodule in dir, and a
// clause if it holds work. The commit moves from recorded only to one that the
// submodule's remote has, so that the pushed branch can still be checked out.
func (s *snapshot) judgeSubmodule(ctx context.Context, parent, dir, recorded string) (commit, fault string, err error) {
	if !slices.ContainsFunc(s.below(dir), func(n node) bool { return n.kind != export.TypeDir }) {
		return recorded, "", nil
	}
	gitDir, err := s.gitDirOf(dir)
	if err != nil {
		return "", "", err
	}
	h, err := s.loadHistory(ctx, parent, gitDir)
	if err != nil {
		return "", "", err
	}
	defer os.RemoveAll(h.gitDir)
	if h.head == "" {
		return recorded, unreadable, nil
	}
	ahead, err := h.beyond(ctx, []string{h.head}, h.refs.published())
	if err != nil || len(ahead) > 0 {
		return recorded, hasUnpushed, err
	}
	tree, err := s.buildTree(ctx, parent, h, dir)
	if err != nil {
		return "", "", err
	}
	committed, err := h.treeOf(ctx, h.head)
	if err != nil || tree.hash != committed || len(tree.left) > 0 {
		return h.head, hasChanges, err
	}
	// Not tags: nothing tells those that came with its clone from new ones.
	left, err := h.unpushed(ctx, headsPrefix)
	if len(left) > 0 {
		fault = "has " + strings.Join(left, " and ")
	}
	return h.head, fault, err
}

// gitDirOf follows a .git file. The result is looked up in the snapshot alone,
// so one that leads outside finds nothing.
func (s *snapshot) gitDirOf(dir string) (string, error) {
	own := export.Join(dir, dotGit)
	line, err := s.line(s.at(own))
	target, ok := strings.CutPrefix(line, "gitdir: ")
	switch {
	case !ok:
		return own, err
	case path.IsAbs(target):
		target = strings.TrimPrefix(path.Clean(target), s.root+"/")
	default:
		target = path.Join(dir, target)
	}
	if underAny(s.unread, target) {
		return "", errNeeded
	}
	return target, nil
}

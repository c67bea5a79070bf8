package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
)

var (
	objectFile  = regexp.MustCompile(`^objects/([0-9a-f]{2}/([0-9a-f]{38}|[0-9a-f]{62})|pack/[^/.][^/]*\.pack)$`)
	sharedIndex = regexp.MustCompile(`^sharedindex\.[0-9a-f]+$`)
)

// loadObjects gives h its objects, and proves that each matches its name and that tips lack none.
func (s *snapshot) loadObjects(ctx context.Context, h *history, tips []string) error {
	for _, n := range s.below(h.source) {
		if name := paths.RelativeTo(n.path, h.source); n.kind == export.TypeFile && (name == "shallow" || sharedIndex.MatchString(name)) {
			if err := h.write(name, s.open(n)); err != nil {
				return err
			}
		}
	}
	if s.mirror != nil && h.source == dotGit {
		return s.mirror.update(ctx, s, h, tips)
	}
	if err := s.copyObjects(ctx, h, s.objectFiles(h.source), filepath.Join(h.gitDir, "objects")); err != nil {
		return err
	} else if err := h.nameTips(tips); err != nil {
		return err
	}
	return h.fsck(ctx, "--full")
}

// objectFiles gives the packs and the loose objects of a git directory.
func (s *snapshot) objectFiles(gitDir string) []node {
	return slices.DeleteFunc(slices.Clone(s.below(gitDir+"/objects")), func(n node) bool {
		return n.kind != export.TypeFile || !objectFile.MatchString(paths.RelativeTo(n.path, gitDir))
	})
}

func (n node) isPack() bool { return strings.HasSuffix(n.path, ".pack") }

// copyObjects puts loose objects in h, and packs in the object directory packsTo.
func (s *snapshot) copyObjects(ctx context.Context, h *history, files []node, packsTo string) (err error) {
	for _, n := range files {
		if n.isPack() {
			// The sandbox's index could put any name on any object.
			err = h.withEnv("GIT_OBJECT_DIRECTORY="+packsTo).reading(s.open(n)).run(ctx, "index-pack", "--stdin")
		} else {
			err = h.write(paths.RelativeTo(n.path, h.source), s.open(n))
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// borrow lets a repository read the objects in these directories, and in no others but its own.
func (r repo) borrow(dirs ...string) error {
	return r.replace("objects/info/alternates", strings.Join(dirs, "\n")+"\n")
}

func (r repo) replace(name, content string) error {
	return errors.Join(os.RemoveAll(filepath.Join(r.gitDir, name)), r.write(name, strings.NewReader(content)))
}

// nameTips makes the refs that fsck follows. They also tell a later fetch what it need not bring.
func (h *history) nameTips(tips []string) error {
	var packed strings.Builder
	for _, hash := range tips {
		fmt.Fprintf(&packed, "%s refs/sandbox/tips/%s\n", hash, hash)
	}
	if err := h.replace("packed-refs", packed.String()); err != nil || h.head == "" {
		return err
	}
	// Under refs/heads, fsck insists on a commit.
	return h.replace(ownHead, h.head+"\n")
}

// fsckLevels refuses trees that could harm whoever checks them out, and accepts
// the odd authors and dates in the early history of real projects.
var fsckLevels = []setting{
	{"fsck.hasDot", "error"}, {"fsck.hasDotdot", "error"}, {"fsck.hasDotgit", "error"},
	{"fsck.fullPathname", "error"}, {"fsck.emptyName", "error"},

	{"fsck.badDate", "ignore"}, {"fsck.badDateOverflow", "ignore"}, {"fsck.zeroPaddedDate", "ignore"},
	{"fsck.badTimezone", "ignore"}, {"fsck.badName", "ignore"}, {"fsck.badEmail", "ignore"},
	{"fsck.missingEmail", "ignore"}, {"fsck.missingNameBeforeEmail", "ignore"},
	{"fsck.missingSpaceBeforeDate", "ignore"}, {"fsck.missingSpaceBeforeEmail", "ignore"},
	{"fsck.zeroPaddedFilemode", "ignore"},
}

func (h *history) fsck(ctx context.Context, depth string) error {
	return h.with(fsckLevels...).run(ctx, "fsck", depth, "--no-dangling", "--no-progress")
}

package source

import (
	"archive/tar"
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
)

// repository is the git directory of a submodule or a linked worktree. Only the latter has a common one.
type repository struct{ own, common string }

const maxSettingsBytes = 1 << 20

var (
	worktreeSetting = regexp.MustCompile(`(?mi)^\s*worktree\s*=\s*"?(.*?)"?\s*$`)
	// placeSettings say where a repository is on the host.
	placeSettings = regexp.MustCompile(`(?mi)^[ \t]*(worktree|bare|relativeWorktrees)\s*=.*\n?`)
)

// readSettings gives "" for anything but a small file.
func readSettings(name string) string {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxSettingsBytes {
		return ""
	}
	content, _ := os.ReadFile(name)
	return string(content)
}

// follow gives the real path that git means by a pointer in dir, or "".
func follow(dir, pointer string) string {
	if pointer = filepath.FromSlash(strings.TrimSpace(pointer)); pointer == "" {
		return ""
	} else if !filepath.IsAbs(pointer) {
		pointer = dir + string(filepath.Separator) + pointer
	}
	resolved, _ := filepath.EvalSymlinks(pointer)
	return resolved
}

// repositoryBehind follows a .git file out of the directory only to a repository that points back at it.
// The directory may have come out of a sandbox, and must not bring in just any repository of the host.
func (d Dir) repositoryBehind(ctx context.Context, header *tar.Header, name string) (repository, bool) {
	if header.Typeflag != tar.TypeReg || path.Base(header.Name) != ".git" {
		return repository{}, false
	}
	pointer, isPointer := strings.CutPrefix(readSettings(name), "gitdir:")
	tree := follow(filepath.Dir(name), ".")
	own := follow(tree, pointer)
	if !isPointer || own != "" && paths.IsUnder(filepath.ToSlash(own), filepath.ToSlash(follow(d.Path, "."))) {
		return repository{}, false
	}
	if own != "" {
		setting := func(name string) string { return readSettings(filepath.Join(own, name)) }
		common := follow(own, setting("commondir"))
		if common != "" && filepath.Dir(own) == filepath.Join(common, "worktrees") && follow(own, setting("gitdir")) == filepath.Join(tree, ".git") {
			return repository{own, common}, true
		}
		back := worktreeSetting.FindStringSubmatch(setting("config") + "\n" + setting("config.worktree"))
		if common == "" && back != nil && follow(own, back[1]) == tree {
			return repository{own: own}, true
		}
	}
	problem.Warn(ctx, problem.New("Repository not copied",
		"%q leads to a git directory that is absent or does not point back at it, so it was copied as it is, and git will not work there. "+
			"For a worktree that was moved, run `git worktree repair` in it. Or use git_repository.", name).At("source"))
	return repository{}, false
}

// isShared is true of what a linked worktree takes from the common directory.
func isShared(rel string) bool {
	top, _, _ := strings.Cut(rel, "/")
	isUnder := func(dir string) bool { return paths.IsUnder(rel, dir) }
	return slices.Contains([]string{"objects", "refs", "packed-refs", "config", "info", "shallow", "hooks", "lfs"}, top) &&
		!slices.ContainsFunc([]string{"refs/bisect", "refs/worktree", "refs/rewritten", "info/sparse-checkout"}, isUnder)
}

// isOwn leaves out what ties a git directory to others. Each submodule is embedded where its files are.
func isOwn(rel string) bool {
	return !slices.Contains([]string{"commondir", "gitdir", "locked", "modules", "worktrees"}, rel)
}

// embed visits a repository as an ordinary git directory with this name.
func (d Dir) embed(ctx context.Context, repo repository, as string, w walk) error {
	dirs := map[string]bool{}
	add := func(header *tar.Header, name string) error {
		content := func(to io.Writer) error { return copyFile(to, name, header.Size) }
		switch {
		case dirs[header.Name]:
			return nil
		case header.Typeflag == tar.TypeDir:
			dirs[header.Name] = true
		case header.Typeflag == tar.TypeReg && (header.Name == as+"/config" || header.Name == as+"/config.worktree"):
			settings, err := os.ReadFile(name)
			if err != nil {
				return err
			}
			settings = placeSettings.ReplaceAll(settings, nil)
			header.Size, content = int64(len(settings)), func(to io.Writer) error { _, err := to.Write(settings); return err }
		}
		return w.add(header, content)
	}
	err := add(&tar.Header{Typeflag: tar.TypeDir, Name: as, Mode: 0o755, ModTime: time.Now().Truncate(time.Second)}, "")
	if err == nil && repo.common != "" {
		err = d.each(ctx, repo.common, as, isShared, add)
	}
	if err != nil {
		return err
	}
	return d.each(ctx, repo.own, as, isOwn, add)
}

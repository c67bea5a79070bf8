package git

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/gitref"
)

const originPrefix = remotesPrefix + "origin/"

// Clone makes a working tree with .git in a new temporary directory, using the
// user's configuration and credentials and leaving none of them in it. ref is a
// branch, a tag, a commit, or "" for the default branch. Git LFS objects are not fetched.
func Clone(ctx context.Context, repository, ref string, submodules bool) (dir string, remove func(), err error) {
	r, err := newRemote(repository)
	if err == nil && ref != "" {
		err = gitref.ValidateRef(ref)
	}
	if err != nil {
		return "", nil, err
	}
	temp, remove, err := newTemp()
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(temp, "clone")
	c := &clone{repo: openRepo(filepath.Join(dir, dotGit)), remote: r}
	if err = c.make(ctx, dir, ref); err == nil && submodules {
		err = c.addSubmodules(ctx, dir, repository, new(int))
	}
	if err != nil {
		remove()
		return "", nil, err
	}
	return dir, remove, nil
}

// Head gives the commit that a clone has checked out, or "".
func Head(ctx context.Context, dir string) string {
	commit, _ := openRepo(filepath.Join(dir, dotGit)).resolve(ctx, "HEAD")
	return commit
}

type clone struct {
	repo
	remote remote
	refs   refs
}

// position is where HEAD goes. It is detached without a branch, and unborn
// without a commit.
type position struct{ branch, commit string }

func (c *clone) make(ctx context.Context, dir, ref string) error {
	// The checkout comes later, out of reach of the user's filters and line endings.
	err := c.remote.run(ctx, "clone", "--quiet", "--no-checkout", "--no-local", "--template=", "--origin=origin", "--", c.remote.location, dir)
	if err != nil {
		return explain(err, fmt.Sprintf("cannot clone %q", c.remote.label), checkAccess)
	}
	c.refs = refs{}
	if err := c.each(ctx, '\n', c.refs.addPacked, "for-each-ref", "--format=%(objectname) %(refname)"); err != nil {
		return err
	}
	at, err := c.find(ctx, ref)
	if err != nil {
		return err
	}
	if err := c.rewriteConfig(ctx, at.branch); err != nil {
		return err
	}
	if err := c.setRefs(ctx, at); err != nil {
		return err
	}
	if at.commit != "" {
		err := c.inWorkTree(dir).run(ctx, "read-tree", "--reset", "-u", "HEAD")
		if err != nil {
			return explain(err, fmt.Sprintf("cannot check out %q", c.remote.label), "Check that TMPDIR has room, and that this host can hold the names of its files.")
		}
	}
	return os.RemoveAll(filepath.Join(c.gitDir, "logs"))
}

func (c *clone) find(ctx context.Context, ref string) (position, error) {
	if ref == "" || ref == "HEAD" {
		return c.findDefault(ctx)
	}
	branch := strings.TrimPrefix(ref, headsPrefix)
	if commit := c.refs[originPrefix+branch]; commit != "" {
		return position{branch, commit}, nil
	}
	if len(c.refs) == 0 && !isHash(ref) && gitref.ValidateBranch(branch) == nil {
		return position{branch: branch}, nil
	}
	revision := c.refs[tagsPrefix+strings.TrimPrefix(ref, tagsPrefix)]
	if revision == "" && isHex(strings.ToLower(ref)) {
		revision = ref
	}
	if revision != "" {
		if commit, err := c.resolve(ctx, revision+"^{commit}"); err != nil || commit != "" {
			return position{commit: commit}, err
		}
	}
	// A clone leaves out refs such as a pull request's, and their commits.
	if isHash(ref) || strings.HasPrefix(ref, "refs/") {
		commit, err := c.remote.fetch(ctx, c.repo, ref)
		return position{commit: commit}, err
	}
	return position{}, fmt.Errorf("%q has no branch, tag or commit %q: check the spelling, and that it has been pushed", c.remote.label, ref)
}

func (c *clone) findDefault(ctx context.Context) (position, error) {
	name, err := c.output(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil && !saidNo(err) {
		return position{}, err
	}
	commit, err := c.resolve(ctx, "HEAD")
	at := position{strings.TrimPrefix(name, headsPrefix), commit}
	branches := c.refs.names(originPrefix)
	switch {
	case err != nil || commit != "" || len(branches) == 0:
		return at, err
	case len(branches) == 1:
		// Common after git init --bare: HEAD names a branch that was never pushed.
		return position{strings.TrimPrefix(branches[0], originPrefix), c.refs[branches[0]]}, nil
	}
	return position{}, fmt.Errorf("%q has no default branch: set git_ref to one of its branches, such as %q", c.remote.label, strings.TrimPrefix(branches[0], originPrefix))
}

var configEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// rewriteConfig replaces what git wrote, which describes the host.
func (c *clone) rewriteConfig(ctx context.Context, branch string) error {
	name, err := c.output(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return err
	}
	config := format(name).config() + "\tbare = false\n"
	if runtime.GOOS == "windows" {
		// The files pass through a disk that keeps neither, and that must not read as a change.
		config += "\tfilemode = false\n\tsymlinks = false\n"
	}
	config += fmt.Sprintf("[remote \"origin\"]\n\turl = \"%s\"\n\tfetch = +refs/heads/*:%s*\n", configEscaper.Replace(c.remote.label), originPrefix)
	if branch != "" {
		config += fmt.Sprintf("[branch \"%[1]s\"]\n\tremote = origin\n\tmerge = \"refs/heads/%[1]s\"\n", configEscaper.Replace(branch))
	}
	return os.WriteFile(filepath.Join(c.gitDir, "config"), []byte(config), 0o644)
}

// setRefs leaves at's branch as the only local one, and marks the commits that
// came from the remote on no branch, so that they are never taken for work.
func (c *clone) setRefs(ctx context.Context, at position) error {
	tips := c.refs.hashes(tagsPrefix)
	if at.commit != "" {
		tips = append(tips, at.commit)
	}
	unbranched, err := c.beyond(ctx, tips, c.refs.hashes(remotesPrefix))
	if err != nil {
		return err
	}
	updates := []string{"delete " + fetchedRef}
	for _, name := range c.refs.names(headsPrefix) {
		updates = append(updates, "delete "+name)
	}
	for _, hash := range slices.Sorted(maps.Keys(unbranched)) {
		updates = append(updates, "create "+clonedPrefix+hash+" "+hash)
	}
	if err := c.fed(updates, "\n").run(ctx, "update-ref", "--stdin"); err != nil {
		return err
	}
	if at.branch == "" {
		return c.run(ctx, "update-ref", "--no-deref", "HEAD", at.commit)
	}
	if err := c.run(ctx, "symbolic-ref", "HEAD", headsPrefix+at.branch); err != nil || at.commit == "" {
		return err
	}
	return c.run(ctx, "update-ref", "HEAD", at.commit)
}

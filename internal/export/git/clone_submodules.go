package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/gitref"
)

// maxSubmodules bounds those of one clone at any depth, since a repository may have itself as one.
const maxSubmodules = 256

// addSubmodules clones each submodule with a git directory of its own, which names no place on the host.
func (c *clone) addSubmodules(ctx context.Context, dir, repository string, count *int) error {
	head, err := c.resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	leaves, err := c.leaves(ctx, head)
	if err != nil || !leaves[".gitmodules"].regular() {
		return err
	}
	settings := map[string]string{}
	err = c.each(ctx, 0, func(record string) error {
		key, value, _ := strings.Cut(record, "\n")
		settings[key] = value
		return nil
	}, "config", "--null", "--list", "--no-includes", "--blob", leaves[".gitmodules"].hash)
	if err != nil {
		return explain(err, fmt.Sprintf("cannot read the .gitmodules of %q", c.remote.label), "Correct it, or leave out git_submodules.")
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		section, isPath := strings.CutSuffix(key, ".path")
		at := settings[key]
		if !isPath || leaves[at].mode != modeSubmodule || settings[section+".update"] == "none" {
			continue
		}
		if *count++; *count > maxSubmodules {
			return fmt.Errorf("the clone has more than %d submodules: leave out git_submodules", maxSubmodules)
		}
		location := submoduleLocation(repository, settings[section+".url"])
		if err := cloneSubmodule(ctx, dir, at, location, leaves[at].hash, count); err != nil {
			return fmt.Errorf("submodule %q: %w", at, err)
		}
		if err := c.run(ctx, "config", "--", section+".url", gitref.Redact(location)); err != nil {
			return err
		}
	}
	return nil
}

func cloneSubmodule(ctx context.Context, parent, at, repository, commit string, count *int) error {
	parent, err := filepath.EvalSymlinks(parent)
	if err != nil {
		return err
	}
	// Where letter case is ignored, a link may have taken the directory's place.
	dir := filepath.Join(parent, filepath.FromSlash(at))
	if resolved, err := filepath.EvalSymlinks(dir); err != nil || resolved != dir {
		return cmp.Or(err, errors.New("its path leads through a link"))
	}
	r, err := newRemote(repository)
	if err != nil {
		return err
	}
	// The repository chose this address. As for any submodule, git then refuses a path on the host unless the user allows it.
	r.runner = r.withEnv("GIT_PROTOCOL_FROM_USER=0")
	c := &clone{repo: openRepo(filepath.Join(dir, dotGit)), remote: r}
	if err := c.make(ctx, dir, commit); said(err, "transport 'file' not allowed") {
		return fmt.Errorf("%q is a path on this host, which git refuses for a submodule. If you trust the repository, set protocol.file.allow to always in your git configuration", r.label)
	} else if err != nil {
		return err
	}
	return c.addSubmodules(ctx, dir, repository, count)
}

// submoduleLocation resolves a relative URL as git does. One on the parent's server gets the parent's credentials.
func submoduleLocation(parent, url string) string {
	if strings.HasPrefix(url, "./") || strings.HasPrefix(url, "../") {
		return resolveRelative(parent, url)
	}
	ours, _ := gitref.ParseURL(parent)
	if theirs, ok := gitref.ParseURL(url); ok && theirs.Userinfo == "" && ours.Userinfo != "" && theirs.Scheme == ours.Scheme && theirs.Host == ours.Host {
		return strings.Replace(url, "://", "://"+ours.Userinfo+"@", 1)
	}
	return url
}

// resolveRelative never climbs out of the parent's server.
func resolveRelative(parent, url string) string {
	if gitref.IsLocal(parent) {
		return filepath.Join(parent, filepath.FromSlash(url))
	}
	if scheme, rest, isURL := strings.Cut(parent, "://"); isURL {
		server, dir, _ := strings.Cut(rest, "/")
		return scheme + "://" + server + path.Join("/", dir, url)
	}
	server, dir, _ := strings.Cut(parent, ":")
	return server + ":" + path.Join(dir, url)
}

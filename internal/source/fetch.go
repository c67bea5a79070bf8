package source

import (
	"archive/tar"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export/git"
	"terraform-provider-sandbox/internal/gitref"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
)

// Moved is a ref that a fetch has changed.
type Moved struct {
	// Path is the repository's directory in the sandbox.
	Path string `json:"path"`
	Ref  string `json:"ref"`
	From string `json:"from,omitempty"`
	To   string `json:"to"`
}

// upstreams gives each repository's remotes, by its directory. They come from the record, and never from the sandbox's
// own settings. The first gives all its branches, and any other the branch that is exported to it.
func upstreams(doc *record.Sandbox) map[string][]git.Upstream {
	byDir := map[string][]git.Upstream{}
	if s := doc.Spec.Source; s != nil && s.Repository != "" {
		byDir[path.Clean(doc.Spec.Workdir)] = []git.Upstream{{Repository: s.Repository}}
	}
	for _, decl := range doc.Exports {
		if dir := path.Clean(decl.Path); decl.Git == nil {
			continue
		} else if len(byDir[dir]) == 0 {
			byDir[dir] = []git.Upstream{{Repository: decl.Git.Repository}}
		} else if gitref.Identity(byDir[dir][0].Repository) != gitref.Identity(decl.Git.Repository) {
			byDir[dir] = append(byDir[dir], git.Upstream{Repository: decl.Git.Repository, Branch: decl.Git.Branch})
		}
	}
	return byDir
}

// Unpack writes an archive into a directory of the sandbox, and may ask for it more than once.
type Unpack func(dir string, write func(*tar.Writer) error) error

// Fetch updates origin/* in the sandbox's clone, and in each directory that it exports to a branch.
// It goes on past a failure, and returns what has moved with the errors.
func (h Host) Fetch(ctx context.Context, doc *record.Sandbox, files git.Files, unpack Unpack) (moved []Moved, err error) {
	byDir := upstreams(doc)
	if len(byDir) == 0 {
		return nil, problem.New("Nothing to fetch from",
			"Sandbox %s has neither a source.git_repository nor an export to git. The remotes in its own .git/config are never used on the host.", doc.Label())
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		updates, failure := h.fetchInto(ctx, doc, files, dir, byDir[dir], unpack)
		if failure != nil {
			err = errors.Join(err, problem.New("Fetch failed", "Fetching into %q of sandbox %s failed: %w", dir, doc.Label(), failure))
		}
		for _, u := range updates {
			moved = append(moved, Moved{Path: dir, Ref: strings.TrimPrefix(u.Ref, "refs/remotes/"), From: u.From, To: u.To})
		}
	}
	return moved, err
}

func (h Host) fetchInto(ctx context.Context, doc *record.Sandbox, files git.Files, dir string, from []git.Upstream, unpack Unpack) (_ []git.Update, err error) {
	for i := range from {
		if from[i].Repository, err = h.Repository(from[i].Repository); err != nil {
			return nil, err
		}
	}
	fetched, err := git.Fetch(ctx, files, dir, from)
	if err != nil {
		return nil, err
	}
	defer fetched.Close()
	if len(fetched.Updates) == 0 {
		return nil, nil
	}
	if err := unpack(fetched.GitDir, func(archive *tar.Writer) error { return fetched.Pack(archive, doc.Disk.UID, doc.Disk.GID) }); err != nil {
		return nil, err
	}
	return fetched.Updates, nil
}

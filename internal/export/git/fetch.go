package git

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export"
)

// Upstream is a repository to fetch from. With no Branch, all its branches are fetched.
type Upstream struct{ Repository, Branch string }

// Update is a ref that is to move. From is "" for a new one.
type Update struct{ Ref, From, To string }

// Fetched is what a sandbox's repository lacks of its upstreams.
type Fetched struct {
	GitDir  string
	Updates []Update
	// Close removes it from the host.
	Close func()

	// pack is the path of the new objects, without the ending.
	pack string
}

// Fetch reads only the refs of the repository at dir, and works out the rest on the host.
func Fetch(ctx context.Context, files Files, dir string, from []Upstream) (*Fetched, error) {
	have, err := readHaves(ctx, files, dir)
	if err != nil {
		return nil, err
	}
	temp, remove, err := newTemp()
	if err != nil {
		return nil, err
	}
	f := &Fetched{GitDir: have.gitDir, Close: remove}
	if err := f.fetch(ctx, temp, have, from); err != nil {
		remove()
		return nil, err
	}
	return f, nil
}

func (f *Fetched) fetch(ctx context.Context, temp string, have haves, from []Upstream) error {
	local, err := newRepo(temp, have.format)
	if err != nil {
		return err
	}
	for _, u := range from {
		r, err := newRemote(u.Repository)
		if err != nil {
			return err
		}
		if u.Branch != "" {
			// Its first export may be yet to come.
			if tip, err := r.tip(ctx, local, u.Branch); err != nil {
				return err
			} else if tip == "" {
				continue
			}
		}
		branches := cmp.Or(u.Branch, "*")
		if err := r.fetchAs(ctx, local, headsPrefix+branches, originPrefix+branches); err != nil {
			return err
		}
	}
	theirs := refs{}
	if err := local.each(ctx, '\n', theirs.addPacked, "for-each-ref", "--format=%(objectname) %(refname)", originPrefix); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		if theirs[name] != have.refs[name] {
			f.Updates = append(f.Updates, Update{name, have.refs[name], theirs[name]})
		}
	}
	if len(f.Updates) == 0 {
		return nil
	}
	return f.packObjects(ctx, local, have)
}

func (f *Fetched) packObjects(ctx context.Context, local repo, have haves) error {
	var revisions []string
	for _, known := range []struct {
		prefix string
		hashes []string
	}{{"--shallow ", have.shallow}, {"^", have.refs.hashes("")}} {
		// The sandbox also has commits that the upstreams lack.
		err := local.fed(known.hashes, "\n").each(ctx, '\n', func(line string) error {
			if hash, ok := strings.CutPrefix(line, "commit "); ok {
				revisions = append(revisions, known.prefix+hash)
			}
			return nil
		}, "cat-file", "--batch-check=%(objecttype) %(objectname)")
		if err != nil {
			return err
		}
	}
	for _, u := range f.Updates {
		revisions = append(revisions, u.To)
	}
	base := filepath.Join(local.gitDir, "pack")
	hash, err := local.fed(revisions, "\n").output(ctx, "pack-objects", "--quiet", "--revs", "--non-empty", "--delta-base-offset", base)
	if hash != "" {
		f.pack = base + "-" + hash
	}
	return err
}

// haves is what a sandbox says that its repository holds. A lie harms only that repository.
type haves struct {
	gitDir  string
	format  format
	refs    refs
	shallow []string
}

func readHaves(ctx context.Context, files Files, dir string) (h haves, err error) {
	top, err := statOrZero(ctx, files, dir)
	if err != nil {
		return h, err
	}
	h = haves{gitDir: path.Join(cmp.Or(top.Path, dir), dotGit), format: sha1Format, refs: refs{}}
	// A link is not followed, since the engine writes with more rights than the sandbox has.
	if head, err := statOrZero(ctx, files, h.gitDir+"/HEAD"); err != nil {
		return h, err
	} else if info, err := statOrZero(ctx, files, h.gitDir); err != nil || info.Path != h.gitDir || head.Path == "" {
		return h, cmp.Or(err, errors.New("it has no .git directory of its own: run git init there, or export the top of the repository"))
	}
	for _, part := range []struct {
		name string
		take func(file, line string) error
	}{
		{"config", func(_, line string) error {
			if sha256Extension.MatchString(line) {
				h.format = sha256Format
			}
			return nil
		}},
		{"reftable/tables.list", func(string, string) error { return errReftable(h.gitDir) }},
		{"shallow", func(_, line string) error {
			if isHash(line) && len(h.shallow) < export.MaxEntries {
				h.shallow = append(h.shallow, line)
			}
			return nil
		}},
		{"packed-refs", func(_, line string) error { return h.refs.addPacked(line) }},
		{"refs", func(file, line string) error { return h.refs.addPacked(line + " refs/" + file) }},
	} {
		if err := eachLine(ctx, files, h.gitDir+"/"+part.name, part.take); err != nil {
			return h, err
		}
	}
	return h, nil
}

// eachLine visits the lines of a sandbox's file, or of the files below a directory. One that is absent has none.
func eachLine(ctx context.Context, files Files, name string, take func(file, line string) error) error {
	info, err := statOrZero(ctx, files, name)
	if err != nil || info.Path == "" {
		return err
	}
	spec := export.Spec{Origin: export.Origin{Path: info.Path}, Format: export.Directory, MaxSize: export.MaxNameBytes}
	_, err = export.Walk(ctx, files, spec, func(it *export.Item) error {
		return it.CopyTo(&splitter{end: '\n', visit: func(line string) error { return take(it.Path, line) }, fail: func(error) {}})
	})
	return err
}

// Package transfer is plain copies between the host and a sandbox's disk, by the rules of `docker cp`. The sandbox is not trusted.
package transfer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// Copy says what to copy. Both paths are as they were typed, since a last "/" or "/." has a meaning.
type Copy struct {
	From, To string
	// FollowLink copies what From leads to, if it is a link.
	FollowLink bool
	// MaxSize bounds the files that come out.
	MaxSize int64
}

func endsInSeparator(typed string) bool {
	return strings.HasSuffix(filepath.ToSlash(typed), "/")
}

// meansContents reports whether a directory was typed so as to mean what is in it.
func meansContents(typed string) bool {
	return slices.Contains([]string{".", ".."}, path.Base(filepath.ToSlash(typed)))
}

// target is what is at the place that a copy was told to go to.
type target struct{ exists, isDir bool }

// goesInto reports whether the source goes into the target under its own name. Otherwise it takes the target's name.
func (c Copy) goesInto(fromDir bool, to target) (bool, error) {
	switch {
	case fromDir && to.exists && !to.isDir:
		return false, problem.New(notCopied, "%q is a directory, and %q is a file. Choose another name.", c.From, c.To)
	case !fromDir && !to.isDir && (endsInSeparator(c.To) || meansContents(c.To)):
		return false, problem.New(notCopied, "There is no directory %q. Make it first, or name the new file.", c.To)
	}
	return to.isDir && (!fromDir || !meansContents(c.From)), nil
}

const notCopied = "Not copied"

// Read is a path in a sandbox that has been found.
type Read struct {
	Copy
	disk  backend.Disk
	spec  export.Spec
	isDir bool
}

// Find looks for the source of a copy out of a sandbox. As for Docker, a relative path is from the root.
func Find(ctx context.Context, d backend.Disk, doc *record.Sandbox, c Copy) (Read, error) {
	name := path.Join("/", c.From)
	at, err := disk.Find(ctx, d, name, c.FollowLink || endsInSeparator(c.From) || meansContents(c.From))
	if err != nil {
		return Read{}, err
	} else if !at.Exists && !path.IsAbs(c.From) {
		return Read{}, problem.New(notCopied, "Sandbox %s has no %q. A relative path is from the root, so try %q.", doc.Label(), name, path.Join(doc.Spec.Workdir, c.From))
	} else if !at.Exists {
		return Read{}, problem.New(notCopied, "Sandbox %s has no %q. Check the path.", doc.Label(), name)
	} else if err := spec.ValidateStoredPath(at.Path); err != nil {
		return Read{}, problem.New(notCopied, "%w.", err)
	}
	return Read{c, d, export.Spec{
		Origin: export.Origin{Path: name}, ReadPath: at.Path, Format: export.Directory, MaxSize: c.MaxSize,
		Progress: func(files int, bytes int64) {
			if report := problem.ReporterOf(ctx).Progress; report != nil {
				report(name, files, bytes, 0)
			}
		},
	}, at.Info.Mode.IsDir()}, nil
}

// WriteTar writes an archive that holds only what has been checked. If the copy fails, the archive has no end.
func (r Read) WriteTar(ctx context.Context, to io.Writer) error {
	r.spec.Format = export.TarGz // which keeps owners
	_, err := export.WriteTar(ctx, r.disk, r.spec, to)
	return err
}

// Staged is a copy that has been read, and is not yet in its place.
type Staged struct{ temp, from, to string }

// Stage reads the path to a temporary directory near its place. The caller calls Discard unless it fails.
func (r Read) Stage(ctx context.Context) (*Staged, error) {
	info, err := os.Stat(r.To)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	to := target{exists: err == nil, isDir: err == nil && info.IsDir()}
	into, err := r.goesInto(r.isDir, to)
	if err != nil {
		return nil, err
	} else if to.exists && !to.isDir && !info.Mode().IsRegular() {
		return nil, problem.New(notCopied, "%q is not a plain file. For a tar on standard output, copy to -.", r.To)
	}
	s := &Staged{to: filepath.Clean(r.To)}
	near := filepath.Dir(s.to)
	if to.isDir {
		// The user named this directory, so a link to it is followed. None below it is.
		if s.to, err = filepath.EvalSymlinks(r.To); err != nil {
			return nil, err
		}
		near = s.to
	}
	if into && !filepath.IsLocal(r.spec.BaseName()) {
		return nil, problem.New(notCopied, "This host cannot name a file %q. Name the new file.", r.spec.BaseName())
	} else if into {
		s.to = filepath.Join(s.to, r.spec.BaseName())
	}
	if s.temp, err = os.MkdirTemp(near, ".sandbox-cp-"); err != nil {
		return nil, problem.New(notCopied, "Nothing can be written in %q (%v). Make that directory, or choose another.", near, errors.Unwrap(err))
	}
	work, err := os.OpenRoot(s.temp)
	if err == nil {
		s.from, err = destination.Unpack(ctx, r.disk, r.spec, work)
		err = errors.Join(err, work.Close())
	}
	if err != nil {
		s.Discard()
		return nil, err
	}
	return s, nil
}

// Place moves the copy in among what is there. It changes nothing if a directory and anything else would meet.
func (s *Staged) Place() error {
	from := filepath.Join(s.temp, s.from)
	if err := merge(from, s.to, func(_, _ string) error { return nil }); err != nil {
		return err
	}
	return merge(from, s.to, os.Rename)
}

// merge goes down only into what is a directory on both sides, and so never through a link.
func merge(from, to string, move func(from, to string) error) error {
	ours, err := os.Lstat(from)
	if err != nil {
		return err
	}
	theirs, err := os.Lstat(to)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && !ours.IsDir() && !theirs.IsDir():
		return move(from, to)
	case err != nil:
		return err
	case ours.IsDir() != theirs.IsDir():
		return problem.New(notCopied, "%q is a directory on one side, and a file or a link on the other. Move it away, or copy to another place.", to)
	}
	entries, err := os.ReadDir(from)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = merge(filepath.Join(from, entries[i].Name()), filepath.Join(to, entries[i].Name()), move)
	}
	return err
}

// Discard removes what was not placed. It does nothing for nil.
func (s *Staged) Discard() {
	if s != nil {
		_ = os.RemoveAll(s.temp)
	}
}

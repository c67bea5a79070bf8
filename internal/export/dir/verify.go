package dir

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"terraform-provider-sandbox/internal/export"
)

// Verify reports the entries of the copy that are missing or changed on the
// host. Modes and extra files are not damage. Unless thorough is set, it does
// not hash a large copy whose metadata shows it untouched since it last was.
func (c *Copy) Verify(ctx context.Context, thorough bool) (export.Diff, error) {
	s, leave, err := c.visit(ctx)
	if err != nil {
		return c.missing(err)
	}
	defer leave()
	// Taken before hashing, so that an edit made meanwhile is not vouched for.
	now := s.takeStamp(c.header)
	if saved, ok := s.savedStamp(c.header); !thorough && ok && saved.Fingerprint == now {
		return export.Diff{}, nil
	}
	found, err := s.inspect(ctx)
	if err == nil && found.diff.Total == 0 {
		s.saveStamp(c.header, now, found.extra > 0 || found.drifted)
	} else if ctx.Err() == nil {
		_ = s.root.Remove(s.meta(stampExt))
	}
	return found.diff, err
}

// findings is how an output differs from its manifest.
type findings struct {
	diff    export.Diff
	changed bool
	extra   int
	// drifted says that a mode or a time has changed. That is no damage, but the next export must put it back.
	drifted bool
}

// edited reports whether the output holds anything that the sandbox did not.
func (f findings) edited() bool { return f.changed || f.extra > 0 }

// inspect hashes the whole output. It looks below a directory only after it
// has seen that it still is one, and so never follows a link.
func (s slot) inspect(ctx context.Context) (findings, error) {
	m, err := s.readAll()
	if err != nil {
		return findings{}, err
	}
	in := inspector{ctx: ctx, dirCache: dirCache{root: s.root}, buf: make([]byte, export.SmallFile)}
	defer in.close()
	var found findings
	dirs := map[string]bool{}
	for _, e := range m.Stored() {
		if err := ctx.Err(); err != nil {
			return findings{}, err
		}
		if e.Type.Special() {
			continue
		}
		name, kind, children := export.Join(s.output(), e.Path), export.Missing, 0
		if e.Path == "" || dirs[export.Parent(e.Path)] {
			if kind, children, err = in.check(name, e); err != nil {
				return findings{}, entryError("verify", hostPath(s.root, name), err)
			}
		}
		// Extras are counted and not matched by name, as some disks respell names.
		found.extra += children
		if kind != export.Missing && e.Path != "" {
			found.extra--
		}
		if kind != "" {
			found.diff.Add(kind, e.Path, s.name)
			found.changed = found.changed || kind == export.Changed
		} else if e.Type == export.TypeDir {
			dirs[e.Path] = true
		}
	}
	found.drifted = in.drifted
	return found, nil
}

type inspector struct {
	ctx context.Context
	dirCache
	buf     []byte
	drifted bool
}

// check returns how name differs from e, if at all, and how many children it has.
func (in *inspector) check(name string, e export.Entry) (kind string, children int, err error) {
	if e.Path != "" && !hostCanName(path.Base(name)) {
		return export.Missing, 0, nil
	}
	dir, base, err := in.parent(name)
	var info fs.FileInfo
	if err == nil {
		info, err = dir.Lstat(base)
	}
	if err == nil && (e.Type == export.TypeFile || e.Type == export.TypeDir) {
		in.drifted = in.drifted || info.Mode().Perm() != hostMode(e) || e.Type == export.TypeFile && info.ModTime().Unix() != e.ModTime
	}
	same := false
	switch {
	case isAbsent(err):
		return export.Missing, 0, nil
	case err != nil:
	case e.Type == export.TypeDir && info.IsDir():
		names, err := listNames(dir, base)
		return "", len(names), err
	case e.Type == export.TypeSymlink && info.Mode()&fs.ModeSymlink != 0:
		var target string
		target, err = dir.Readlink(base)
		same = filepath.ToSlash(target) == filepath.ToSlash(e.Target)
	case e.Type == export.TypeFile && info.Mode().IsRegular() && info.Size() == e.Size:
		var sum [sha256.Size]byte
		sum, err = in.hash(dir, base, e.Size)
		same = sum == e.SHA256
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) { // it shrank just now
			same, err = false, nil
		}
	}
	if same {
		return "", 0, err
	}
	return export.Changed, 0, err
}

func (in *inspector) hash(dir *os.Root, name string, size int64) (sum [sha256.Size]byte, err error) {
	f, err := dir.OpenFile(name, os.O_RDONLY|openNonblocking, 0)
	if err != nil {
		return sum, err
	}
	defer func() { _ = f.Close() }()
	if size > export.SmallFile {
		return export.Pump(io.Discard, f, size, func(int) error { return in.ctx.Err() })
	}
	_, err = io.ReadFull(f, in.buf[:size])
	return sha256.Sum256(in.buf[:size]), err
}

// Compare hashes the source and reports how it differs from the manifest, in
// anything but times. What spec excludes is ignored on both sides.
func (c *Copy) Compare(ctx context.Context, src export.Source, spec Spec) (export.Diff, error) {
	s, leave, err := c.visit(ctx)
	if err != nil {
		return export.Diff{}, err
	}
	m, err := s.readAll()
	leave()
	if err != nil {
		return export.Diff{}, err
	}
	return m.Compare(ctx, src, spec.Spec)
}

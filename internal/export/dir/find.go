package dir

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/export"
)

// ErrNoManifest is the ErrNoCopy of an output that is there, with nothing to verify it against.
var ErrNoManifest error = noManifestError{}

type noManifestError struct{}

func (noManifestError) Error() string { return "no manifest" }
func (noManifestError) Unwrap() error { return ErrNoCopy }

// Copy is a published export. It holds no open file, and is not safe for
// concurrent use: its methods update it if the copy has moved or been renewed.
type Copy struct {
	Path   string // the output, wherever it is now
	Kept   bool   // it has been set aside
	Origin export.Origin
	// SHA256 is the hash of the output if that is one file or an archive, and
	// otherwise the digest of the manifest's entries.
	SHA256     string
	Files      int   // regular files, counting each name of a hard link
	Bytes      int64 // their total size, before any compression
	ExportedAt time.Time

	spec   Spec
	home   string
	header header
}

func newCopy(spec Spec, s slot, h header) *Copy {
	return &Copy{
		Path: s.hostPath(), Kept: s.home != ".", Origin: h.Origin(), SHA256: h.SHA256,
		Files: h.Files, Bytes: h.Bytes, ExportedAt: h.ExportedAt, spec: spec, home: s.home, header: h,
	}
}

// Small reports whether the copy is so small that hashing it beats any shortcut.
func (c *Copy) Small() bool { return c.header.Small() }

// Find locates the copy of spec's sandbox, path and format, at the output or
// in kept/. It prefers one from the same disk, then the output, then the
// newest. It reads only headers, and works on a read-only destination.
func Find(ctx context.Context, spec Spec) (*Copy, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	s, leave, err := visitSlot(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer leave()
	return locate(s, spec)
}

func visitSlot(ctx context.Context, spec Spec) (s slot, leave func(), err error) {
	if s, err = openSlot(spec); isAbsent(err) {
		return s, nil, fmt.Errorf("%w: destination %q does not exist", ErrNoCopy, spec.Destination)
	} else if err != nil {
		return s, nil, fmt.Errorf("open the destination: %w", err)
	}
	unlock, err := s.enterToRead(ctx)
	if err != nil {
		s.close()
		return s, nil, err
	}
	return s, func() { unlock(); s.close() }, nil
}

func locate(s slot, spec Spec) (*Copy, error) {
	output, err := lstat(s.root, s.output())
	if err != nil {
		return nil, err
	}
	h, headerErr := s.readHeader()
	ours := headerErr == nil && spec.isCopiedBy(h)
	if !ours || h.Disk != spec.Origin.Disk {
		kept, err := bestKept(s, spec)
		if err != nil {
			return nil, err
		}
		if kept.header != nil && (!ours || kept.header.Disk == spec.Origin.Disk) {
			return newCopy(spec, kept.slot, *kept.header), nil
		}
	}
	switch {
	case output == nil:
		return nil, fmt.Errorf("%w: %q does not exist", ErrNoCopy, s.hostPath())
	case ours:
		return newCopy(spec, s, h), nil
	case headerErr == nil:
		return nil, fmt.Errorf("%w: %q is a copy of %q from sandbox %q", ErrNoCopy, s.hostPath(), h.Path, h.Sandbox)
	case isAbsent(headerErr):
		return nil, fmt.Errorf("%q has %w: carry the hidden folder %s, which is beside it, along with a copy",
			s.hostPath(), ErrNoManifest, metaDir)
	}
	return nil, headerErr
}

// visit locks the copy. No lock has been held since Find, so another export
// may have renewed it or set it aside in the meantime.
func (c *Copy) visit(ctx context.Context) (s slot, leave func(), err error) {
	if s, leave, err = visitSlot(ctx, c.spec); err != nil {
		return s, nil, err
	}
	h, err := s.in(c.home).readHeader()
	if err == nil && h.ID() != c.header.ID() || isAbsent(err) {
		var moved *Copy
		if moved, err = locate(s, c.spec); err == nil {
			*c = *moved
		}
	}
	if err != nil {
		leave()
		return s, nil, err
	}
	return s.in(c.home), leave, nil
}

func (c *Copy) missing(err error) (export.Diff, error) {
	if !errors.Is(err, ErrNoCopy) {
		return export.Diff{}, err
	}
	var d export.Diff
	d.Add(export.Missing, "", c.spec.OutputName())
	return d, nil
}

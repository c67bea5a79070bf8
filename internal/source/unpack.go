package source

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/spec"
)

// maxPaddingBytes is as much as is read after the last entry, to reach the compressor's checksum.
const maxPaddingBytes = 64 << 20

var errNotTar = errors.New("it is not a tar file, plain or compressed with gzip or zstd. Pack it as one, or unpack it and use source.directory")

// unpacker gives an archive's entries with plain names, each after its parents and none below a link.
type unpacker struct {
	visit func(*tar.Header, io.Reader) error
	kinds map[string]byte
	// The totals are of all that was read, even what is left out.
	entries, names int
	bytes          int64
}

// unpack visits the archive's own top, "./", under the name "".
func (a *archive) unpack(ctx context.Context, visit func(*tar.Header, io.Reader) error) error {
	stream, err := a.decompress()
	if err != nil {
		return err
	}
	defer stream.Close()
	u := &unpacker{visit: visit, kinds: map[string]byte{"": tar.TypeDir}}
	for in := export.NewTarReader(ctx, stream); ; {
		header, err := in.Next()
		switch {
		case err == io.EOF: //nolint:errorlint // Only the bare value means the trailer.
			_, err = io.Copy(io.Discard, io.LimitReader(stream, maxPaddingBytes))
			return damaged(ctx, err)
		case errors.Is(err, tar.ErrHeader) && u.entries == 0:
			return errNotTar
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // add is stricter
			return damaged(ctx, err)
		}
		if err := u.add(header, in); err != nil {
			return err
		}
	}
}

func damaged(ctx context.Context, err error) error {
	switch {
	case err == nil || ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, export.ErrCutStream), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is cut short. Make or download it again")
	}
	return fmt.Errorf("it is damaged (%w). Make or download it again", err)
}

func plainName(name string) (string, error) {
	rel := strings.TrimPrefix(path.Clean("/"+name), "/")
	if path.IsAbs(name) || strings.Contains("/"+name+"/", "/../") || rel != "" && !export.ValidPath(rel) {
		return "", fmt.Errorf("%.200q is absolute, leads upwards or is too long. Pack it again from inside its directory", name)
	}
	return strings.Clone(rel), nil
}

// add keeps no owner and no setuid bit, and leaves out fifos and devices.
func (u *unpacker) add(raw *tar.Header, content io.Reader) (err error) {
	if err := u.count(raw.Name, raw.Size); err != nil {
		return err
	}
	h := &tar.Header{Typeflag: raw.Typeflag, Mode: raw.Mode & 0o777, ModTime: raw.ModTime.Truncate(time.Second)}
	switch raw.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		h.Typeflag, h.Size = tar.TypeReg, raw.Size
	case tar.TypeDir:
	case tar.TypeSymlink:
		if h.Linkname = raw.Linkname; !export.ValidTarget(h.Linkname) {
			return fmt.Errorf("the link %.200q has an impossible target. Pack it again without that", raw.Name)
		}
	case tar.TypeLink:
		if h.Linkname, err = plainName(raw.Linkname); err != nil || u.kinds[h.Linkname] != tar.TypeReg {
			return fmt.Errorf("%.200q is a hard link to something other than an earlier file of its own. Pack it again without that", raw.Name)
		}
	default:
		return nil
	}
	if h.Name, err = plainName(raw.Name); err != nil {
		return err
	}
	if err := u.addParents(h); err != nil {
		return err
	}
	// A file may come twice, as after tar -r, and the later one counts.
	if kind, known := u.kinds[h.Name]; known && (kind != h.Typeflag || kind != tar.TypeDir && kind != tar.TypeReg) {
		return fmt.Errorf("%.200q is in it twice, as different things. Pack it again", raw.Name)
	}
	u.kinds[h.Name] = h.Typeflag
	return u.visit(h, content)
}

func (u *unpacker) addParents(h *tar.Header) error {
	parent := export.Parent(h.Name)
	if kind, known := u.kinds[parent]; !known {
		return u.add(&tar.Header{Typeflag: tar.TypeDir, Name: parent, Mode: 0o755, ModTime: h.ModTime}, nil)
	} else if kind != tar.TypeDir {
		return fmt.Errorf("%.200q would be written through %.200q, which is a link or a file. Pack it again without that", h.Name, parent)
	}
	return nil
}

func (u *unpacker) count(name string, size int64) error {
	if u.entries, u.names = u.entries+1, u.names+len(name); u.entries > export.MaxEntries || u.names > export.MaxNameBytes {
		return fmt.Errorf("it has more than %d entries, or %d MiB of names. Pack fewer", export.MaxEntries, export.MaxNameBytes>>20)
	} else if size > maxBytes-u.bytes {
		return fmt.Errorf("its files add up to more than %s. Pack less, or mount a directory", spec.DefaultMaxSize)
	}
	u.bytes += max(size, 0)
	return nil
}

// findTop checks the whole archive, and gives the one folder that has all of it. An archive made of "." has none.
func (a *archive) findTop(ctx context.Context) (top string, err error) {
	several := false
	err = a.unpack(ctx, func(h *tar.Header, _ io.Reader) error {
		switch {
		case strings.Contains(h.Name, "/"), strings.HasPrefix(h.Name, "._"): // as macOS puts beside each entry
		case h.Name == "" || h.Typeflag != tar.TypeDir || top != "" && top != h.Name:
			several = true
		default:
			top = h.Name
		}
		return nil
	})
	if several {
		top = ""
	}
	return top, err
}

func (a *archive) Walk(ctx context.Context, visit Visit) (string, error) {
	w := newWalk(visit)
	wanted := func(name *string) (inside bool) {
		if inside = *name != ""; a.top != "" {
			*name, inside = strings.CutPrefix(*name, a.top+"/")
		}
		return inside && !leftOut(a.exclude, *name)
	}
	err := a.unpack(ctx, func(h *tar.Header, content io.Reader) error {
		if !wanted(&h.Name) {
			return nil
		} else if h.Typeflag == tar.TypeLink && !wanted(&h.Linkname) {
			return fmt.Errorf("%q is a hard link to %q, which is excluded. Exclude both or neither", h.Name, h.Linkname)
		}
		return w.add(h, func(to io.Writer) error { _, err := io.Copy(to, content); return err })
	})
	return w.sum(), err
}

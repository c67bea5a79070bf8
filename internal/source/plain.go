package source

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"

	"terraform-provider-sandbox/internal/spec"
)

// Plain is a [Tree] that is a host file, link or directory as it is, with nothing left out but special files.
type Plain struct {
	Path string
	// As names the path itself. If it is empty, the tree is what is in the directory.
	As string
}

// Walk gives no digest.
func (p Plain) Walk(ctx context.Context, visit Visit) (string, error) {
	return "", filepath.WalkDir(p.Path, func(name string, entry fs.DirEntry, err error) error {
		rel, _ := filepath.Rel(p.Path, name)
		if rel = path.Join(p.As, filepath.ToSlash(rel)); err != nil || rel == "." || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		header, err := headerOf(name, rel, entry)
		if err != nil {
			return err
		}
		to, err := visit(header)
		if err == nil && header.Typeflag == tar.TypeReg {
			err = copyFile(to, name, header.Size)
		}
		return cmp.Or(err, context.Cause(ctx))
	})
}

// Spool checks a tar stream from end to end, and gives it with no folder stripped. The caller calls done unless it fails.
func Spool(ctx context.Context, stream io.Reader) (tree Tree, done func(), err error) {
	a := &archive{}
	if err := a.openTemp(); err != nil {
		return nil, nil, err
	}
	if _, err = io.Copy(a.file, io.LimitReader(stream, maxBytes)); err == nil {
		_, err = a.findTop(ctx)
	}
	if err != nil {
		a.close()
		return nil, nil, fmt.Errorf("the archive on standard input: %w", err)
	}
	return a, a.close, nil
}

// OpenCopy gives what an export wrote to a directory or an object store, under the name of the path that was exported.
// packed says that the output is an archive. The caller calls done unless it fails.
func (h Host) OpenCopy(ctx context.Context, output string, store spec.Store, packed bool) (tree Tree, done func(), err error) {
	switch {
	case packed:
		a, err := h.openArchive(ctx, spec.Source{Archive: output, Store: store})
		if err != nil {
			return nil, nil, err
		}
		a.top = ""
		return a, a.close, nil
	case !spec.IsObjectURL(output):
		return Plain{output, filepath.Base(output)}, func() {}, nil
	}
	a := &archive{name: output, close: func() {}}
	if _, err := a.download(ctx, h, spec.Source{Archive: output, Store: store}); err != nil {
		a.close()
		return nil, nil, err
	}
	return object{a}, a.close, nil
}

// object is a [Tree] of one file that was downloaded. Its mode is not known.
type object struct{ *archive }

func (o object) Walk(_ context.Context, visit Visit) (string, error) {
	info, err := o.file.Stat()
	if err != nil {
		return "", err
	}
	to, err := visit(&tar.Header{Typeflag: tar.TypeReg, Name: path.Base(o.name), Size: info.Size()})
	if err == nil {
		_, err = io.Copy(to, o.bytes())
	}
	return "", err
}

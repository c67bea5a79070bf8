package export

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

var tarFlags = map[Type]byte{
	TypeFile: tar.TypeReg, TypeDir: tar.TypeDir, TypeSymlink: tar.TypeSymlink,
	TypeFifo: tar.TypeFifo, TypeChar: tar.TypeChar, TypeBlock: tar.TypeBlock,
}

// Pack writes the source as an archive in spec's format, which holds only what the walk
// has validated. It returns the entries, and the size and hash of what it wrote.
func Pack(ctx context.Context, src Source, spec Spec, to io.Writer) ([]Entry, Content, error) {
	hash, size := sha256.New(), new(counter)
	compressor, err := newCompressor(io.MultiWriter(to, hash, size), spec.Format)
	if err != nil {
		return nil, Content{}, err
	}
	entries, err := WriteTar(ctx, src, spec, compressor)
	if err = cmp.Or(err, compressor.Close()); err != nil {
		return nil, Content{}, err
	}
	return entries, Content{Type: TypeFile, Size: int64(*size), SHA256: [sha256.Size]byte(hash.Sum(nil))}, nil
}

// WriteTar is Pack with no compression.
func WriteTar(ctx context.Context, src Source, spec Spec, to io.Writer) ([]Entry, error) {
	packer := tar.NewWriter(to)
	entries, err := Walk(ctx, src, spec, func(it *Item) error {
		if err := packer.WriteHeader(TarHeader(spec.BaseName(), it)); err != nil {
			return fmt.Errorf("pack %q: %w", Join(spec.BaseName(), it.Path), err)
		}
		return it.CopyTo(packer)
	})
	if err == nil {
		err = packer.Close()
	}
	return entries, err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func newCompressor(w io.Writer, format Format) (io.WriteCloser, error) {
	if format == TarZst {
		return zstd.NewWriter(w, zstd.WithEncoderConcurrency(2))
	}
	return gzip.NewWriter(w), nil
}

// TarHeader names an item under base.
func TarHeader(base string, it *Item) *tar.Header {
	h := &tar.Header{
		Typeflag: tarFlags[it.Type], Name: Join(base, it.Path), Linkname: it.Target, Size: it.Size,
		Mode: int64(it.Mode), ModTime: time.Unix(it.ModTime, 0),
		Uid: int(it.UID), Gid: int(it.GID), Uname: it.User, Gname: it.Group,
		Devmajor: int64(it.Major), Devminor: int64(it.Minor),
	}
	if it.Type == TypeDir {
		h.Name += "/"
	}
	if it.LinkTo != "" {
		h.Typeflag, h.Linkname, h.Size = tar.TypeLink, Join(base, it.LinkTo), 0
	}
	return h
}

package export

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

var tarFlags = map[Type]byte{
	TypeFile: tar.TypeReg, TypeDir: tar.TypeDir, TypeSymlink: tar.TypeSymlink,
	TypeFifo: tar.TypeFifo, TypeChar: tar.TypeChar, TypeBlock: tar.TypeBlock,
}

// writeArchive packs the source anew, so the archive holds only what the walk
// has validated. It returns the entries and the archive file's size and hash.
func writeArchive(ctx context.Context, src Source, spec Spec, work *os.Root) (entries []Entry, file Content, err error) {
	hash := sha256.New()
	err = writeNew(work, stagedOutput, func(out io.Writer) error {
		compressor, err := newCompressor(io.MultiWriter(out, hash), spec.Format)
		if err != nil {
			return err
		}
		packer := tar.NewWriter(compressor)
		entries, err = Walk(ctx, src, spec, func(it *Item) error {
			if err := packer.WriteHeader(tarHeader(spec.baseName(), it)); err != nil {
				return entryError("pack", under(spec.baseName(), it.Path), err)
			}
			return it.CopyTo(packer)
		})
		if err == nil {
			err = packer.Close()
		}
		if closeErr := compressor.Close(); err == nil {
			err = closeErr
		}
		return err
	})
	if err != nil {
		return nil, file, err
	}
	info, err := work.Lstat(stagedOutput)
	if err != nil {
		return nil, file, err
	}
	return entries, Content{Type: TypeFile, Size: info.Size(), SHA256: [sha256.Size]byte(hash.Sum(nil))}, nil
}

func newCompressor(w io.Writer, format Format) (io.WriteCloser, error) {
	if format == TarZst {
		return zstd.NewWriter(w, zstd.WithEncoderConcurrency(2))
	}
	return gzip.NewWriter(w), nil
}

func tarHeader(base string, it *Item) *tar.Header {
	h := &tar.Header{
		Typeflag: tarFlags[it.Type], Name: under(base, it.Path), Linkname: it.Target, Size: it.Size,
		Mode: int64(it.Mode), ModTime: time.Unix(it.ModTime, 0),
		Uid: int(it.UID), Gid: int(it.GID), Uname: it.header.Uname, Gname: it.header.Gname,
		Devmajor: int64(it.Major), Devminor: int64(it.Minor),
	}
	if it.Type == TypeDir {
		h.Name += "/"
	}
	if it.LinkTo != "" {
		h.Typeflag, h.Linkname, h.Size = tar.TypeLink, under(base, it.LinkTo), 0
	}
	return h
}

package source

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/export/s3"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
)

// maxWindowBytes bounds the memory that a zstd stream may ask for, as the zstd command does.
const maxWindowBytes = 128 << 20

// maxBytes bounds the files of an archive, and the download of one.
var maxBytes = spec.Size(spec.DefaultMaxSize).Bytes()

// archive is a [Tree] that has been checked from end to end. Whoever made it is not trusted.
type archive struct {
	file    *os.File
	close   func()
	name    string
	exclude []string
	// top is the folder that is stripped, if any.
	top string
}

func (h Host) openArchive(ctx context.Context, s spec.Source) (*archive, error) {
	a := &archive{name: s.Archive, exclude: s.Exclude, close: func() {}}
	open := a.openFile
	if spec.IsObjectURL(s.Archive) {
		open = a.download
	}
	header, err := open(ctx, h, s)
	if err == nil && header != nil {
		err = a.checkAgainst(*header)
	}
	if err == nil {
		a.top, err = a.findTop(ctx)
	}
	if err != nil {
		a.close()
		return nil, fmt.Errorf("the archive %q: %w", a.name, err)
	}
	return a, nil
}

// openFile gives the header of its manifest, or nil if it has none.
func (a *archive) openFile(_ context.Context, h Host, s spec.Source) (*manifest.Header, error) {
	name, err := h.Path(s.Archive)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(name); err != nil {
		return nil, fmt.Errorf("%w. Set source.archive to a tar file on the machine that runs Terraform", err)
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a file. For a directory, use source.directory")
	}
	if a.file, err = os.Open(name); err != nil {
		return nil, err
	}
	a.close = func() { _ = a.file.Close() }
	described, err := os.Open(filepath.Join(filepath.Dir(name), manifest.Beside(filepath.Base(name), manifest.Ext)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer described.Close()
	header, err := manifest.ReadHeader(described)
	if err != nil {
		return nil, fmt.Errorf("%s: %w. To use the archive unchecked, copy it elsewhere", described.Name(), err)
	}
	return &header, nil
}

// download keeps a copy, so that nothing of an archive is used before all of it is checked.
func (a *archive) download(ctx context.Context, h Host, s spec.Source) (*manifest.Header, error) {
	problem.Step(ctx, "downloading "+a.name)
	if err := a.openTemp(); err != nil {
		return nil, err
	}
	return s3.Download(ctx, h.Stores, s.Store, spec.ObjectAt(s.Archive), maxBytes, a.file)
}

func (a *archive) openTemp() (err error) {
	if a.file, err = os.CreateTemp("", "terraform-provider-sandbox-archive-"); err != nil {
		return err
	}
	// With no name, it is gone even after a kill. Windows keeps the name until it is closed.
	_ = os.Remove(a.file.Name())
	a.close = func() { _, _ = a.file.Close(), os.Remove(a.file.Name()) }
	return nil
}

func (a *archive) bytes() io.Reader { return io.NewSectionReader(a.file, 0, math.MaxInt64) }

func (a *archive) checkAgainst(header manifest.Header) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, a.bytes()); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != header.SHA256 {
		return errors.New("it is not what its manifest says was exported, so it is damaged or was edited. To use it as it is, copy it elsewhere without the manifest")
	}
	return nil
}

// decompress goes by the first bytes, and not by the name.
func (a *archive) decompress() (io.ReadCloser, error) {
	in := bufio.NewReaderSize(a.bytes(), 256<<10)
	start, _ := in.Peek(512)
	begins := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case len(start) == 512 && string(start[257:262]) == "ustar":
	case begins("\x1f\x8b"):
		return gzip.NewReader(in)
	case begins("\x28\xb5\x2f\xfd"), begins("\x50\x2a\x4d\x18"):
		unpacker, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(maxWindowBytes), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return unpacker.IOReadCloser(), nil
	case len(start) < 512, begins("PK\x03\x04"), begins("BZh"), begins("\xfd7zXZ"):
		return nil, errNotTar
	}
	return io.NopCloser(in), nil
}

package disk

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
)

// visitTree streams a path, and names each entry relative to it: the path itself is "".
// A visit that returns fs.SkipAll ends the walk without an error.
func visitTree(ctx context.Context, d backend.Disk, root string, visit func(string, *tar.Header, io.Reader) error) error {
	stream, err := d.Open(ctx, root)
	if err != nil {
		return err
	}
	defer stream.Close()
	for archive := export.NewTarReader(ctx, stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading %q: %w", root, err)
		}
		if err := visit(paths.InArchive(root, header.Name), header, archive); errors.Is(err, fs.SkipAll) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// readSmallFile gives nothing for a file that is absent.
func readSmallFile(ctx context.Context, d backend.Disk, name string) ([]byte, error) {
	info, err := d.Stat(ctx, name)
	var stream io.ReadCloser
	if err == nil {
		stream, err = d.Open(ctx, cmp.Or(info.LinkTarget, name))
	}
	if errors.Is(err, backend.ErrAbsent) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer stream.Close()
	archive := tar.NewReader(stream)
	if _, err := archive.Next(); err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return io.ReadAll(io.LimitReader(archive, 4<<20))
}

// upload streams the archive that write makes into a directory.
func upload(ctx context.Context, d backend.Disk, dir string, replace bool, write func(*tar.Writer) error) error {
	return export.PipeTar(write, func(archive io.Reader) error { return d.Write(ctx, dir, archive, replace) })
}

// uploadHeaders makes entries that have no content.
func uploadHeaders(ctx context.Context, d backend.Disk, dir string, replace bool, headers ...*tar.Header) error {
	return upload(ctx, d, dir, replace, func(archive *tar.Writer) error {
		for _, header := range headers {
			if err := archive.WriteHeader(header); err != nil {
				return err
			}
		}
		return nil
	})
}

func addFile(archive *tar.Writer, header tar.Header, content []byte) error {
	header.Size, header.ModTime = int64(len(content)), time.Now().Truncate(time.Second)
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

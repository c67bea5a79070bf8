package exporttest

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing/fstest"
	"testing/iotest"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
)

// Files gives the contents of files by their names, which are relative to the exported path.
type Files map[string]string

// sandbox is an [export.Files] that has nothing but the exported path.
type sandbox struct {
	files Files
	// spoil, if set, stands between each archive and its reader.
	spoil func(archive []byte) (io.Reader, error)
	// fingerprint, if set, stays the same whatever happens to the files.
	fingerprint string
}

func cutShort(archive []byte) (io.Reader, error) {
	const trailer = 1024
	return bytes.NewReader(archive[:len(archive)-trailer]), nil
}

func failMidway(archive []byte) (io.Reader, error) {
	return io.MultiReader(bytes.NewReader(archive[:len(archive)/2]), iotest.ErrReader(errNoAnswer)), nil
}

func (s *sandbox) disk() fs.FS {
	disk := fstest.MapFS{root[1:]: {Mode: fs.ModeDir | 0o755}}
	for name, body := range s.files {
		disk[path.Join(root[1:], name)] = &fstest.MapFile{Data: []byte(body), Mode: 0o644}
	}
	return disk
}

func (s *sandbox) Open(_ context.Context, name string) (io.ReadCloser, error) {
	var archive bytes.Buffer
	w, disk := tar.NewWriter(&archive), s.disk()
	err := fs.WalkDir(disk, name[1:], func(p string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		h := &tar.Header{Typeflag: tar.TypeDir, Name: export.Join(path.Base(name), paths.RelativeTo(p, name[1:])), Mode: 0o755}
		if entry.IsDir() {
			return w.WriteHeader(h)
		}
		body := s.files[paths.RelativeTo(p, root[1:])]
		h.Typeflag, h.Mode, h.Size = tar.TypeReg, 0o644, int64(len(body))
		if err = w.WriteHeader(h); err == nil {
			_, err = io.WriteString(w, body)
		}
		return err
	})
	if err == nil {
		err = w.Close()
	}
	var stream io.Reader = &archive
	if err == nil && s.spoil != nil {
		stream, err = s.spoil(archive.Bytes())
	}
	return io.NopCloser(stream), err
}

func (s *sandbox) Stat(_ context.Context, name string) (export.FileInfo, error) {
	info, err := fs.Stat(s.disk(), export.OrDot(strings.TrimPrefix(name, "/")))
	if errors.Is(err, fs.ErrNotExist) {
		return export.FileInfo{}, paths.ErrAbsent
	} else if err != nil {
		return export.FileInfo{}, err
	}
	return export.FileInfo{Path: name, Dir: info.IsDir(), Size: info.Size()}, nil
}

func (s *sandbox) Env(context.Context) ([]string, error) { return []string{"HOME=/home"}, nil }

func (s *sandbox) Fingerprint(context.Context, export.FileInfo, []string, ...string) string {
	return s.fingerprint
}

func (s *sandbox) Browse(context.Context) export.Browser { return nil }

func (s *sandbox) Survey(context.Context, export.FileInfo, []string) *export.Survey { return nil }

// history is an [export.History].
type history map[string]string

func (h history) LastPublished(_ context.Context, output string) (string, error) {
	return h[output], nil
}

func (h history) RecordPublished(_ context.Context, output, version string) error {
	h[output] = version
	return nil
}

func (f Files) String() string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		list = append(list, fmt.Sprintf("%s=%q", name, f[name]))
	}
	return fmt.Sprintf("%.200s", strings.Join(list, " "))
}

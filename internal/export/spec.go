package export

import (
	"context"
	"fmt"
	"io"
	"path"
)

// Format is the shape of an export's output.
type Format string

// The formats. Archives keep owners and special files; a directory does not.
const (
	Directory Format = "directory"
	TarGz     Format = "tar.gz"
	TarZst    Format = "tar.zst"
)

// IsArchive reports whether the output is one packed file.
func (f Format) IsArchive() bool { return f == TarGz || f == TarZst }

// Valid reports whether it is one of the formats.
func (f Format) Valid() bool { return f == Directory || f.IsArchive() }

// Source gives a tar stream of a sandbox path. Entries are rooted at the last
// element of the path, and parents come before their children.
type Source interface {
	Open(ctx context.Context, path string) (io.ReadCloser, error)
}

// Origin says where a copy came from.
type Origin struct {
	Sandbox string // the sandbox's ID
	Disk    string // an opaque ID that changes at each cold start
	Path    string // the declared path in the sandbox
}

// Spec says what to read of a sandbox.
type Spec struct {
	Origin Origin
	// ReadPath is Origin.Path with the sandbox's links resolved, and defaults
	// to it. The output is always named after Origin.Path.
	ReadPath string
	Format   Format
	// Exclude holds doublestar patterns, relative to the path.
	Exclude []string
	// MaxSize bounds the total size of the files. Zero means no bound.
	MaxSize int64
	// Progress, if set, is told the running totals, on the calling goroutine.
	Progress func(files int, bytes int64)
}

// BaseName is what the output is named after.
func (s Spec) BaseName() string { return path.Base(path.Clean(s.Origin.Path)) }

func (s Spec) readPath() string {
	if s.ReadPath == "" {
		return path.Clean(s.Origin.Path)
	}
	return path.Clean(s.ReadPath)
}

// OutputName is the last element of the output.
func (s Spec) OutputName() string {
	if s.Format.IsArchive() {
		return s.BaseName() + "." + string(s.Format)
	}
	return s.BaseName()
}

// CheckNotEmpty gives ErrEmpty if a walk found nothing but the directory itself.
func (s Spec) CheckNotEmpty(entries []Entry) error {
	switch {
	case len(entries) != 1 || entries[0].Type != TypeDir:
		return nil
	case len(s.Exclude) > 0:
		return fmt.Errorf("%w: directory %q is empty, or all of it is excluded", ErrEmpty, s.Origin.Path)
	}
	return fmt.Errorf("%w: directory %q is empty", ErrEmpty, s.Origin.Path)
}

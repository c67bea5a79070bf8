// Package disk is what the provider reads and writes on a sandbox's disk. It never overwrites work: see overwrite.go.
package disk

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
)

// Located is a path with the sandbox's links resolved.
type Located struct {
	Path   string
	Exists bool
	Info   backend.FileInfo
}

// Locate finds a path that is to be exported. It follows links, the last included: exporting a link without what it
// leads to would guard nothing. A nil disk has no files.
func Locate(ctx context.Context, d backend.Disk, doc *record.Sandbox, typed string) (Located, error) {
	at, err := Located{Path: path.Clean(typed)}, error(nil)
	if d != nil {
		at, err = follow(ctx, d, typed)
	}
	if errors.Is(err, backend.ErrUnreadable) && len(doc.HostDirs) > 0 {
		// The back end does not say which mount it lacks.
		err = fmt.Errorf("%w. The source of a mount is probably gone from the engine's host. Make it again, empty if need be: %s",
			err, text.Shell(slices.Sorted(maps.Values(doc.HostDirs))...))
	}
	if err != nil {
		return at, fmt.Errorf("looking for %q in sandbox %s: %w", at.Path, doc.Label(), err)
	}
	if err := cmp.Or(spec.CheckOnDisk(typed, at.Path), spec.ValidateSandboxPath(at.Path)); err != nil {
		return at, problem.New("Path cannot be exported", "%q leads to %q: %w.", typed, at.Path, err).At("path")
	}
	return at, CheckKept(doc, at.Path)
}

// CheckKept refuses to guard a path that a stop would erase.
func CheckKept(doc *record.Sandbox, name string) error {
	kept := doc.Disk.Kept
	if len(kept) == 0 || slices.ContainsFunc(kept, func(dir string) bool { return paths.IsUnder(path.Clean(name), dir) }) {
		return nil
	}
	return problem.New("Path is not kept", "%q is outside what sandbox %s keeps over a stop, which is %s. Put the files in one of those, "+
		"or name the path in required_exports of a new sandbox.", name, doc.Label(), strings.Join(kept, ", ")).At("path")
}

// Find follows the links in a path, and a last one only if asked to.
func Find(ctx context.Context, d backend.Disk, name string, followLast bool) (Located, error) {
	if name = path.Clean(name); followLast || name == "/" {
		return follow(ctx, d, name)
	}
	parent, err := follow(ctx, d, path.Dir(name))
	if name = path.Join(parent.Path, path.Base(name)); err != nil || !parent.Info.Mode.IsDir() {
		return Located{Path: name}, err
	}
	return stat(ctx, d, name)
}

// RealPath gives the name under which an archive has a path, with every link followed.
func RealPath(ctx context.Context, d backend.Disk, name string) (string, error) {
	at, err := follow(ctx, d, name)
	return at.Path, err
}

// follow goes one name at a time, since a back end gives no clear answer about a path below a file.
func follow(ctx context.Context, d backend.Disk, name string) (Located, error) {
	at := Located{Path: "/", Exists: true, Info: backend.FileInfo{Mode: fs.ModeDir}}
	for next := range strings.SplitSeq(path.Clean(name)[1:], "/") {
		if !at.Info.Mode.IsDir() {
			at = Located{Path: path.Join(at.Path, next)}
			continue
		}
		var err error
		if at, err = stat(ctx, d, path.Join(at.Path, next)); at.Info.Mode&fs.ModeSymlink != 0 && at.Info.LinkTarget != "" {
			at, err = stat(ctx, d, path.Clean(at.Info.LinkTarget))
		}
		if err != nil {
			return at, err
		}
	}
	return at, nil
}

// followLoosely is follow, but takes a link that leads back to itself, or below a file, for nothing.
func followLoosely(ctx context.Context, d backend.Disk, name string) (Located, error) {
	at, err := follow(ctx, d, name)
	if err == nil || problem.Interrupted(ctx, err) {
		return at, err
	}
	// Only a read's error has the reason.
	why := visitTree(ctx, d, at.Path, func(string, *tar.Header, io.Reader) error { return fs.SkipAll })
	if errors.Is(why, backend.ErrAbsent) || why != nil && strings.Contains(why.Error(), "too many links") {
		return Located{Path: path.Clean(name)}, nil
	}
	return at, err
}

func stat(ctx context.Context, d backend.Disk, name string) (Located, error) {
	info, err := d.Stat(ctx, name)
	if err == nil {
		return Located{name, true, info}, nil
	} else if errors.Is(err, backend.ErrAbsent) {
		err = nil
	}
	return Located{Path: name}, err
}

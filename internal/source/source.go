// Package source reads what a fresh disk gets in its working directory: a directory, a clone or an archive.
package source

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"strings"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/git"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
)

// Visit gets an entry's header, whose name is a plain relative path, and says where a file's bytes go.
type Visit func(*tar.Header) (io.Writer, error)

// Tree is files, directories and links.
type Tree interface {
	// Walk visits parents before their children, and gives a digest of the names, kinds and bytes. visit may be nil.
	Walk(ctx context.Context, visit Visit) (digest string, err error)
}

// Clone is a [Tree] that is a fresh clone. Its commit is empty if it has none.
type Clone struct {
	Dir
	Commit string
}

// Host is how this run reaches sources.
type Host struct {
	// Path and Repository give what a record's spelling means here.
	Path, Repository func(recorded string) (string, error)
	Stores           *objectstore.Stores
}

// Open fetches a source that is not on this host. The caller calls done unless it fails.
func (h Host) Open(ctx context.Context, s spec.Source) (tree Tree, done func(), err error) {
	switch {
	case s.Repository != "":
		problem.Step(ctx, "cloning "+s.Repository)
		repository, err := h.Repository(s.Repository)
		if err != nil {
			return nil, nil, err
		}
		dir, remove, err := git.Clone(ctx, repository, s.Ref, s.Submodules)
		if err != nil {
			return nil, nil, err
		}
		return Clone{Dir{Path: dir}, git.Head(ctx, dir)}, remove, nil
	case s.Archive != "":
		a, err := h.openArchive(ctx, s)
		return a, func() { a.close() }, err
	}
	dir, err := h.Path(s.Directory)
	return Dir{dir, s.Exclude}, func() {}, err
}

// Digest changes whenever what a directory or an archive holds does. It is empty for any other source.
func (h Host) Digest(ctx context.Context, s *spec.Source) (string, error) {
	if s == nil || s.Repository != "" {
		return "", nil
	}
	tree, done, err := h.Open(ctx, *s)
	if err != nil {
		return "", err
	}
	defer done()
	return tree.Walk(ctx, nil)
}

// leftOut is true of what exclude matches, and of an export's manifests.
func leftOut(exclude []string, rel string) bool {
	return strings.Contains("/"+rel+"/", "/"+manifest.Dir+"/") || export.Excluded(exclude, rel)
}

// walk is one pass over a tree. Records hold its digest, so the form of that is fixed.
type walk struct {
	digest hash.Hash
	visit  Visit
}

func newWalk(visit Visit) walk { return walk{sha256.New(), visit} }

// add calls content for a regular file, to write its bytes.
func (w walk) add(header *tar.Header, content func(io.Writer) error) (err error) {
	fmt.Fprintf(w.digest, "%c %q %q %d %t\n", header.Typeflag, header.Name, header.Linkname, header.Size, header.Mode&0o100 != 0)
	to := io.Discard
	if w.visit != nil {
		to, err = w.visit(header)
	}
	if err != nil || header.Typeflag != tar.TypeReg {
		return err
	}
	return content(io.MultiWriter(w.digest, to))
}

func (w walk) sum() string { return fmt.Sprintf("%x", w.digest.Sum(nil)) }

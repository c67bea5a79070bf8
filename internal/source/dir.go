package source

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"terraform-provider-sandbox/internal/export"
)

// Dir is a [Tree] on the host. Links are kept as links. Sockets, fifos and devices are left out.
type Dir struct {
	Path    string
	Exclude []string
}

// Walk puts a repository in the place of a .git file that leads outside. The digest is of the directory alone.
func (d Dir) Walk(ctx context.Context, visit Visit) (string, error) {
	if info, err := os.Stat(d.Path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory. Set source.directory to one on the machine that runs Terraform", d.Path)
	}
	w := newWalk(visit)
	err := d.each(ctx, d.Path, "", nil, func(header *tar.Header, name string) error {
		content := func(to io.Writer) error { return copyFile(to, name, header.Size) }
		if visit != nil {
			if repo, found := d.repositoryBehind(ctx, header, name); found {
				return cmp.Or(walk{digest: w.digest}.add(header, content), d.embed(ctx, repo, header.Name, newWalk(visit)))
			}
		}
		return w.add(header, content)
	})
	return w.sum(), err
}

// each visits what is below a host directory, under the name as. wanted, if set, chooses by the names below it.
func (d Dir) each(ctx context.Context, dir, as string, wanted func(string) bool, visit func(header *tar.Header, name string) error) error {
	return filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		rel, _ := filepath.Rel(dir, name)
		rel = filepath.ToSlash(rel)
		if rel != "." && (leftOut(d.Exclude, export.Join(as, rel)) || wanted != nil && !wanted(rel)) {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		if err != nil || rel == "." || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		header, err := headerOf(name, export.Join(as, rel), entry)
		if err == nil {
			err = visit(header, name)
		}
		return cmp.Or(err, context.Cause(ctx))
	})
}

func headerOf(name, rel string, entry fs.DirEntry) (*tar.Header, error) {
	info, err := entry.Info()
	if err != nil {
		return nil, err
	}
	header := &tar.Header{Name: rel, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
	if runtime.GOOS == "windows" {
		// Windows has no executable bit, and scripts must run.
		header.Mode = 0o755
	}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case info.Mode().IsRegular():
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	default:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(name)
		header.Linkname = filepath.ToSlash(header.Linkname)
	}
	return header, err
}

func copyFile(to io.Writer, name string, size int64) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = io.CopyN(to, file, size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was being copied. Run again, or exclude it", name)
	}
	return err
}

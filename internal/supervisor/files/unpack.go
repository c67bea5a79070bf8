//go:build linux

package files

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Unpacker writes an archive into a directory.
type Unpacker struct {
	Dir string
	// Replace lets a directory and a file take each other's place.
	Replace bool
	// Kept has the directories in which anything may be written.
	Kept []string
}

// Unpack keeps owners if it runs as root. It makes no devices, which a pod may not use.
func (u Unpacker) Unpack(from io.Reader) error {
	// A directory gets its mode last, so that it can be filled, and its time, which filling changes.
	var dirs []*tar.Header
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		name := path.Join(u.Dir, path.Join("/", header.Name))
		parent, err := Resolve(path.Dir(name))
		if header.Name = path.Join(parent, path.Base(name)); err != nil {
			return err
		}
		if info, _ := os.Stat(header.Name); !u.keeps(header.Name) && (info == nil || !info.IsDir() || header.Typeflag != tar.TypeDir) {
			return fmt.Errorf("%q is outside what this sandbox keeps over a stop, which is %s", header.Name, strings.Join(u.Kept, ", "))
		} else if !u.keeps(header.Name) || header.Typeflag == tar.TypeChar || header.Typeflag == tar.TypeBlock {
			continue
		}
		if err := u.create(header, archive); err != nil {
			return err
		} else if header.Typeflag == tar.TypeDir {
			dirs = append(dirs, header)
		} else if err := setMetadata(header); err != nil {
			return err
		}
	}
	for _, header := range slices.Backward(dirs) {
		if err := setMetadata(header); err != nil {
			return err
		}
	}
	return nil
}

func (u Unpacker) keeps(name string) bool {
	return slices.ContainsFunc(u.Kept, func(dir string) bool { return strings.HasPrefix(name+"/", dir+"/") })
}

func (u Unpacker) create(header *tar.Header, content io.Reader) error {
	name, isDir := header.Name, header.Typeflag == tar.TypeDir
	old, err := os.Lstat(name)
	switch {
	case err != nil:
		err = os.MkdirAll(path.Dir(name), 0o755)
	case old.IsDir() && isDir:
		return nil
	case old.IsDir() != isDir && !u.Replace:
		return fmt.Errorf("cannot overwrite %q, since only one of the two is a directory", name)
	default:
		err = os.RemoveAll(name)
	}
	if err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return os.Mkdir(name, 0o700)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return os.Link(path.Join(u.Dir, path.Join("/", header.Linkname)), name)
	case tar.TypeFifo:
		return syscall.Mkfifo(name, 0o600)
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func setMetadata(header *tar.Header) (err error) {
	if os.Getuid() == 0 {
		err = os.Lchown(header.Name, header.Uid, header.Gid)
	}
	// A hard link may be to a symbolic one.
	if info, failure := os.Lstat(header.Name); err != nil || failure != nil || info.Mode().Type() == fs.ModeSymlink {
		return cmp.Or(err, failure)
	}
	return cmp.Or(syscall.Chmod(header.Name, uint32(header.Mode&0o7777)), os.Chtimes(header.Name, time.Time{}, header.ModTime))
}

// Copy makes one directory's tree that of another.
func Copy(from, to string) error {
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(Pack(w, from, path.Base(to))) }()
	return Unpacker{Dir: path.Dir(to), Replace: true, Kept: []string{to}}.Unpack(r)
}

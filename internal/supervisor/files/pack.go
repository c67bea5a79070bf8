//go:build linux

// Package files reads and writes trees as tar archives, from inside a sandbox.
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
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Resolve follows every link in a path, also one that leads to nothing.
func Resolve(name string) (string, error) {
	const mostLinks = 255
	done, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL) || IsAbsent(err):
			done = next
			continue
		case err != nil:
			return "", err
		case links == mostLinks:
			return "", fmt.Errorf("too many links in %q", name)
		case path.IsAbs(target):
			done = "/"
		}
		links, rest = links+1, append(strings.Split(target, "/"), rest...)
	}
	return done, nil
}

// IsAbsent reports whether an error says for sure that there is no such path.
func IsAbsent(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)
}

// Pack writes a tree under the name as, and follows no link. The files and directories at the relative
// paths in without are written as empty ones. After an error the archive has no trailer.
func Pack(to io.Writer, root, as string, without ...string) error {
	archive, firstNames, emptied := tar.NewWriter(to), map[[2]uint64]string{}, map[string]bool{}
	for _, rel := range without {
		emptied[path.Join(root, rel)] = true
	}
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err != nil || entry.Type() == fs.ModeSocket {
			return err
		} else if err := syscall.Lstat(name, &stat); err != nil {
			return &fs.PathError{Op: "lstat", Path: name, Err: err}
		}
		header := &tar.Header{
			Typeflag: kinds[stat.Mode&syscall.S_IFMT], Name: path.Join(as, strings.TrimPrefix(name, root)),
			Mode: int64(stat.Mode & 0o7777), Uid: int(stat.Uid), Gid: int(stat.Gid), ModTime: time.Unix(stat.Mtim.Sec, 0),
		}
		switch inode := [2]uint64{stat.Dev, stat.Ino}; {
		case header.Typeflag == tar.TypeDir:
			header.Name += "/"
		case header.Typeflag == tar.TypeSymlink:
			header.Linkname, err = os.Readlink(name)
		case header.Typeflag != tar.TypeReg:
			header.Devmajor, header.Devminor = int64(stat.Rdev>>8&0xfff), int64(stat.Rdev&0xff|stat.Rdev>>12&0xfff00)
		case emptied[name]:
		case firstNames[inode] != "":
			header.Typeflag, header.Linkname = tar.TypeLink, firstNames[inode]
		default:
			if header.Size = stat.Size; stat.Nlink > 1 {
				firstNames[inode] = header.Name
			}
		}
		if err = cmp.Or(err, archive.WriteHeader(header)); err == nil && emptied[name] && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || header.Size == 0 {
			return err
		}
		return copyFile(archive, name, header.Size)
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

var kinds = map[uint32]byte{
	syscall.S_IFREG: tar.TypeReg, syscall.S_IFDIR: tar.TypeDir, syscall.S_IFLNK: tar.TypeSymlink,
	syscall.S_IFIFO: tar.TypeFifo, syscall.S_IFCHR: tar.TypeChar, syscall.S_IFBLK: tar.TypeBlock,
}

var buffer = make([]byte, 256<<10)

func copyFile(to io.Writer, name string, size int64) error {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if n, err := io.CopyBuffer(to, io.LimitReader(file, size), buffer); err != nil || n == size {
		return err
	}
	return fmt.Errorf("%q shrank while it was being read", name)
}

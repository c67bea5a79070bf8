//go:build unix

package export

import (
	"encoding/binary"
	"io"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// scanMetadata writes to w what any write at or below name would change. It
// runs at every refresh, so it makes one system call for each file.
func scanMetadata(w io.Writer, root *os.Root, name string) error {
	return withFD(root, path.Dir(name), func(dir int) error {
		return (&scanner{w: w}).scan(dir, path.Base(name))
	})
}

type scanner struct {
	w    io.Writer
	stat unix.Stat_t
	line []byte
}

func (s *scanner) scan(parent int, name string) error {
	st := &s.stat
	if err := unix.Fstatat(parent, name, st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	isDir := st.Mode&unix.S_IFMT == unix.S_IFDIR
	s.line = append(append(s.line[:0], name...), 0)
	s.line = binary.AppendUvarint(s.line, st.Ino)
	// A directory is told by what it lists. Its own times change when it is moved.
	if !isDir {
		for _, n := range [...]int64{st.Size, st.Mtim.Nano(), st.Ctim.Nano()} {
			s.line = binary.AppendVarint(s.line, n)
		}
	}
	if _, err := s.w.Write(s.line); err != nil || !isDir {
		return err
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), name) //nolint:gosec // A descriptor is not negative.
	defer func() { _ = dir.Close() }()
	children, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	slices.Sort(children)
	for _, child := range children {
		if err := s.scan(fd, child); err != nil {
			return err
		}
	}
	_, err = io.WriteString(s.w, "/")
	return err
}

//go:build linux

package main

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

func runList(root string) int {
	shield()
	in, out := bufio.NewReader(os.Stdin), bufio.NewWriterSize(os.Stdout, 64<<10)
	err := list(out, root, isAlone)
	if err == nil {
		err = out.Flush()
	}
	if err == nil {
		err = sendWanted(out, in, root)
	}
	if err == nil {
		err = out.Flush()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// list relies on this: if nothing was running when it began, then every later
// write begins with a new ctime. A process that was running could be in the
// middle of a write, or have a file mapped, and neither would show.
func list(out io.Writer, root string, alone func() bool) error {
	// File times come from a clock that lags by up to a tick.
	const lag = 20 * time.Millisecond
	began := time.Now().Add(-lag).UnixNano()
	still := alone()
	sum, err := scanTree(root, nil, func(rel []byte, stat *syscall.Stat_t, mark uint64) error {
		changed := stat.Ctim.Nano()
		if stat.Ctim.Nsec == 0 { // a disk that keeps whole seconds
			changed += int64(time.Second)
		}
		still = still && changed < began
		if stat.Mode&syscall.S_IFMT == syscall.S_IFSOCK { // engines leave these out
			return nil
		}
		return wire.WriteListed(out, wire.Listed{Path: string(rel), Size: stat.Size, Mark: mark})
	})
	if err != nil {
		return err
	}
	return wire.WriteJSON(out, wire.FrameListEnd, wire.Listing{Fingerprint: sum, Still: still})
}

// isAlone reports whether only PID 1 and helpers that write nothing are running.
func isAlone() bool {
	for _, p := range listProcesses() {
		if p.parent != 0 || !isPassive(rootOf(p).role) {
			return false
		}
	}
	return true
}

// sendWanted fails on anything but a plain case. The provider then has the engine copy the tree.
func sendWanted(out io.Writer, in io.Reader, root string) error {
	archive := tar.NewWriter(out)
	for {
		kind, payload, err := wire.ReadFrame(in)
		if err != nil {
			return err
		}
		wanted, ok := wire.ParseListed(payload)
		if kind != wire.FrameListed || !ok {
			return archive.Close()
		}
		if err := sendEntry(archive, root, wanted); err != nil {
			return fmt.Errorf("%q: %w", wanted.Path, err)
		}
	}
}

var errChanged = errors.New("it has changed since it was listed")

func sendEntry(archive *tar.Writer, root string, wanted wire.Listed) error {
	name := path.Join(root, wanted.Path)
	var stat syscall.Stat_t
	check := func(err error) error {
		if err == nil && markOf([]byte(wanted.Path), &stat) != wanted.Mark {
			return errChanged
		}
		return err
	}
	if err := check(syscall.Lstat(name, &stat)); err != nil {
		return err
	}
	header := &tar.Header{Name: path.Join(path.Base(root), wanted.Path), Mode: int64(stat.Mode & 0o7777), ModTime: time.Unix(stat.Mtim.Sec, 0)}
	switch kind := stat.Mode & syscall.S_IFMT; {
	case kind == syscall.S_IFDIR:
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case kind == syscall.S_IFLNK:
		target, err := os.Readlink(name)
		if err = errors.Join(err, check(syscall.Lstat(name, &stat))); err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
		return archive.WriteHeader(header)
	case kind != syscall.S_IFREG || stat.Nlink > 1:
		return errors.New("it is a special file, or has other names")
	}

	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, stat.Size
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.CopyN(archive, file, header.Size); err != nil {
		return err
	}
	return check(syscall.Fstat(int(file.Fd()), &stat))
}

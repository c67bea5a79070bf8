//go:build linux

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"syscall"
	"time"
)

func runScan(path string) int {
	sum, err := fingerprint(path)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	fmt.Println(sum)
	return 0
}

// fingerprint covers the names, inodes, sizes and times under a path. No process
// can set a ctime, so an edit that restores size and mtime still shows.
func fingerprint(path string) (string, error) {
	return scanTree(path, func([]byte, *syscall.Stat_t, uint64) error { return nil })
}

// lastFingerprints gives up on what takes longer than a stop should. That only costs the next plan a read.
func lastFingerprints(paths []string) map[string]string {
	scanned := make(chan [2]string, len(paths))
	go func() {
		defer close(scanned)
		for _, path := range paths {
			if sum, err := fingerprint(path); err == nil {
				scanned <- [2]string{path, sum}
			}
		}
	}()
	sums := map[string]string{}
	for patience := time.After(500 * time.Millisecond); ; {
		select {
		case pair, more := <-scanned:
			if !more {
				return sums
			}
			sums[pair[0]] = pair[1]
		case <-patience:
			return sums
		}
	}
}

// visitor is shown each entry, parents first. rel and stat are valid only during the call.
type visitor func(rel []byte, stat *syscall.Stat_t, mark uint64) error

// scanTree gives the fingerprint: a sum of marks, so the order of a listing does not matter.
func scanTree(root string, visit visitor) (string, error) {
	s := scan{visit: visit}
	err := s.add(root)
	return fmt.Sprintf("%d-%016x", s.entries, s.sum), err
}

type scan struct {
	visit   visitor
	rel     []byte
	stat    syscall.Stat_t
	entries int
	sum     uint64
}

// add works by changing directory, which saves the kernel a walk of the whole path for each entry.
func (s *scan) add(name string) error {
	if err := syscall.Lstat(name, &s.stat); err != nil {
		return err
	}
	if s.stat.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		return s.count()
	}

	dir, err := os.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	if err == nil {
		// After the names were read, so that its times cover them.
		err = errors.Join(syscall.Fstat(int(dir.Fd()), &s.stat), dir.Chdir())
	}
	dir.Close()
	if err == nil {
		err = s.count()
	}
	if err != nil {
		return err
	}
	own := len(s.rel)
	for _, child := range names {
		if s.rel = s.rel[:own]; own > 0 {
			s.rel = append(s.rel, '/')
		}
		s.rel = append(s.rel, child...)
		if err := s.add(child); err != nil {
			return err
		}
	}
	return os.Chdir("..")
}

func (s *scan) count() error {
	mark := markOf(s.rel, &s.stat)
	s.entries++
	s.sum += mark
	return s.visit(s.rel, &s.stat, mark)
}

func markOf(rel []byte, stat *syscall.Stat_t) uint64 {
	var buffer [5 * 8]byte
	fields := buffer[:0]
	for _, n := range [...]uint64{stat.Ino, uint64(stat.Mode), uint64(stat.Size), uint64(stat.Mtim.Nano()), uint64(stat.Ctim.Nano())} {
		fields = binary.LittleEndian.AppendUint64(fields, n)
	}
	hash := fnv.New64a()
	hash.Write(fields)
	hash.Write(rel)
	return hash.Sum64()
}

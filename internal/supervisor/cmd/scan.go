//go:build linux

package main

import (
	"encoding/binary"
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
	var s scan
	err := s.add(path, 0)
	return fmt.Sprintf("%d-%016x", s.entries, s.sum), err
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

// scan sums the entries' hashes, so the order of a listing does not matter.
type scan struct {
	entries int
	sum     uint64
}

// add works by changing directory, which saves the kernel a walk of the whole path for each entry.
func (s *scan) add(name string, parent uint64) error {
	var stat syscall.Stat_t
	if err := syscall.Lstat(name, &stat); err != nil {
		return err
	}
	var buffer [6 * 8]byte
	fields := buffer[:0]
	for _, n := range [...]uint64{parent, stat.Ino, uint64(stat.Mode), uint64(stat.Size), uint64(stat.Mtim.Nano()), uint64(stat.Ctim.Nano())} {
		fields = binary.LittleEndian.AppendUint64(fields, n)
	}
	hash := fnv.New64a()
	hash.Write(fields)
	hash.Write([]byte(name))
	s.entries++
	s.sum += hash.Sum64()
	if stat.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		return nil
	}

	dir, err := os.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	if err == nil {
		err = dir.Chdir()
	}
	dir.Close()
	if err != nil {
		return err
	}
	for _, child := range names {
		if err := s.add(child, stat.Ino); err != nil {
			return err
		}
	}
	return os.Chdir("..")
}

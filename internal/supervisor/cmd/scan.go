//go:build linux

package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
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

// fingerprint covers the names, inodes, sizes and times in a wire.Scope. No process
// can set a ctime, so an edit that restores size and mtime still shows.
func fingerprint(scope string) (string, error) {
	root, without := wire.ParseScope(scope)
	return scanTree(root, without, func([]byte, *syscall.Stat_t, uint64) error { return nil })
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

// visitor is shown each entry, one at a time and in no order. rel and stat are valid only during the call.
type visitor func(rel []byte, stat *syscall.Stat_t, mark uint64) error

const (
	// maxScanners is small because each thread counts towards the sandbox's pids limit.
	maxScanners = 4
	scanBatch   = 512

	atWorkdir  = -100
	atNoFollow = 0x100
)

// scanTree gives the fingerprint: a sum of marks, so the order of a listing does not matter.
// Nearly all of its time is the kernel's, so it uses several cores.
func scanTree(root string, without []string, visit visitor) (string, error) {
	scanners := min(runtime.NumCPU(), maxScanners)
	runtime.GOMAXPROCS(scanners)
	// With the caller that is one more than can run, so a core that comes free finds work waiting.
	s := scan{visit: visit, without: without, helpers: make(chan struct{}, scanners)}
	err := s.entry(atWorkdir, root, nil, new(syscall.Stat_t))
	return fmt.Sprintf("%d-%016x", s.entries, s.sum), err
}

type scan struct {
	visit   visitor
	without []string
	helpers chan struct{}

	mu      sync.Mutex
	entries int
	sum     uint64
}

// entry goes by an open parent, which saves the kernel a walk of the whole path.
func (s *scan) entry(parent int, name string, rel []byte, stat *syscall.Stat_t) error {
	// Its coming and going still show, in its parent's times.
	if slices.ContainsFunc(s.without, func(left string) bool { return left == string(rel) }) {
		return nil
	}
	if err := lstatAt(parent, name, stat); err != nil {
		return err
	}
	if stat.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		return s.count(rel, stat)
	}
	fd, err := syscall.Openat(parent, name, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	// After the names were read, so that its times cover them.
	if err = cmp.Or(err, syscall.Fstat(fd, stat)); err != nil {
		return err
	}
	if err := s.count(rel, stat); err != nil {
		return err
	}
	return s.children(fd, names, rel)
}

// children hands half of the names that are left to a helper, whenever one is free.
func (s *scan) children(dir int, names []string, parent []byte) (err error) {
	rel := slices.Clone(parent)
	if len(rel) > 0 {
		rel = append(rel, '/')
	}
	own := len(rel)
	var stat syscall.Stat_t
	var helped []chan error
	for ; len(names) > 0 && err == nil; names = names[1:] {
		// Files are too quick to be worth sharing, unless there are many.
		if len(names) > scanBatch || len(names) > 1 && stat.Mode&syscall.S_IFMT == syscall.S_IFDIR {
			select {
			case s.helpers <- struct{}{}:
				half, done := names[len(names)/2:], make(chan error, 1)
				names, helped = names[:len(names)/2], append(helped, done)
				go func() { done <- s.children(dir, half, parent); <-s.helpers }()
			default:
			}
		}
		rel = append(rel[:own], names[0]...)
		err = s.entry(dir, names[0], rel, &stat)
	}
	for _, done := range helped {
		err = cmp.Or(err, <-done)
	}
	return err
}

func (s *scan) count(rel []byte, stat *syscall.Stat_t) error {
	mark := markOf(rel, stat)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries++
	s.sum += mark
	return s.visit(rel, stat, mark)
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

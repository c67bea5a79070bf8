//go:build linux

package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"terraform-provider-sandbox/internal/supervisor/files"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// runDisk never ends by itself, so that a cluster has no end of its output to cut.
func runDisk() int {
	shield()
	in, out := bufio.NewReaderSize(os.Stdin, 64<<10), os.Stdout
	for {
		var request wire.DiskRequest
		if _, payload, err := wire.ReadFrame(in); err != nil || json.Unmarshal(payload, &request) != nil {
			return 0
		}
		name, sum := string(request.Path), crc32.NewIEEE()
		var reply wire.DiskReply
		var err error
		if request.Op == wire.DiskWrite {
			archive := io.TeeReader(&wire.FrameReader{From: in, Kind: wire.FrameStdin}, sum)
			err = files.Unpacker{Dir: name, Replace: request.Replace, Kept: request.Kept}.Unpack(archive)
			_, _ = io.Copy(io.Discard, archive)
		} else if request.Op == wire.DiskSync {
			err = syncFileSystem(name)
		} else if request.Op == wire.DiskScan {
			reply.Fingerprint, err = fingerprint(name)
		} else if reply, err = describe(name); request.Op == wire.DiskOpen && err == nil && !reply.Absent {
			_ = wire.WriteJSON(out, wire.FrameResult, reply)
			archive := bufio.NewWriterSize(io.MultiWriter(wire.FrameWriter{To: out, Kind: wire.FrameStdout}, sum), 256<<10)
			err = cmp.Or(files.Pack(archive, name, path.Base(name), request.Without...), archive.Flush())
		}
		if reply.Checksum = sum.Sum32(); err != nil {
			reply.Error = err.Error()
		}
		_ = wire.WriteJSON(out, wire.FrameResult, reply)
	}
}

func syncFileSystem(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Package syscall has no name for syncfs on amd64.
	if _, _, errno := syscall.Syscall(map[string]uintptr{"amd64": 306, "arm64": 267}[runtime.GOARCH], dir.Fd(), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func describe(name string) (wire.DiskReply, error) {
	info, err := os.Lstat(name)
	if files.IsAbsent(err) {
		return wire.DiskReply{Absent: true}, nil
	} else if err != nil {
		return wire.DiskReply{}, err
	}
	var target string
	if info.Mode().Type() == fs.ModeSymlink {
		target, err = files.Resolve(name)
	}
	return wire.DiskReply{Size: info.Size(), Mode: info.Mode(), ModTime: info.ModTime().UnixNano(), LinkTarget: []byte(target)}, err
}

func runSeed(argument string) int {
	var seed wire.Seed
	err := json.Unmarshal([]byte(argument), &seed)
	if seed.All {
		seed.Dirs = append(seed.Dirs, imageDirs()...)
	}
	seeded := wire.Seeded{User: fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), Env: os.Environ()}
	have, _ := os.ReadDir(wire.SeedRoot + "/root")
	seeded.WasFilled = len(have) > 0
	for _, dir := range append(seed.Dirs, seed.Empty...) {
		if err == nil {
			dir, err = files.Resolve(dir)
			seeded.Dirs = append(seeded.Dirs, dir)
		}
	}
	slices.Sort(seeded.Dirs)
	seeded.Dirs = slices.Compact(seeded.Dirs)
	for _, dir := range seeded.Dirs {
		if to := wire.SeedRoot + "/root" + dir; slices.ContainsFunc(seed.Empty, func(empty string) bool { return strings.HasPrefix(dir+"/", empty+"/") }) {
			err = cmp.Or(err, os.MkdirAll(to, 0o755))
		} else {
			err = cmp.Or(err, seedDir(dir, to))
		}
	}
	if _, mounted := os.Stat(wire.SeedVolume); mounted == nil {
		err = cmp.Or(err, os.MkdirAll(wire.SeedVolume+"/root", 0o755))
	}
	if have, _ := os.ReadDir(wire.SeedVolume + "/root"); seed.Workdir != "" && len(have) == 0 {
		err = cmp.Or(err, seedDir(seed.Workdir, wire.SeedVolume+"/root"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	_ = json.NewEncoder(os.Stdout).Encode(seeded)
	return 0
}

// seedDir leaves a directory that has been filled as a part of another.
func seedDir(from, to string) error {
	if have, _ := os.ReadDir(to); len(have) > 0 {
		return nil
	}
	from, err := files.Resolve(from)
	if _, absent := os.Stat(from); err != nil || !files.IsAbsent(absent) {
		return cmp.Or(err, files.Copy(from, to))
	}
	mode := map[string]uint32{"/tmp": 0o1777, wire.LogDir: 0o1777, wire.RunDir: 0o1777, "/root": 0o700}[from]
	return cmp.Or(os.MkdirAll(to, 0o755), syscall.Chmod(to, cmp.Or(mode, 0o755)))
}

// imageDirs gives the top-level directories, and the image's volumes, over which the runtime would mount its own.
func imageDirs() (dirs []string) {
	candidates, _ := filepath.Glob("/*")
	for line := range strings.Lines(string(procFile(os.Getpid(), "mountinfo"))) {
		if fields := strings.Fields(line); len(fields) > 4 {
			candidates = append(candidates, fields[4])
		}
	}
	for _, name := range candidates {
		top, _, _ := strings.Cut(name[1:], "/")
		if info, err := os.Lstat(name); err == nil && info.IsDir() && !slices.Contains([]string{"", "proc", "sys", "dev"}, top) && !strings.HasPrefix(top, ".sandbox") {
			dirs = append(dirs, name)
		}
	}
	return dirs
}

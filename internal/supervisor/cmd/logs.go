//go:build linux

package main

import (
	"os"
	"syscall"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// segmentLog keeps the last two segments of a stream on the sandbox's disk.
// What cannot be written is dropped: a full disk must not stop the program.
type segmentLog struct {
	dir, stream string
	file        *os.File
	offset      int64
}

func openLogs(id string) (stdout, stderr *segmentLog) {
	dir := wire.LogDir + "/" + id
	_ = os.MkdirAll(dir, 0o755)
	return resumeLog(dir, wire.Stdout), resumeLog(dir, wire.Stderr)
}

func resumeLog(dir, stream string) *segmentLog {
	l := &segmentLog{dir: dir, stream: stream}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name, offset, ok := wire.ParseSegment(entry.Name()); ok && name == stream {
			if info, err := entry.Info(); err == nil {
				l.offset = offset + info.Size()
			}
		}
	}
	return l
}

func (l *segmentLog) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		used := l.offset % wire.SegmentSize
		if l.file == nil || used == 0 {
			l.open(l.offset - used)
		}
		n := min(int64(len(rest)), wire.SegmentSize-used)
		_, _ = l.file.Write(rest[:n])
		l.offset, rest = l.offset+n, rest[n:]
	}
	return len(p), nil
}

func (l *segmentLog) open(start int64) {
	_ = l.file.Close()
	_ = os.Remove(l.dir + "/" + wire.SegmentName(l.stream, start-2*wire.SegmentSize))
	const flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NOFOLLOW | syscall.O_NONBLOCK
	l.file, _ = os.OpenFile(l.dir+"/"+wire.SegmentName(l.stream, start), flags, 0o644)
}

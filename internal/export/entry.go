package export

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// MaxEntries bounds the files, directories and links in one export.
const MaxEntries = 2_000_000

const (
	maxPathBytes = 4096
	// maxNameBytes bounds all paths and link targets together, as they are
	// the only part of a stream that stays in memory.
	maxNameBytes = 256 << 20
)

// Type is the kind of an entry.
type Type string

// The kinds of entry. Each name of a hard link is a file of its own.
const (
	TypeFile    Type = "file"
	TypeDir     Type = "dir"
	TypeSymlink Type = "symlink"
	TypeFifo    Type = "fifo"
	TypeChar    Type = "char"
	TypeBlock   Type = "block"
)

func (t Type) special() bool { return t == TypeFifo || t == TypeChar || t == TypeBlock }

// Entry is one file, directory or link under the exported path.
type Entry struct {
	Path    string // relative and slash-separated; empty for the exported path itself
	ModTime int64  // Unix seconds; never part of a comparison
	Content
}

// Content is all that a comparison looks at.
type Content struct {
	Type   Type
	Target string // of a symbolic link
	Size   int64
	SHA256 [sha256.Size]byte
	Mode   uint32 // as in the sandbox, with the setuid, setgid and sticky bits
	// Only archives keep these, so they are zero for any other format.
	UID, GID, Major, Minor uint32
}

// hostMode drops the bits that grant privilege, and lets the owner read
// everything, or the copy could not be verified.
func (e Entry) hostMode() fs.FileMode {
	mode := fs.FileMode(e.Mode) & fs.ModePerm
	if e.Type == TypeDir {
		return mode | 0o500
	}
	return mode | 0o400
}

// digest identifies sorted entries, whenever and in whatever order they were read.
func digest(entries []Entry) string {
	h := sha256.New()
	var line []byte
	for _, e := range entries {
		sum := "-"
		if e.Type == TypeFile {
			sum = hex.EncodeToString(e.SHA256[:])
		}
		line = fmt.Appendf(line[:0], "%s %04o %d %d %d %d %d %s %s\x00%s\x00",
			e.Type, e.Mode, e.UID, e.GID, e.Major, e.Minor, e.Size, sum, orDot(e.Path), e.Target)
		h.Write(line)
	}
	return hex.EncodeToString(h.Sum(nil))
}

func totals(entries []Entry) (files int, bytes int64) {
	for _, e := range entries {
		if e.Type == TypeFile {
			files++
			bytes += e.Size
		}
	}
	return files, bytes
}

// lookup finds a path among sorted entries.
func lookup(entries []Entry, rel string) (Entry, bool) {
	i, ok := search(entries, rel)
	if !ok {
		return Entry{}, false
	}
	return entries[i], true
}

func search(entries []Entry, rel string) (int, bool) {
	return slices.BinarySearchFunc(entries, rel, func(e Entry, rel string) int { return strings.Compare(e.Path, rel) })
}

// pairs visits two sorted lists by path, with nil for the side that lacks it.
func pairs(before, after []Entry, visit func(rel string, was, is *Entry)) {
	for len(before) > 0 || len(after) > 0 {
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].Path < after[0].Path:
			visit(before[0].Path, &before[0], nil)
			before = before[1:]
		case len(before) == 0 || after[0].Path < before[0].Path:
			visit(after[0].Path, nil, &after[0])
			after = after[1:]
		default:
			visit(after[0].Path, &before[0], &after[0])
			before, after = before[1:], after[1:]
		}
	}
}

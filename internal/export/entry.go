package export

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// MaxEntries bounds the files, directories and links in one export.
const MaxEntries = 2_000_000

const (
	maxPathBytes = 4096
	// MaxNameBytes bounds all paths and link targets together, as they are
	// the only part of a stream that stays in memory.
	MaxNameBytes = 256 << 20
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

// Special reports whether it is a fifo or a device.
func (t Type) Special() bool { return t == TypeFifo || t == TypeChar || t == TypeBlock }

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

// Digest identifies sorted entries, whenever and in whatever order they were read.
func Digest(entries []Entry) string {
	h := sha256.New()
	var line []byte
	for _, e := range entries {
		sum := "-"
		if e.Type == TypeFile {
			sum = hex.EncodeToString(e.SHA256[:])
		}
		line = fmt.Appendf(line[:0], "%s %04o %d %d %d %d %d %s %s\x00%s\x00",
			e.Type, e.Mode, e.UID, e.GID, e.Major, e.Minor, e.Size, sum, OrDot(e.Path), e.Target)
		h.Write(line)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Totals counts the regular files and their bytes.
func Totals(entries []Entry) (files int, bytes int64) {
	for _, e := range entries {
		if e.Type == TypeFile {
			files++
			bytes += e.Size
		}
	}
	return files, bytes
}

// Lookup finds a path among sorted entries.
func Lookup(entries []Entry, rel string) (Entry, bool) {
	i, ok := Search(entries, rel)
	if !ok {
		return Entry{}, false
	}
	return entries[i], true
}

// Search gives the place of a path among sorted entries.
func Search(entries []Entry, rel string) (int, bool) {
	return slices.BinarySearchFunc(entries, rel, func(e Entry, rel string) int { return strings.Compare(e.Path, rel) })
}

// Pairs visits two sorted lists by path, with nil for the side that lacks it.
func Pairs(before, after []Entry, visit func(rel string, was, is *Entry)) {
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

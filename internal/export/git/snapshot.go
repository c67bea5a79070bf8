package git

import (
	"bufio"
	"crypto/sha1" //nolint:gosec // It is how git names objects.
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export"
)

const (
	dotGit = ".git"
	// maxLine bounds a ref, or a path to another directory.
	maxLine = 64 << 10
)

// snapshot is a sandbox's directory with all its bytes in one file. No name,
// link or mode from the sandbox exists on the host, and ignored files cost little.
type snapshot struct {
	spool   *os.File
	buffer  []byte
	nodes   []node // sorted by path
	root    string // the directory's path in the sandbox
	exclude []string
	// excluded is what the patterns kept out of nodes. It has no bytes.
	excluded []node
	// unread has the paths that box.Ignored names. Their nodes have no bytes and no children, and nor have those of the mirror's objects.
	unread map[string]bool
	mirror *mirror
	// format is the hash function for work that has no commits.
	format format

	// The settings outside the directory are read from box when they are first needed.
	box     Sandbox
	outside map[string]export.FileInfo
	texts   map[string]string
}

type node struct {
	path         string
	kind         export.Type
	executable   bool
	offset, size int64 // of a file's bytes or a link's target
	modTime      int64
}

func (s *snapshot) search(path string) (int, bool) {
	return slices.BinarySearchFunc(s.nodes, path, func(n node, path string) int { return strings.Compare(n.path, path) })
}

// at returns the zero node, which has no kind, for a path that is absent.
func (s *snapshot) at(path string) node {
	if i, ok := s.search(path); ok {
		return s.nodes[i]
	}
	return node{}
}

// below returns everything under a directory. "" is the top.
func (s *snapshot) below(dir string) []node {
	if dir == "" {
		return s.nodes
	}
	from, _ := s.search(dir + "/")
	to, _ := s.search(dir + string(rune('/'+1)))
	return s.nodes[from:to]
}

func (s *snapshot) open(n node) io.Reader { return io.NewSectionReader(s.spool, n.offset, n.size) }

// blobName gives the name that a node has in git, just as it is.
func (s *snapshot) blobName(n node, f format) (string, error) {
	h := sha1.New() //nolint:gosec // See the import.
	if f == sha256Format {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00", n.size)
	if s.buffer == nil {
		s.buffer = make([]byte, 64<<10)
	}
	_, err := io.CopyBuffer(h, s.open(n), s.buffer)
	return hex.EncodeToString(h.Sum(nil)), err
}

// lines visits the lines of a regular file. Anything else has none.
func (s *snapshot) lines(n node, visit func(string) error) error {
	if n.kind != export.TypeFile {
		return nil
	}
	scanner := bufio.NewScanner(s.open(n))
	scanner.Buffer(nil, maxRecord)
	for scanner.Scan() {
		if err := visit(scanner.Text()); err != nil {
			return err
		}
	}
	return scanner.Err()
}

// line reads a regular file that holds one line. Anything else gives "".
func (s *snapshot) line(n node) (string, error) {
	if n.kind != export.TypeFile || n.size > maxLine {
		return "", nil
	}
	data, err := io.ReadAll(s.open(n))
	return strings.TrimSpace(string(data)), err
}

// cutAtGit finds the first element of path that git reserves, in any letter
// case, and returns the directory that holds it and the path up to it.
func cutAtGit(path string) (owner, entry string, found bool) {
	start := 0
	for name := range strings.SplitSeq(path, "/") {
		if strings.EqualFold(name, dotGit) {
			return path[:max(start-1, 0)], path[:start+len(name)], true
		}
		start += len(name) + 1
	}
	return "", "", false
}

// isRules reports whether git reads this file to decide how to store others.
func isRules(path string) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	return name == ".gitignore" || name == ".gitattributes"
}

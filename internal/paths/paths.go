// Package paths compares slash-separated paths, such as those in a sandbox, without looking at any disk.
package paths

import (
	"errors"
	"path"
	"slices"
	"strings"
)

// ErrAbsent means that a sandbox's disk was looked at, and has no such path. It is not fs.ErrNotExist,
// which a missing file of this host would pass for: an engine's socket, a certificate, a program.
var ErrAbsent = errors.New("no such file or directory")

// IsUnder reports whether p is dir or lies under it. Both are clean. Among relative paths, "" is the top.
func IsUnder(p, dir string) bool {
	return dir == "" || p == dir || strings.HasPrefix(p, strings.TrimSuffix(dir, "/")+"/")
}

// RelativeTo gives p, which is under dir, as seen from dir.
func RelativeTo(p, dir string) string {
	return strings.TrimPrefix(strings.TrimPrefix(p, dir), "/")
}

// Same reports whether two paths differ only in spelling.
func Same(a, b string) bool { return path.Clean(a) == path.Clean(b) }

// Set gives the paths clean, sorted and each once.
func Set(list []string) []string {
	var set []string
	for _, p := range list {
		set = append(set, path.Clean(p))
	}
	slices.Sort(set)
	return slices.Compact(set)
}

// InArchive gives the path below root of what an engine's archive of root calls name, or "" for root itself. Names begin
// with root's last element, except that Podman calls a volume of a stopped container "/", and what is in it "/name".
func InArchive(root, name string) string {
	rel := path.Join("/", name)[1:]
	if root != "/" && !path.IsAbs(name) {
		_, rel, _ = strings.Cut(rel, "/")
	}
	return rel
}

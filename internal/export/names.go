package export

import (
	"path/filepath"
	"runtime"
	"strings"
)

func validName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

// validPath is fs.ValidPath without the demand for UTF-8, which Linux does not make.
func validPath(rel string) bool {
	for name := range strings.SplitSeq(rel, "/") {
		if !validName(name) {
			return false
		}
	}
	return len(rel) <= maxPathBytes
}

func validTarget(target string) bool {
	return target != "" && len(target) <= maxPathBytes && !strings.Contains(target, "\x00")
}

// hostCanName reports whether the host would take name for one plain element.
func hostCanName(name string) bool {
	return runtime.GOOS != "windows" || windowsCanName(name) && filepath.IsLocal(name)
}

// windowsCanName rejects what Windows would read as a separator or a stream,
// or would silently trim.
func windowsCanName(name string) bool {
	return !strings.ContainsAny(name, `\:*?"<>|`) &&
		!strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) &&
		strings.TrimRight(name, ". ") == name &&
		strings.ToValidUTF8(name, "") == name
}

func parentOf(rel string) string { return rel[:max(strings.LastIndexByte(rel, '/'), 0)] }

// within reports whether rel is dir or lies below it. The empty dir holds everything.
func within(dir, rel string) bool {
	rest, ok := strings.CutPrefix(rel, dir)
	return ok && (dir == "" || rest == "" || rest[0] == '/')
}

func under(dir, rel string) string {
	if rel == "" {
		return dir
	}
	return dir + "/" + rel
}

func orDot(rel string) string {
	if rel == "" {
		return "."
	}
	return rel
}

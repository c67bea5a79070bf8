package manifest

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"terraform-provider-sandbox/internal/export"
)

// entryLine is an Entry as a manifest spells it. JSON strings cannot carry
// bytes that are not UTF-8, so such names go in the base64 fields.
type entryLine struct {
	Path         string      `json:"path,omitempty"`
	PathBase64   []byte      `json:"path_base64,omitempty"`
	Type         export.Type `json:"type"`
	Mode         string      `json:"mode"`
	ModTime      int64       `json:"mtime"`
	Size         int64       `json:"size,omitempty"`
	SHA256       string      `json:"sha256,omitempty"`
	Target       string      `json:"target,omitempty"`
	TargetBase64 []byte      `json:"target_base64,omitempty"`
	UID          uint32      `json:"uid,omitempty"`
	GID          uint32      `json:"gid,omitempty"`
	Major        uint32      `json:"major,omitempty"`
	Minor        uint32      `json:"minor,omitempty"`
}

func encodeEntry(e export.Entry) entryLine {
	l := entryLine{
		Type: e.Type, Mode: fmt.Sprintf("%04o", e.Mode), ModTime: e.ModTime, Size: e.Size,
		UID: e.UID, GID: e.GID, Major: e.Major, Minor: e.Minor,
	}
	l.Path, l.PathBase64 = textOrBytes(export.OrDot(e.Path))
	l.Target, l.TargetBase64 = textOrBytes(e.Target)
	if e.Type == export.TypeFile {
		l.SHA256 = hex.EncodeToString(e.SHA256[:])
	}
	return l
}

func textOrBytes(s string) (string, []byte) {
	if utf8.ValidString(s) {
		return s, nil
	}
	return "", []byte(s)
}

// parsePlainFile reads the commonest line, a file whose name needs no
// escapes, several times faster than package json. It declines any other.
func parsePlainFile(line string) (l entryLine, ok bool) {
	line, ok = strings.CutPrefix(line, `{"path":"`)
	upTo := func(next string) string {
		value, rest, found := strings.Cut(line, next)
		line, ok = rest, ok && found && !strings.ContainsFunc(value, func(r rune) bool {
			return r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError
		})
		return value
	}
	number := func(text string) int64 {
		n, err := strconv.ParseInt(text, 10, 64)
		ok = ok && err == nil && text[0] >= '1' // as JSON has no plus sign or leading zero
		return n
	}
	l.Type, l.Path = export.TypeFile, strings.Clone(upTo(`","type":"file","mode":"`))
	l.Mode = upTo(`","mtime":`)
	l.ModTime = number(upTo(`,"size":`))
	l.Size = number(upTo(`,"sha256":"`))
	l.SHA256 = upTo(`"}`)
	return l, ok && line == ""
}

func decodeEntry(line []byte) (export.Entry, bool) {
	l, plain := parsePlainFile(string(line))
	if !plain {
		l = entryLine{}
		if json.Unmarshal(line, &l) != nil {
			return export.Entry{}, false
		}
	}
	mode, err := strconv.ParseUint(l.Mode, 8, 12)
	e := export.Entry{Path: l.Path + string(l.PathBase64), ModTime: l.ModTime, Content: export.Content{
		Type: l.Type, Mode: uint32(mode), Size: l.Size, Target: l.Target + string(l.TargetBase64),
		UID: l.UID, GID: l.GID, Major: l.Major, Minor: l.Minor,
	}}
	if err != nil || e.Size < 0 || e.Path != "." && !export.ValidPath(e.Path) {
		return export.Entry{}, false
	}
	if e.Path == "." {
		e.Path = ""
	}
	var ok bool
	switch e.Type {
	case export.TypeFile:
		e.SHA256, ok = parseSum(l.SHA256)
	case export.TypeSymlink:
		ok = export.ValidTarget(e.Target)
	default:
		ok = e.Type == export.TypeDir || e.Type.Special()
	}
	return e, ok
}

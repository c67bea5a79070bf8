package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
)

// Sandbox is where work comes from. Its files must stay readable until the work has been inspected.
type Sandbox struct {
	Files Files
	// Env and User are those that its commands run with.
	Env  []string
	User string
	// Doubt says why its git settings cannot be known, if they cannot. No new or changed file is then carried.
	Doubt string
	// Pushed and PushedTree are what was last pushed from it, or "". Work with no commits takes their hash function.
	Pushed, PushedTree string
	// Ignored has paths to leave unread. Inspect fails unless they are still ignored or excluded.
	Ignored []string
	// Cache is a directory for a mirror of its objects, or "".
	Cache string
}

// Files reads any path of a sandbox.
type Files interface {
	export.Source
	// Stat is that of [export.Files].
	Stat(ctx context.Context, path string) (export.FileInfo, error)
}

// statOrZero gives the zero FileInfo for a path that is surely absent.
func statOrZero(ctx context.Context, files Files, name string) (export.FileInfo, error) {
	info, err := files.Stat(ctx, name)
	if errors.Is(err, paths.ErrAbsent) {
		return export.FileInfo{}, nil
	}
	return info, err
}

func stampOf(f export.FileInfo) string {
	switch {
	case f.Path == "":
		return ""
	case f.Dir:
		return f.Path
	}
	return fmt.Sprintf("%s %d %d", f.Path, f.Size, f.ModTime.UnixNano())
}

// Stamps describes the paths outside an exported directory where git would look for settings. An absent one has "".
type Stamps map[string]string

// Current reports whether the paths are as they were.
func (s Stamps) Current(ctx context.Context, files Files) bool {
	for name, stamp := range s {
		if info, err := statOrZero(ctx, files, name); err != nil || stampOf(info) != stamp {
			return false
		}
	}
	return len(s) > 0
}

// FoundNothing reports whether the paths were looked at, and held no settings.
func (s Stamps) FoundNothing() bool {
	for name, stamp := range s {
		if stamp != "" && name != passwdFile {
			return false
		}
	}
	return len(s) > 0
}

// doubtError says why there is no telling what the sandbox's git would do. Unlike a
// failure to read, it would be the same next time.
type doubtError string

func (d doubtError) Error() string { return string(d) }

func doubtf(format string, args ...any) error { return doubtError(fmt.Sprintf(format, args...)) }

const maxSettingsFile = 16 << 20

// captured answers for an absolute path from the snapshot, if that can tell. The node is zero for one that is absent.
func (s *snapshot) captured(name string) (node, bool) {
	rel, inside := strings.CutPrefix(name, strings.TrimSuffix(s.root, "/")+"/")
	if !inside || !s.wanted(rel) || underAny(s.unread, rel) || paths.IsUnder(rel, dotGit+"/objects") {
		return node{}, false
	}
	for p := rel; p != ""; p = export.Parent(p) {
		if s.at(p).kind == export.TypeSymlink {
			return node{}, false
		}
	}
	return s.at(rel), true
}

// stat describes any absolute path of the sandbox, and notes those that the snapshot does not cover.
func (s *snapshot) stat(ctx context.Context, name string) (export.FileInfo, error) {
	if strings.Contains(name+"/", "/../") {
		return s.realPath(ctx, name)
	}
	name = path.Clean(name)
	if n, ok := s.captured(name); ok && n.kind == "" {
		return export.FileInfo{}, nil
	} else if ok {
		return export.FileInfo{Path: name, Dir: n.kind == export.TypeDir, Size: n.size, ModTime: time.Unix(n.modTime, 0)}, nil
	}
	if paths.IsUnder(name, nowhere) {
		return export.FileInfo{}, nil
	}
	if paths.IsUnder(name, "/dev") || paths.IsUnder(name, "/proc") {
		return export.FileInfo{}, doubtf("%q is not on the sandbox's disk", name)
	}
	info, known := s.outside[name]
	if !known {
		var err error
		if info, err = statOrZero(ctx, s.box.Files, name); err != nil {
			return info, fmt.Errorf("look for git's settings at %q in the sandbox: %w", name, err)
		}
		s.outside[name] = info
	}
	return info, nil
}

// realPath is stat with the links in every element followed, which decides where ".." leads.
func (s *snapshot) realPath(ctx context.Context, name string) (info export.FileInfo, err error) {
	info = export.FileInfo{Path: "/", Dir: true}
	for element := range strings.SplitSeq(name, "/") {
		if next := path.Join(info.Path, element); next == s.root || paths.IsUnder(s.root, next) || next == "/" {
			info = export.FileInfo{Path: next, Dir: true}
		} else if info, err = s.stat(ctx, next); info.Path == "" {
			break
		}
	}
	return info, err
}

// copyFile writes out a file of the sandbox, and nothing if there is none.
func (s *snapshot) copyFile(ctx context.Context, to io.Writer, name string, limit int64) error {
	info, err := s.stat(ctx, name)
	if err != nil || info.Dir || info.Size == 0 {
		return err
	}
	if info.Size > limit {
		return doubtf("%q is larger than %d MiB", name, limit>>20)
	}
	if n, ok := s.captured(info.Path); ok {
		_, err = io.Copy(to, s.open(n))
		return err
	}
	spec := export.Spec{Origin: export.Origin{Path: info.Path}, Format: export.Directory, MaxSize: limit}
	_, err = export.Walk(ctx, s.box.Files, spec, func(it *export.Item) error {
		if it.Type != export.TypeFile {
			return errors.New("it changed while it was read: try again")
		}
		return it.CopyTo(to)
	})
	if err != nil {
		return fmt.Errorf("read git's settings in %q: %w", name, err)
	}
	return nil
}

// readFile gives "" for a file that is absent, or that has no name.
func (s *snapshot) readFile(ctx context.Context, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	content, known := s.texts[name]
	if !known {
		var data bytes.Buffer
		if err := s.copyFile(ctx, &data, name, maxSettingsFile); err != nil {
			return "", err
		}
		content = strings.TrimPrefix(data.String(), "\ufeff")
		s.texts[name] = content
	}
	return content, nil
}

// from makes a path absolute. It does not clean it, since ".." may follow a link.
func from(dir, name string) string {
	if name == "" || path.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

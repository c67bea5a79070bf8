package exporter

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// reader is an [export.Files].
type reader struct{ *Exporter }

func (r reader) Open(ctx context.Context, p string) (io.ReadCloser, error) {
	return r.files.Disk.Open(ctx, p)
}

func (r reader) Stat(ctx context.Context, name string) (export.FileInfo, error) {
	// A link's target is its last, so one more look is enough.
	for range 2 {
		if !r.Reaches(name) {
			break
		}
		info, err := r.files.Disk.Stat(ctx, name)
		if err != nil && !errors.Is(err, backend.ErrAbsent) && !problem.Interrupted(ctx, err) && r.isBelowFile(ctx, name) {
			break
		} else if err != nil || info.Mode&fs.ModeSymlink == 0 {
			return fileInfo(name, info), err
		}
		name = info.LinkTarget
	}
	return export.FileInfo{}, backend.ErrAbsent
}

// isBelowFile looks at the parents, since a back end may give no clear answer about such a path itself.
func (r reader) isBelowFile(ctx context.Context, name string) bool {
	for dir := path.Dir(name); dir != "/" && r.Reaches(dir); dir = path.Dir(dir) {
		info, err := r.files.Disk.Stat(ctx, dir)
		if err == nil && info.Mode&fs.ModeSymlink != 0 {
			info, err = r.files.Disk.Stat(ctx, info.LinkTarget)
		}
		if err == nil {
			return !info.Mode.IsDir()
		}
	}
	return false
}

func fileInfo(p string, info backend.FileInfo) export.FileInfo {
	return export.FileInfo{Path: p, Dir: info.Mode.IsDir(), Size: info.Size, ModTime: info.ModTime}
}

func (r reader) Env(ctx context.Context) ([]string, error) {
	if r.files.Root != "/" {
		return spec.Pairs(r.s.Env()), nil
	}
	return r.env.Environment(ctx)
}

// Fingerprint lets a plan skip reading the files. A removal never uses it.
func (r reader) Fingerprint(ctx context.Context, at export.FileInfo, exclude []string, without ...string) string {
	s, scope := r.s, wire.Scope(at.Path, without)
	var sum string
	switch {
	case !s.HasDisk() || s.State.Paused:
	case s.State.Running:
		sum = s.Instance.Fingerprint(ctx, scope)
	case r.hostWritesTo(at.Path):
	case s.Disk.Fingerprints[scope] != "":
		sum = s.Disk.Fingerprints[scope]
	default:
		// A stopped disk changes only when the provider writes to it, or by `docker cp`, which a removal catches.
		sum = fmt.Sprintf("%d %x", s.State.FinishedAt.UnixNano(), sha256.Sum256(fmt.Appendf(nil, "%q", s.Spec.Files)))
		if s.Disk.Writes > 0 {
			sum += fmt.Sprint(" ", s.Disk.Writes)
		}
	}
	return r.scoped(at, exclude, sum)
}

// scoped begins a sum, if there is one, with what it is of.
func (r reader) scoped(at export.FileInfo, exclude []string, sum string) string {
	if sum == "" {
		return ""
	}
	return fmt.Sprintf("%s %q %q %d %d %s", r.s.State.ID, at.Path, exclude, at.ModTime.UnixNano(), at.Size, sum)
}

func (r reader) Survey(ctx context.Context, at export.FileInfo, exclude []string) *export.Survey {
	if !r.s.State.Running || r.s.State.Paused || r.hostWritesTo(at.Path) {
		return nil
	}
	survey := export.NewSurvey(exclude)
	listed := r.s.Instance.Survey(ctx, at.Path, survey.Add)
	if listed == nil {
		return nil
	}
	survey.Fingerprint, survey.Still = r.scoped(at, exclude, listed.Listing().Fingerprint), listed.Listing().Still
	survey.Fetch, survey.Close = listed.Fetch, func() { _ = listed.Close() }
	return survey
}

// hostWritesTo reports whether a path can change with nothing running in the sandbox.
func (r reader) hostWritesTo(p string) bool {
	return slices.ContainsFunc(r.s.Spec.Mounts, func(mount spec.Mount) bool { return overlap(path.Clean(mount.Target), p) })
}

func overlap(a, b string) bool { return paths.IsUnder(a, b) || paths.IsUnder(b, a) }

package disk

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/moby/sys/user"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

// repair puts back what it takes to start a process in a sandbox, after a command has deleted, replaced or
// locked it. It works from outside, on a stopped sandbox too, and keeps aside whatever is in the way.
type repair struct {
	writer
	instance backend.Instance
	// image gives the files of the sandbox's image, once any are needed.
	image backend.Disk
	done  []string
}

// Repair puts back what commands need, and reports whether it changed anything.
// It only warns of a failure, since its caller has one to report.
func Repair(ctx context.Context, s *sandbox.Sandbox) bool {
	r := &repair{writer: writer{s.Instance.Disk(), s.Sandbox}, instance: s.Instance}
	err := errors.Join(r.imageDirectory(ctx, "/etc", 0o755), r.accounts(ctx), r.shell(ctx),
		r.imageDirectory(ctx, "/tmp", 0o1777), r.logDirectory(ctx),
		r.directory(ctx, r.workdir(), r.owned(tar.TypeDir, "", 0o755)))
	if r.image != nil {
		r.image.Close(ctx)
	}
	if len(r.done) > 0 {
		problem.Warn(ctx, problem.New("Sandbox repaired", "Sandbox %s lacked something that commands need, so the provider:\n  %s",
			s.Label(), text.Block(strings.Join(r.done, "\n  "))))
	}
	if err != nil && !problem.Interrupted(ctx, err) {
		problem.Warn(ctx, problem.New("Sandbox not repaired", "Checking the files that commands need in sandbox %s failed: %v", s.Label(), err))
	}
	return len(r.done) > 0
}

// LooksDamaged is a quick check for where no helper can report damage.
func LooksDamaged(ctx context.Context, d backend.Disk, doc *record.Sandbox) bool {
	if info, err := d.Stat(ctx, doc.Spec.Workdir); err != nil || !info.Mode.IsDir() || info.Mode&0o100 == 0 {
		return true
	}
	info, err := d.Stat(ctx, "/bin/sh")
	return err != nil || info.Mode&0o100 == 0
}

func (r *repair) keepAside(ctx context.Context, at Located) error {
	if !at.Exists {
		return nil
	}
	aside, err := keepAside(ctx, r.disk, at.Path, nil)
	if err == nil {
		r.done = append(r.done, fmt.Sprintf("moved %s to %s", at.Path, aside))
	}
	return err
}

// directory makes a path and its parents directories that can be entered. fresh has the mode and owner of a new one.
func (r *repair) directory(ctx context.Context, name string, fresh tar.Header) error {
	if name != "/" {
		if err := r.directory(ctx, path.Dir(name), tar.Header{Mode: 0o755}); err != nil {
			return err
		}
	}
	at, err := followLoosely(ctx, r.disk, name)
	// A directory that only its owner may enter is so on purpose.
	if err != nil || at.Info.Mode.IsDir() && at.Info.Mode&0o100 != 0 || r.isOnHost(name) {
		return err
	}
	did := "made the directory "
	if at.Info.Mode.IsDir() {
		did = "unlocked "
		err = visitTree(ctx, r.disk, at.Path, func(_ string, h *tar.Header, _ io.Reader) error {
			fresh.Uid, fresh.Gid = h.Uid, h.Gid
			return fs.SkipAll
		})
		// Podman's copy of a directory with a mount in it, such as /, is refused. It gets the owner of a new one.
		if errors.Is(err, backend.ErrHoldsMount) {
			err = nil
		}
	} else {
		err = r.keepAside(ctx, at)
	}
	if err != nil {
		return err
	}
	fresh.Typeflag, fresh.Name, fresh.ModTime = tar.TypeDir, path.Base(at.Path), time.Now()
	if err = uploadHeaders(ctx, r.disk, path.Dir(at.Path), true, &fresh); err == nil {
		r.done = append(r.done, did+at.Path)
	}
	return err
}

// imageDirectory is directory for one that some images never had.
func (r *repair) imageDirectory(ctx context.Context, name string, mode int64) error {
	if at, err := followLoosely(ctx, r.disk, name); err != nil {
		return err
	} else if !at.Exists {
		if has, err := r.imageHas(ctx, name); !has {
			return err
		}
	}
	return r.directory(ctx, name, tar.Header{Mode: mode})
}

func (r *repair) logDirectory(ctx context.Context) error {
	// A supervisor that is root makes it.
	if at, err := followLoosely(ctx, r.disk, wire.LogDir); err != nil || !at.Exists && r.doc.RunsAsRoot() {
		return err
	}
	return r.directory(ctx, wire.LogDir, tar.Header{Mode: 0o1777})
}

// accounts restores the files in which the runtime looks up the sandbox's user, if it would fail to.
func (r *repair) accounts(ctx context.Context) error {
	name, group, _ := strings.Cut(r.doc.User(), ":")
	return errors.Join(
		r.account(ctx, "/etc/passwd", func(content io.Reader) error {
			_, err := user.GetExecUser(name, nil, content, nil)
			return err
		}),
		r.account(ctx, "/etc/group", func(content io.Reader) error {
			_, err := user.GetExecUser("0:"+group, nil, nil, content)
			return err
		}))
}

func (r *repair) account(ctx context.Context, name string, lookUp func(io.Reader) error) error {
	at, err := followLoosely(ctx, r.disk, name)
	if err != nil {
		return err
	}
	var content []byte
	if at.Info.Mode.IsRegular() {
		if content, err = readSmallFile(ctx, r.disk, name); err != nil || lookUp(bytes.NewReader(content)) == nil {
			return err
		}
	}
	if has, err := r.imageHas(ctx, name); !has {
		return err
	}
	if content, err = readSmallFile(ctx, r.image, name); err != nil || lookUp(bytes.NewReader(content)) != nil {
		return err
	}
	if err := r.keepAside(ctx, at); err != nil {
		return err
	}
	err = upload(ctx, r.disk, path.Dir(at.Path), true, func(archive *tar.Writer) error {
		return addFile(archive, tar.Header{Name: path.Base(at.Path), Mode: 0o644}, content)
	})
	if err == nil {
		r.done = append(r.done, "restored "+name+" from the image")
	}
	return err
}

// shell restores the image's programs if its shell has gone.
func (r *repair) shell(ctx context.Context) error {
	at, err := followLoosely(ctx, r.disk, "/bin/sh")
	if err == nil && !at.Exists {
		if has, err := r.imageHas(ctx, "/bin/sh"); !has {
			return err
		}
		// In many images /bin is a link to /usr/bin.
		err = cmp.Or(r.restoreMissing(ctx, "/usr/bin"), r.restoreMissing(ctx, "/bin"))
	}
	return cmp.Or(err, r.imageDirectory(ctx, "/bin", 0o755))
}

// restoreMissing copies from the image those entries of a directory that the sandbox lacks.
func (r *repair) restoreMissing(ctx context.Context, dir string) error {
	if has, err := r.imageHas(ctx, dir); !has {
		return err
	}
	at, err := followLoosely(ctx, r.disk, dir)
	present := map[string]bool{}
	if err == nil && at.Info.Mode.IsDir() {
		err = visitTree(ctx, r.disk, at.Path, func(rel string, _ *tar.Header, _ io.Reader) error {
			present[rel] = true
			return nil
		})
	} else if err == nil {
		err = r.keepAside(ctx, at)
	}
	if err != nil {
		return err
	}
	var restored bool
	err = upload(ctx, r.disk, "/", true, func(archive *tar.Writer) error {
		return visitTree(ctx, r.image, dir, func(rel string, header *tar.Header, content io.Reader) error {
			if present[rel] {
				return nil
			}
			restored, header.Name = true, path.Join(dir, rel)[1:]
			if header.Typeflag == tar.TypeLink {
				header.Linkname = path.Join(path.Dir(dir), header.Linkname)[1:]
			}
			if err := archive.WriteHeader(header); err != nil {
				return err
			}
			_, err := io.Copy(archive, content)
			return err
		})
	})
	if err == nil && restored {
		r.done = append(r.done, "restored what was missing in "+dir+" from the image")
	}
	return err
}

func (r *repair) imageHas(ctx context.Context, name string) (bool, error) {
	if r.image == nil {
		image, err := r.instance.OpenImage(ctx, r.doc)
		if err != nil {
			return false, err
		}
		r.image = image
	}
	at, err := stat(ctx, r.image, name)
	return at.Exists, err
}

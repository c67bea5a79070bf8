package disk

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// writer changes a sandbox's disk, and notes in doc.Disk what it has put there.
type writer struct {
	disk backend.Disk
	doc  *record.Sandbox
}

// Origin is what a new disk is made from.
type Origin struct {
	// Source is nil if there is nothing to copy.
	Source source.Tree
	// Contents and FromSnapshot say what a workspace has brought to the disk.
	Contents     record.Contents
	FromSnapshot bool
	// SourceCopied, if set, gets the next Contents.SourceSums before any files are written, even if nothing was copied.
	SourceCopied func(sums []byte) error
}

// Fill gives a new disk its directories, source and files, and updates doc.Disk.
func Fill(ctx context.Context, d backend.Disk, doc *record.Sandbox, origin Origin) error {
	w := writer{d, doc}
	if err := w.makeDirectories(ctx); err != nil {
		return err
	}
	work, err := w.workOnFreshDisk(ctx, origin)
	if err != nil {
		return err
	}
	copied, err := w.copySource(ctx, origin, work)
	if err != nil {
		return SourceProblem(ctx, doc, err)
	}
	for _, sum := range copied {
		work.written[sum] = true
	}
	if origin.SourceCopied != nil {
		if err := origin.SourceCopied(packSums(copied)); err != nil {
			return err
		}
	}
	return w.writeFiles(ctx, doc.Spec.Files, work)
}

// owned makes the header of something that belongs to the sandbox's user.
func (w writer) owned(kind byte, name string, mode int64) tar.Header {
	return tar.Header{Typeflag: kind, Name: name, Mode: mode, Uid: w.doc.Disk.UID, Gid: w.doc.Disk.GID}
}

// makeDirectories gives the user a working directory and a home that it can write to, and a place for logs.
func (w writer) makeDirectories(ctx context.Context) error {
	at, err := stat(ctx, w.disk, w.workdir())
	if err != nil && !errors.Is(err, backend.ErrNoUser) || at.Exists && w.doc.RunsAsRoot() {
		return err
	}
	home, err := w.resolveUser(ctx)
	if err == nil {
		home, err = w.homeToMake(ctx, home)
	}
	if err != nil {
		return err
	}
	workdir := cmp.Or(at.Info.LinkTarget, at.Path)
	shared := workdir == "/" || at.Info.Mode.IsDir() && at.Info.Mode&0o002 != 0
	return upload(ctx, w.disk, "/", false, func(archive *tar.Writer) error {
		err := addFile(archive, tar.Header{Typeflag: tar.TypeDir, Name: wire.LogDir[1:], Mode: 0o1777}, nil)
		if err == nil && home != "" {
			err = addFile(archive, w.owned(tar.TypeDir, home[1:], 0o755), nil)
		}
		if err != nil || w.isOnHost(workdir) || shared {
			return err
		}
		return addFile(archive, w.owned(tar.TypeDir, workdir[1:], 0o755), nil)
	})
}

func (w writer) workdir() string { return path.Clean(w.doc.Spec.Workdir) }

func (w writer) isOnHost(name string) bool {
	return slices.ContainsFunc(w.doc.Spec.Mounts, func(m spec.Mount) bool { return paths.IsUnder(name, path.Clean(m.Target)) })
}

// MakeLogDirectory is for a disk that is copied whole, whose supervisor may lack the right to make it.
func MakeLogDirectory(ctx context.Context, d backend.Disk) error {
	return uploadHeaders(ctx, d, "/", false, &tar.Header{Typeflag: tar.TypeDir, Name: wire.LogDir[1:], Mode: 0o1777})
}

// FillCopy is Fill for a fork's fresh disk, whose image has all but the place for logs.
func FillCopy(ctx context.Context, d backend.Disk, doc *record.Sandbox) error {
	if _, err := (writer{d, doc}).resolveUser(ctx); err != nil {
		return err
	}
	return MakeLogDirectory(ctx, d)
}

// OwnWorkdirArgv is the command, for root, that gives the working directory to the sandbox's user, but for the host's mounts.
func OwnWorkdirArgv(doc *record.Sandbox) []string {
	argv := []string{wire.Binary, wire.RoleOwn, fmt.Sprintf("%d:%d", doc.Disk.UID, doc.Disk.GID), path.Clean(doc.Spec.Workdir)}
	for _, mount := range doc.Spec.Mounts {
		argv = append(argv, path.Clean(mount.Target))
	}
	return argv
}

package transfer

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/spec"
)

// In copies a host path to a sandbox. If archive is set, that is unpacked into a directory instead.
func In(ctx context.Context, d backend.Disk, doc *record.Sandbox, c Copy, archive source.Tree) error {
	at, err := disk.Find(ctx, d, path.Join("/", c.To), true)
	if err != nil {
		return err
	} else if err := cmp.Or(spec.ValidateSandboxDir(at.Path), spec.CheckOnDisk(c.To, at.Path)); err != nil {
		return problem.New(notCopied, "%w.", err)
	}
	to := target{at.Exists, at.Info.Mode.IsDir()}
	tree, dir := archive, at.Path
	if tree == nil {
		if tree, dir, err = c.hostTree(at.Path, to); err != nil {
			return err
		}
	}
	if parent, err := disk.Find(ctx, d, dir, true); err != nil {
		return err
	} else if !parent.Info.Mode.IsDir() {
		return problem.New(notCopied, "Sandbox %s has no directory %q. Make it first, or copy a directory that holds it.", doc.Label(), dir)
	}
	return disk.Put(ctx, d, doc, tree, dir)
}

// hostTree gives the source as it is to be named in a directory of the sandbox.
func (c Copy) hostTree(at string, to target) (tree source.Plain, dir string, err error) {
	if tree.Path = c.From; c.FollowLink || endsInSeparator(c.From) || meansContents(c.From) {
		tree.Path, err = filepath.EvalSymlinks(c.From)
	}
	var info fs.FileInfo
	if err == nil {
		info, err = os.Lstat(tree.Path)
	}
	if err != nil {
		return tree, "", problem.New(notCopied, "%w. Check the path.", err)
	} else if info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
		return tree, "", problem.New(notCopied, "%q is not a file, a directory or a link. For a tar on standard input, copy from -.", c.From)
	}
	into, err := c.goesInto(info.IsDir(), to)
	switch dir = at; {
	case into:
		tree.As = filepath.Base(c.From)
	case !to.isDir:
		dir, tree.As = path.Dir(at), path.Base(at)
	}
	return tree, dir, err
}

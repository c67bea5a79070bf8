package docker

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/backend/docker/layers"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
)

// volumeLayers gives a layer with the volumes that are part of the disk, if there are any, since a commit leaves them out.
func (c *capture) volumeLayers(ctx context.Context, image engine.Image) ([]layers.Layer, error) {
	isKept := func(target string) bool {
		volume := c.container.Volumes[target]
		if volume != "" && volume == c.Doc.Disk.Workdir {
			return c.WithWorkdir
		}
		return volume != "" && slices.Contains(image.Volumes, target)
	}
	targets := slices.Sorted(maps.Keys(c.container.Volumes))
	if !slices.ContainsFunc(targets, isKept) {
		return nil, nil
	}
	info, err := c.engine.Info(ctx)
	if err != nil {
		return nil, err
	}
	var kept, mounts, unfilled []string
	for _, target := range targets {
		at, err := disk.RealPath(ctx, c.Disk(), target)
		if err != nil {
			return nil, fmt.Errorf("looking for the mount %q: %w", target, err)
		}
		if mounts = append(mounts, at); isKept(target) {
			kept = append(kept, at)
		}
		if info.FillsVolumesLate && c.container.StartedAt.IsZero() && c.container.Volumes[target] != c.Doc.Disk.Workdir {
			unfilled = append(unfilled, at)
		}
	}
	if info.CannotEmptyVolumes && c.For == c.Doc.ID {
		if err := c.checkRestorable(ctx, kept); err != nil {
			return nil, err
		}
	}
	layer, err := c.spool.NewLayer(func(to io.Writer) error {
		archive := tar.NewWriter(to)
		for _, dir := range paths.Set(kept) {
			err := c.copyParents(ctx, archive, dir)
			if err == nil {
				err = c.copyVolume(ctx, archive, dir, mounts, !slices.Contains(unfilled, dir))
			}
			if err != nil {
				return fmt.Errorf("copying the volume %q: %w", dir, err)
			}
		}
		return archive.Close()
	})
	return []layers.Layer{layer}, err
}

// checkRestorable is for a reset on Podman. It refuses a snapshot from which the working directory could not be put back.
func (c *capture) checkRestorable(ctx context.Context, volumes []string) error {
	workdir, err := disk.RealPath(ctx, c.Disk(), c.Doc.Spec.Workdir)
	if err == nil && slices.ContainsFunc(volumes, func(volume string) bool { return paths.IsUnder(volume, workdir) || paths.IsUnder(workdir, volume) }) {
		return problem.New("Working directory cannot be kept", "The image of sandbox %s has a VOLUME in or above %s, and Podman cannot replace what is in one. "+
			"Export the directory, reset without --keep-workdir, and copy it back.", c.Doc.Label(), c.Doc.Spec.Workdir)
	}
	return err
}

// copyParents keeps the owners and modes of the directories above a path, which a layer would otherwise reset.
func (c *capture) copyParents(ctx context.Context, to *tar.Writer, name string) error {
	dir := path.Dir(name)
	if dir == "/" {
		return nil
	}
	if err := c.copyParents(ctx, to, dir); err != nil {
		return err
	}
	headers, err := c.firstHeaders(ctx, dir, 1)
	if err != nil {
		return err
	} else if len(headers) == 0 {
		return export.ErrCutStream
	}
	headers[0].Name, headers[0].Format = dir[1:], tar.FormatPAX
	return to.WriteHeader(headers[0])
}

// copyVolume writes a volume, without what is mounted in it. With replace, what the image has there goes.
func (c *capture) copyVolume(ctx context.Context, to *tar.Writer, dir string, mounts []string, replace bool) error {
	stream, err := c.engine.ReadTar(ctx, c.container.ID, dir)
	if err != nil {
		return err
	}
	defer stream.Close()
	isLeftOut := func(name string) bool {
		// No layer can hold a file that is named like a whiteout.
		return slices.Contains(c.leaveOut, name) || strings.Contains(name, "/"+layers.WhiteoutPrefix) ||
			slices.ContainsFunc(mounts, func(mount string) bool { return !paths.IsUnder(dir, mount) && paths.IsUnder(name, mount) })
	}
	for from := export.NewTarReader(ctx, bufio.NewReaderSize(stream, 256<<10)); ; {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name, target := path.Join(dir, paths.InArchive(dir, header.Name)), path.Join(dir, paths.InArchive(dir, header.Linkname))
		if isLeftOut(name) || header.Typeflag == tar.TypeLink && isLeftOut(target) {
			continue
		}
		if header.Name, header.Format = name[1:], tar.FormatPAX; header.Typeflag == tar.TypeLink {
			header.Linkname = target[1:]
		}
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if name == dir && replace {
			err = to.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: path.Join(dir[1:], layers.Opaque)})
		} else {
			_, err = io.Copy(to, from)
		}
		if err != nil {
			return err
		}
	}
}

// firstHeaders gives up to that many entries of a path's archive.
func (c *capture) firstHeaders(ctx context.Context, name string, most int) (headers []*tar.Header, err error) {
	stream, err := c.engine.ReadTar(ctx, c.container.ID, name)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for archive := export.NewTarReader(ctx, stream); len(headers) < most; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		headers = append(headers, header)
	}
	return headers, nil
}

package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine/dial"
	"terraform-provider-sandbox/internal/problem"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
)

// errNoPath means that the engine has looked in a container, and the path is not there.
var errNoPath error = kindError{backend.ErrAbsent, "no such file or directory"}

// Stat describes a path without following a last link. It costs far less than ReadTar.
// ErrNotFound means that the container is gone.
func (e *Engine) Stat(ctx context.Context, id, path string) (backend.FileInfo, error) {
	info, err := e.stat(ctx, id, path)
	if errors.Is(err, backend.ErrNotFound) {
		err = e.whyNotFound(ctx, id)
	}
	return info, err
}

func (e *Engine) stat(ctx context.Context, id, path string) (info backend.FileInfo, err error) {
	err = e.acrossAStop(ctx, func() error {
		return e.call(ctx, func(ctx context.Context, c *client.Client) error {
			raw, err := c.ContainerStatPath(ctx, id, path)
			info = backend.FileInfo{Size: raw.Size, Mode: raw.Mode, ModTime: raw.Mtime, LinkTarget: raw.LinkTarget}
			return err
		})
	})
	return info, err
}

// whyNotFound tells apart the three things for which the engine answers 404. Every disk has a root.
func (e *Engine) whyNotFound(ctx context.Context, id string) error {
	if _, err := e.stat(ctx, id, "/"); !errors.Is(err, backend.ErrNotFound) {
		return cmp.Or(err, errNoPath)
	}
	_, err := e.Container(ctx, id)
	return cmp.Or(err, backend.ErrUnreadable)
}

// smallCopy fits in a socket's buffer, so the engine is done with it whether or not its client is awake.
const smallCopy = 64 << 10

// ReadTar streams a path, running or not. Docker holds up other calls on the container until it is closed.
func (e *Engine) ReadTar(ctx context.Context, id, path string) (archive io.ReadCloser, err error) {
	copying := ctx
	if info, err := e.stat(ctx, id, path); errors.Is(err, backend.ErrNotFound) {
		return nil, e.whyNotFound(ctx, id)
	} else if errors.Is(err, problem.ErrUnreachable) {
		return nil, err
	} else if err != nil || info.Mode.IsDir() || info.Size > smallCopy {
		copying = dial.ViaRelay(ctx)
	}
	err = e.acrossAStop(ctx, func() (err error) {
		archive, err = e.stream(copying, func(ctx context.Context, c *client.Client, _ *watchdog) (io.ReadCloser, error) {
			body, _, err := c.CopyFromContainer(ctx, id, path)
			return body, err
		})
		return err
	})
	if errors.Is(err, backend.ErrNotFound) {
		err = e.whyNotFound(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	return e.withContainerOwners(ctx, archive)
}

// acrossAStop repeats a failed read of a container's files on Podman, where all fail
// between the end of the container's process and the engine's noticing it.
func (e *Engine) acrossAStop(ctx context.Context, read func() error) (failure error) {
	answers := []error{problem.ErrUnreachable, backend.ErrInUse, backend.ErrNotFound, backend.ErrAbsent, backend.ErrNoUser}
	err := WaitAWhile(ctx, 50*time.Millisecond, 10*time.Second, func() (bool, error) {
		failure = markBelowFile(markNoUser(read()))
		if failure == nil || slices.ContainsFunc(answers, func(answer error) bool { return errors.Is(failure, answer) }) {
			return true, nil
		}
		info, _ := e.Info(ctx)
		return !info.podman, nil
	})
	return cmp.Or(err, failure)
}

// markBelowFile knows the 500 with which Docker answers a read of a path below a file.
func markBelowFile(err error) error {
	if err != nil && !errors.Is(err, problem.ErrUnreachable) && strings.HasSuffix(err.Error(), "not a directory") {
		return kindError{backend.ErrAbsent, err.Error()}
	}
	return err
}

// markNoUser knows what Podman says at any call on the files of a container whose image lacks its user.
func markNoUser(err error) error {
	if err != nil && !errors.Is(err, problem.ErrUnreachable) && strings.Contains(err.Error(), "unknown user") {
		return kindError{backend.ErrNoUser, err.Error()}
	}
	return err
}

// WriteTar unpacks a stream into a directory, with the owners that its headers give.
// Unless replace is set, a directory and a file never take each other's place.
func (e *Engine) WriteTar(ctx context.Context, id, dir string, archive io.Reader, replace bool) error {
	if whole, ok := archive.(*bytes.Buffer); !ok || whole.Len() > smallCopy {
		ctx = dial.ViaRelay(ctx)
	}
	done, err := e.stream(ctx, func(ctx context.Context, c *client.Client, w *watchdog) (io.ReadCloser, error) {
		return http.NoBody, c.CopyToContainer(ctx, id, dir, w.upload(archive), container.CopyToContainerOptions{AllowOverwriteDirWithFile: replace})
	})
	if errors.Is(err, backend.ErrNotFound) {
		return e.whyNotFound(ctx, id)
	} else if err != nil {
		return markNoUser(err)
	}
	return done.Close()
}

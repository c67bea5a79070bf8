package client

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strconv"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Dial is backend.Commands.Dial.
func (c Client) Dial(ctx context.Context, port int) (backend.Process, error) {
	h, err := c.call(ctx, "", wire.RoleForward, strconv.Itoa(port), nil)
	if err != nil {
		return nil, err
	}
	return process{helper: h, readsInput: true}, nil
}

// Join is backend.Commands.Join.
func (c Client) Join(ctx context.Context, commandID string) (backend.Terminal, error) {
	h, err := c.call(ctx, "", wire.RoleJoin, commandID, nil)
	if err != nil {
		return nil, err
	}
	typed, keys := io.Pipe()
	return joined{process{helper: h, readsInput: true}, typed, keys}, nil
}

type joined struct {
	process process
	typed   *io.PipeReader
	keys    *io.PipeWriter
}

func (j joined) Write(keys []byte) (int, error) { return j.keys.Write(keys) }

func (j joined) Close() error { return errors.Join(j.typed.Close(), j.process.Close()) }

func (j joined) Resize(_ context.Context, columns, rows int) error {
	size := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, uint16(columns)), uint16(rows))
	return j.process.send(wire.FrameResize, size)
}

func (j joined) Wait(ctx context.Context, screen io.Writer) (int, error) {
	defer context.AfterFunc(ctx, j.process.hangUp)()
	result, err := j.process.Wait(context.WithoutCancel(ctx), j.typed, screen, screen)
	if err != nil {
		return 0, cmp.Or(context.Cause(ctx), err)
	}
	return result.ExitCode, nil
}

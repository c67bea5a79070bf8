package client

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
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
	return terminalOf(c.call(ctx, "", wire.RoleJoin, commandID, nil))
}

// Attach is backend.Commands.Attach, for a back end that leaves it to the supervisor to make a terminal.
func (c Client) Attach(ctx context.Context, attach backend.Attach) (backend.Terminal, error) {
	return terminalOf(c.call(ctx, attach.User, wire.RoleTerminal, attach.ID, &wire.Command{Argv: attach.Argv, Env: attach.Env, Dir: attach.Dir}, wire.Framed))
}

func terminalOf(h *helper, err error) (backend.Terminal, error) {
	if err != nil {
		return nil, err
	}
	// The system's pipe has room for keys that come before Wait.
	typed, keys, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return joined{process{helper: h, readsInput: true}, typed, keys}, nil
}

type joined struct {
	process process
	typed   *os.File
	keys    *os.File
}

func (j joined) Write(keys []byte) (int, error) { return j.keys.Write(keys) }

func (j joined) Close() error { return errors.Join(j.typed.Close(), j.keys.Close(), j.process.Close()) }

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

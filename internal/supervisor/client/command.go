package client

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Exec is backend.Commands.Exec.
func (c Client) Exec(ctx context.Context, exec backend.Exec) (backend.Process, error) {
	role := wire.RoleRun
	if exec.Detach {
		role = wire.RoleDetached
	}
	exec.Command.Window = wire.OutputWindow
	h, err := c.call(ctx, exec.User, role, exec.ID, &exec.Command)
	if err != nil {
		return nil, err
	}
	return process{h, exec.Command.Timeout, exec.Command.StreamStdin}, nil
}

// Kill is backend.Commands.Kill.
func (c Client) Kill(ctx context.Context, commandID string) error {
	_, err := c.Ask(ctx, wire.RoleEnd, commandID)
	return err
}

// Hold is backend.Commands.Hold.
func (c Client) Hold(ctx context.Context, terminalID string) (io.Closer, error) {
	h, err := c.call(ctx, "", wire.RoleHold, terminalID, nil)
	if err != nil {
		return nil, err
	}
	return h, nil
}

type process struct {
	*helper
	timeout    time.Duration
	readsInput bool
}

func (p process) Wait(ctx context.Context, input io.Reader, stdout, stderr io.Writer) (wire.Result, error) {
	// The helper enforces the timeout. These deadlines are for a helper or a back end that has hung.
	const killPatience = 15 * time.Second
	if p.timeout > 0 {
		defer time.AfterFunc(p.timeout+killPatience, p.hangUp).Stop()
	}
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(killPatience, p.hangUp)
		_ = p.send(wire.FrameKill, nil)
	})()
	more := make(chan struct{}, 1)
	defer close(more)
	if p.readsInput {
		go p.feed(input, more)
	}

	for delivered := 0; ; {
		kind, payload, err := wire.ReadFrame(p.frames)
		if err != nil {
			return wire.Result{}, backend.ErrCut
		}
		switch kind {
		case wire.FrameStdout:
			_, err = stdout.Write(payload)
		case wire.FrameStderr:
			_, err = stderr.Write(payload)
		case wire.FrameMore:
			select {
			case more <- struct{}{}:
			default:
			}
		case wire.FrameResult:
			var result wire.Result
			if json.Unmarshal(payload, &result) != nil {
				return wire.Result{}, backend.ErrCut
			}
			return result, nil
		}
		if err != nil {
			return wire.Result{}, err
		}
		if delivered += len(payload); delivered >= wire.OutputWindow/4 {
			// A failure to write shows in the next read.
			_ = p.send(wire.FrameAck, binary.BigEndian.AppendUint32(nil, uint32(delivered)))
			delivered = 0
		}
	}
}

// feed sends a piece of the input each time that the helper asks for more, and an empty one at its end.
func (p process) feed(input io.Reader, more <-chan struct{}) {
	buffer := make([]byte, 256<<10)
	for range more {
		n, _ := io.ReadAtLeast(input, buffer, 1)
		if p.send(wire.FrameStdin, buffer[:n]) != nil || n == 0 {
			return
		}
	}
}

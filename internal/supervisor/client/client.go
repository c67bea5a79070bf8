// Package client is the provider's side of the conversations with the supervisor's helpers. All that it needs of a
// back end is a way to start a process in a sandbox.
package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

// Sandbox is a running sandbox, as a back end reaches it.
type Sandbox interface {
	// Spawn starts argv in the root directory, as the sandbox's own user if none is given.
	// It gives backend.ErrNotRunning if the sandbox cannot start processes now.
	Spawn(ctx context.Context, user string, argv ...string) (Streams, error)
	// Patience gives a context that ends with problem.ErrUnreachable once an answer is overdue.
	Patience(ctx context.Context) (context.Context, context.CancelFunc)
}

// Streams is the connection to a process. Writes go to its standard input.
type Streams interface {
	// Close ends the process's input, and Copy. It may be called again.
	io.WriteCloser
	// Copy delivers the output until it ends.
	Copy(stdout, stderr io.Writer) error
}

// Client talks to the supervisor of one sandbox.
type Client struct{ sandbox Sandbox }

// New starts nothing yet.
func New(sandbox Sandbox) Client { return Client{sandbox} }

const root = "0"

// helper is a conversation in frames with one of the supervisor's helpers.
type helper struct {
	streams Streams
	output  *io.PipeReader
	frames  *bufio.Reader
	sending sync.Mutex
	// noise is what the helper printed outside frames. Read it only after frames has ended.
	noise *text.Tail
}

// spawn starts a helper. The caller closes it.
func (c Client) spawn(ctx context.Context, user, role string, arguments ...string) (*helper, error) {
	streams, err := c.sandbox.Spawn(ctx, user, append([]string{wire.Binary, role}, arguments...)...)
	if err != nil {
		return nil, err
	}
	r, w := io.Pipe()
	h := &helper{streams: streams, output: r, frames: bufio.NewReaderSize(r, 128<<10), noise: &text.Tail{Limit: 1 << 10}}
	go func() { w.CloseWithError(streams.Copy(w, h.noise)) }()
	return h, nil
}

func (h *helper) Close() error {
	h.hangUp()
	return nil
}

func (h *helper) hangUp() {
	_ = h.streams.Close()
	_ = h.output.Close()
}

func (h *helper) send(kind wire.Frame, payload []byte) error {
	h.sending.Lock()
	defer h.sending.Unlock()
	return wire.WriteFrame(h.streams, kind, payload)
}

// limitWait hangs up on a helper once its answer is overdue, unless done is called first.
func (c Client) limitWait(ctx context.Context, h *helper) (_ context.Context, done func()) {
	ctx, cancel := c.sandbox.Patience(ctx)
	stop := context.AfterFunc(ctx, h.hangUp)
	return ctx, func() { stop(); cancel() }
}

// call starts a helper, and returns once the supervisor has accepted it.
func (c Client) call(ctx context.Context, user, role, id string, command *wire.Command, more ...string) (*helper, error) {
	h, err := c.spawn(ctx, user, role, append([]string{id}, more...)...)
	if err != nil {
		return nil, err
	}
	ctx, done := c.limitWait(ctx, h)
	defer done()
	if command != nil {
		// A failure to write shows in the answer. Writing apart keeps an early answer from blocking it.
		go func() {
			h.sending.Lock()
			defer h.sending.Unlock()
			_ = wire.WriteJSON(h.streams, wire.FrameCommand, *command)
		}()
	}
	if err := h.awaitAcceptance(ctx); err != nil {
		h.hangUp()
		return nil, err
	}
	return h, nil
}

func (h *helper) awaitAcceptance(ctx context.Context) error {
	const noPayload = "\x00\x00\x00\x00"
	first, cut := h.frames.Peek(1 + len(noPayload))
	switch string(first) {
	case string(wire.FrameAccepted) + noPayload:
		_, err := h.frames.Discard(len(first))
		return err
	case string(wire.FrameRefused) + noPayload:
		return backend.ErrStopping
	case string(wire.FrameDamaged) + noPayload:
		return backend.ErrDamaged
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if _, refused := errors.AsType[*problem.Problem](cut); refused || errors.Is(cut, backend.ErrNotRunning) {
		// A cluster says so only once the stream is open.
		return cut
	}
	// An engine reports a process that it could not start on the process's own output.
	said, _ := io.ReadAll(io.LimitReader(h.frames, 1<<10))
	if _, ended := h.frames.Peek(1); ended != nil && ctx.Err() == nil {
		said = append(said, h.noise.String()...)
	}
	if message := strings.TrimSpace(string(said)); message != "" {
		return errors.New(text.Line(message))
	}
	return backend.ErrCut
}

// Ask runs a helper as root and returns the end of what it prints.
func (c Client) Ask(ctx context.Context, role, argument string) (string, error) {
	h, err := c.spawn(ctx, root, role, argument)
	if err != nil {
		return "", err
	}
	defer h.hangUp()
	ctx, done := c.limitWait(ctx, h)
	defer done()
	answer := &text.Tail{Limit: 256}
	_, err = io.Copy(answer, h.frames)
	return answer.String(), cmp.Or(context.Cause(ctx), err)
}

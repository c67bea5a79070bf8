//go:build linux

package main

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"sync"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// peer is the client of a helper that relays streams.
type peer struct {
	out     io.Writer
	sending sync.Mutex
	room    *window
	input   chan []byte
	// gone closes when the client asks for the end, or has died.
	gone chan struct{}
}

func newPeer(out io.Writer, window int) *peer {
	return &peer{out: out, room: newWindow(window), input: make(chan []byte, 1), gone: make(chan struct{})}
}

// send ignores errors: a client that has gone is noticed by follow.
func (p *peer) send(kind wire.Frame, payload []byte) {
	p.sending.Lock()
	defer p.sending.Unlock()
	_ = wire.WriteFrame(p.out, kind, payload)
}

func (p *peer) sendResult(result wire.Result) {
	payload, _ := json.Marshal(result)
	p.send(wire.FrameResult, payload)
}

// follow reads the client's frames until it has gone. resize may be nil.
func (p *peer) follow(in io.Reader, resize func(columns, rows uint16)) {
	defer close(p.gone)
	for {
		kind, payload, err := wire.ReadFrame(in)
		switch {
		case err != nil || kind == wire.FrameKill:
			return
		case kind == wire.FrameStdin:
			p.input <- payload
		case kind == wire.FrameAck && len(payload) == 4:
			p.room.acknowledge(int(binary.BigEndian.Uint32(payload)))
		case kind == wire.FrameResize && len(payload) == 4 && resize != nil:
			resize(binary.BigEndian.Uint16(payload), binary.BigEndian.Uint16(payload[2:]))
		}
	}
}

// copyInput returns at the end of the client's input, or once that cannot be written.
func (p *peer) copyInput(to io.Writer) {
	for {
		p.send(wire.FrameMore, nil)
		var data []byte
		select {
		case data = <-p.input:
		case <-p.gone:
		}
		if len(data) == 0 {
			return
		} else if _, err := to.Write(data); err != nil {
			return
		}
	}
}

// frameWriter is one stream of output to a peer.
type frameWriter struct {
	*peer
	kind wire.Frame
}

func (w frameWriter) Write(p []byte) (int, error) {
	w.room.take(len(p))
	w.send(w.kind, p)
	return len(p), nil
}

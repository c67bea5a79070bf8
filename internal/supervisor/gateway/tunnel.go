//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/supervisor/egress"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// client is the sandbox's end of a tunnel. What the server had read ahead comes first.
type client struct {
	*limitedConn
	in *bufio.Reader
}

func (c client) Read(p []byte) (int, error) { return c.in.Read(p) }

// connect serves a CONNECT.
func (g *gateway) connect(w http.ResponseWriter, r *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	ahead, _ := buffered.Peek(buffered.Reader.Buffered())
	c := client{conn.(*limitedConn), bufio.NewReaderSize(io.MultiReader(bytes.NewReader(ahead), conn), max(len(ahead), 4096))}
	_, _ = c.in.Peek(len(ahead)) // so that all that is not in the buffer is in the socket
	defer c.Close()
	direct := r.Header.Get(wire.DirectHeader) != ""
	accept := func() {
		if !direct {
			_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\n\r\n")
		}
	}
	t, err := egress.ParseTarget(r.Host, 443)
	switch {
	case err != nil:
		t, err = egress.Target{}, egress.Refusal("that is not a host and a port")
	case len(g.secretsFor(t)) > 0:
		err = g.decrypt(c, t, accept)
	default:
		err = g.tunnel(c, t, accept)
	}
	if err == nil {
		return
	}
	if g.countFailure(t, err); !direct || t.Port == 80 {
		c.refuse(err)
	}
}

// tunnel fails only before it has accepted.
func (g *gateway) tunnel(c client, t egress.Target, accept func()) error {
	server, err := g.reach(context.Background(), t)
	if err != nil {
		return err
	}
	defer server.Close()
	accept()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		wire.Carry(c.Conn, server.Conn)
		// The sandbox must not keep a connection whose server has gone.
		_ = c.SetReadDeadline(time.Now().Add(headerPatience))
	}()
	g.countPassed(t)
	if err = inspect(server, c.in, t); err == nil {
		_, err = io.CopyN(server, c.in, int64(c.in.Buffered()))
	}
	if refusal, refused := errors.AsType[egress.Refusal](err); refused {
		g.countFailure(t, refusal)
		c.refuse(refusal)
	} else if err == nil {
		wire.Carry(server.Conn, c.Conn)
		<-answered
	}
	return nil
}

func statusOf(err error) int {
	if _, refused := errors.AsType[egress.Refusal](err); refused {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}

// oneLine makes an error fit for a status line or a log.
func oneLine(err error) string {
	return fmt.Sprintf("%.700s", strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, err.Error()))
}

// refuse gives the reason in the status line too, which is all that most clients show of a failed CONNECT.
func (c client) refuse(err error) {
	reason := oneLine(err)
	_ = c.SetDeadline(time.Now().Add(time.Second))
	fmt.Fprintf(c, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n", statusOf(err), reason, len(reason)+1, reason)
	// To close with a request unread would reset the connection, and the answer with it.
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_, _ = io.CopyN(io.Discard, c, maxHeaderBytes)
	}
}

func (g *gateway) countPassed(t egress.Target) {
	verdict, _ := g.currentRules().Judge(t)
	g.traffic.count(t, verdict, nil)
}

// countFailure counts a connection that the rules allow, and that failed outside, as one that passed.
func (g *gateway) countFailure(t egress.Target, err error) {
	if refusal, refused := errors.AsType[egress.Refusal](err); refused {
		g.traffic.count(t, egress.Denied, refusal)
	} else {
		g.countPassed(t)
	}
}

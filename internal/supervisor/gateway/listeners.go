//go:build linux

package main

import (
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// limited keeps further connections waiting while there are too many.
type limited struct {
	net.Listener
	slots chan struct{}
}

func limit(l net.Listener, most int) net.Listener { return limited{l, make(chan struct{}, most)} }

type limitedConn struct {
	net.Conn
	free   func()
	closed chan struct{}
}

func (l limited) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.slots <- struct{}{}
	closed := make(chan struct{})
	return &limitedConn{conn, sync.OnceFunc(func() { <-l.slots; close(closed) }), closed}, nil
}

func (c *limitedConn) Close() error {
	c.free()
	return c.Conn.Close()
}

// queue is a listener for connections that this process hands itself.
type queue struct {
	conns  chan net.Conn
	closed chan struct{}
}

func newQueue() *queue { return &queue{make(chan net.Conn), make(chan struct{})} }

func (q *queue) add(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.closed:
		_ = conn.Close()
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *queue) Close() error {
	close(q.closed)
	return nil
}

func (q *queue) Addr() net.Addr { return &net.UnixAddr{} }

// guard passes on only the connections that begin with a line that has the password, since any pod may be able to connect.
func guard(l net.Listener, password string) net.Listener {
	admitted, strangers := newQueue(), make(chan struct{}, maxConnections)
	go func() {
		for {
			conn, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(reviewInterval)
				continue
			}
			strangers <- struct{}{}
			go func() {
				defer func() { <-strangers }()
				line := make([]byte, len(password)+1)
				_ = conn.SetReadDeadline(time.Now().Add(5 * time.Second))
				if _, err := io.ReadFull(conn, line); err != nil || subtle.ConstantTimeCompare(line, []byte(password+"\n")) == 0 {
					_ = conn.Close()
					return
				}
				_ = conn.SetReadDeadline(time.Time{})
				admitted.add(conn)
			}()
		}
	}()
	return admitted
}

//go:build linux

package main

import (
	"net"
	"sync"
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

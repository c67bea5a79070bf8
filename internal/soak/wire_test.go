//go:build unix

package soak

import (
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"terraform-provider-sandbox/internal/enginetest"
)

// wire carries a run's connections to an engine or a cluster. It knows neither protocol, and so counts a client's writes as its steps.
type wire struct {
	// env sends a run through it.
	env   []string
	steps atomic.Int64
	// onStep is called before a write is passed on.
	onStep atomic.Pointer[func(step int64)]
	open   sync.Map
}

func (s *site) startWire() *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.Must(err)
	w := &wire{env: []string{"DOCKER_CONTEXT=", "DOCKER_HOST=tcp://" + listener.Addr().String()}}
	s.t.Cleanup(func() { _ = listener.Close(); w.cut() })
	network, address := "tcp", strings.TrimPrefix(s.proxy.Host, "tcp://")
	if enginetest.ClusterDir() != "" {
		const api = "10.96.0.1"
		address, w.env = api+":443", []string{"KUBECONFIG=" + s.Path("kubeconfig")}
		s.WriteFile("kubeconfig", strings.Replace(s.ReadFile(os.Getenv("KUBECONFIG")),
			"server: https://"+api, "server: https://"+listener.Addr().String()+"\n      tls-server-name: "+api, 1))
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go w.carry(client, network, address)
		}
	}()
	return w
}

func (w *wire) carry(client net.Conn, network, address string) {
	defer client.Close()
	server, err := net.Dial(network, address)
	if err != nil {
		return
	}
	defer server.Close()
	w.open.Store(client, server)
	defer w.open.Delete(client)
	go func() {
		_, _ = io.Copy(stepWriter{w, server}, client)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(client, server)
}

type stepWriter struct {
	wire *wire
	to   io.Writer
}

func (w stepWriter) Write(p []byte) (int, error) {
	if step, call := w.wire.steps.Add(1), w.wire.onStep.Load(); call != nil {
		(*call)(step)
	}
	return w.to.Write(p)
}

// cut ends every connection that is open.
func (w *wire) cut() {
	for client, server := range w.open.Range {
		_, _ = client.(net.Conn).Close(), server.(net.Conn).Close()
	}
}

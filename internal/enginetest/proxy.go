//go:build unix

package enginetest

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
)

// Fault decides what becomes of a call to the engine. It passes the call on with next, or does not.
type Fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Proxy stands between the provider and the lab's engine, on loopback, to inject faults.
type Proxy struct {
	// Host is the value for DOCKER_HOST.
	Host  string
	fault atomic.Pointer[Fault]
}

// StartProxy starts a proxy that passes everything on until Inject is called.
func (l *Lab) StartProxy() *Proxy {
	l.T.Helper()
	host := l.Docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}").OK().Line()
	socket, local := strings.CutPrefix(host, "unix://")
	if !local {
		l.T.Fatalf("faults are injected in front of a local engine, and this one is %s", host)
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	transport := &http.Transport{DialContext: dial, DisableCompression: true}
	next := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		// An engine that is down is a connection that fails, not an answer.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	p := &Proxy{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := p.fault.Load(); fault != nil && *fault != nil {
			(*fault)(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = next.ErrorLog
	server.Start()
	l.T.Cleanup(func() { _ = server.Config.Close(); transport.CloseIdleConnections() })
	p.Host = "tcp://" + server.Listener.Addr().String()
	return p
}

// Via gives the lab with the proxy as its engine.
func (l *Lab) Via(p *Proxy) *Lab { return l.With("DOCKER_HOST="+p.Host, "DOCKER_CONTEXT=") }

// Inject sets the fault for the calls that follow. nil ends it.
func (p *Proxy) Inject(fault Fault) { p.fault.Store(&fault) }

// IsCopyOf reports whether a call reads this path out of a container.
func IsCopyOf(r *http.Request, path string) bool {
	return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/archive") && r.URL.Query().Get("path") == path
}

// After passes on the first n bytes of a response, and then calls then. If that returns, the connection is cut.
func After(w http.ResponseWriter, n int, then func()) http.ResponseWriter {
	return &limitedResponse{ResponseWriter: w, left: n, then: then}
}

type limitedResponse struct {
	http.ResponseWriter
	left int
	then func()
}

func (w *limitedResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *limitedResponse) Write(data []byte) (int, error) {
	if len(data) <= w.left {
		w.left -= len(data)
		return w.ResponseWriter.Write(data)
	}
	_, _ = w.ResponseWriter.Write(data[:w.left])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	w.then()
	panic(http.ErrAbortHandler)
}

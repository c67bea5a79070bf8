//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/supervisor/egress"
)

func (g *gateway) newTransport() *http.Transport {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		t, err := egress.ParseTarget(address, 0)
		if err != nil {
			return nil, err
		}
		server, err := g.reach(ctx, t)
		if err != nil {
			return nil, err
		}
		return server, nil
	}
	return &http.Transport{
		DialContext: dial, ForceAttemptHTTP2: true, DisableCompression: true, MaxResponseHeaderBytes: 1 << 20,
		MaxIdleConns: 64, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second, ExpectContinueTimeout: time.Second,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return g.secure(ctx, conn, address)
		},
	}
}

// secure verifies the server before anything is sent to it.
func (g *gateway) secure(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, headerPatience)
	defer cancel()
	host, _, _ := net.SplitHostPort(address)
	protocols := []string{"h2", "http/1.1"}
	if ctx.Value(upgradeKey{}) != nil {
		protocols = protocols[1:] // HTTP/2 has no upgrade
	}
	secured := tls.Client(conn, &tls.Config{ServerName: host, RootCAs: g.vault.roots(), NextProtos: protocols})
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS with %s failed, so nothing was sent (%w). For a private authority, set the provider's egress_ca_file", address, err)
	}
	return secured, nil
}

type upgradeKey struct{}

type buffers struct{ sync.Pool }

func (b *buffers) Get() []byte {
	if buffer, ok := b.Pool.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 128<<10)
}

func (b *buffers) Put(buffer []byte) { b.Pool.Put(&buffer) }

var bodyBuffers buffers

// forward sends a request to the target, whatever the request itself names. answer may be nil.
// It follows no redirect: a client that does comes back to be judged.
func (g *gateway) forward(w http.ResponseWriter, r *http.Request, scheme string, t egress.Target, answer func(*http.Response) error) {
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		g.countFailure(t, err)
		http.Error(w, oneLine(err), statusOf(err))
	}
	// A connection that is kept open was judged for an earlier request.
	if _, err := g.currentRules().Judge(t); err != nil {
		fail(w, r, err)
		return
	}
	if r.Header.Get("Upgrade") != "" {
		r = r.WithContext(context.WithValue(r.Context(), upgradeKey{}, true))
	}
	(&httputil.ReverseProxy{
		Transport: g.transport, BufferPool: &bodyBuffers, ErrorHandler: fail, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = scheme, t.String(), p.In.URL.RawQuery
		},
		ModifyResponse: func(response *http.Response) error {
			if g.countPassed(t); answer != nil {
				return answer(response)
			}
			return nil
		},
	}).ServeHTTP(w, r)
}

// serveProxied serves a request with a whole URL. Package http has put that URL's host in the place of any Host header.
func (g *gateway) serveProxied(w http.ResponseWriter, r *http.Request) {
	port := map[string]int{"http": 80, "https": 443}[r.URL.Scheme]
	t, err := egress.ParseTarget(r.URL.Host, port)
	if r.Close {
		// Such a client may close its half once it has asked, which package http takes for its leaving.
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		r = r.WithContext(ctx)
	}
	switch {
	case err != nil || port == 0:
		g.traffic.count(egress.Target{}, egress.Denied, nil)
		http.Error(w, "That is not an http:// or https:// URL with a host.", http.StatusBadRequest)
	case port == 443:
		// Some clients, such as busybox's wget, leave TLS to their proxy.
		g.forwardWithSecrets(w, r, t)
	default:
		g.forward(w, r, "http", t, nil)
	}
}

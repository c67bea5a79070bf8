//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/supervisor/egress"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const (
	maxConnections = 1024
	maxHeaderBytes = 64 << 10
	// headerPatience limits the wait for a request's header, and for a TLS handshake.
	headerPatience = 30 * time.Second
	// reviewInterval is how long a connection may outlive its rule.
	reviewInterval = 200 * time.Millisecond
)

type gateway struct {
	network
	policy  func() *wire.Egress
	vault   *vault
	traffic *trafficFile

	mu sync.Mutex
	// rules are parsed from judged.
	judged *wire.Egress
	rules  egress.Rules
	open   map[*passage]struct{}

	transport *http.Transport
	// decrypted takes the connections whose TLS has been opened.
	decrypted *queue
	lifelines atomic.Int32
	end       context.CancelFunc
}

func newGateway(policy func() *wire.Egress, vaultDir string, n network) *gateway {
	g := &gateway{network: n, policy: policy, vault: newVault(vaultDir), traffic: openTraffic(vaultDir), open: map[*passage]struct{}{}}
	g.transport, g.decrypted = g.newTransport(), newQueue()
	return g
}

func newServer(handler http.HandlerFunc) *http.Server {
	return &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerPatience, IdleTimeout: 2 * time.Minute,
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 100},
		// What it would log is the sandbox's to choose.
		ErrorLog: log.New(io.Discard, "", 0),
	}
}

// serve returns when ctx ends or the sandbox does.
func (g *gateway) serve(ctx context.Context, listener net.Listener) {
	ctx, g.end = context.WithCancel(ctx)
	defer g.end()
	defer g.traffic.save()
	front, inner := newServer(g.route), newServer(g.serveDecrypted)
	inner.ConnContext = withTarget
	defer front.Close()
	defer inner.Close()
	go func() { _ = front.Serve(limit(listener, maxConnections)); g.end() }()
	go func() { _ = inner.Serve(g.decrypted) }()
	unclaimed := time.After(startPatience)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reviewInterval):
			g.currentRules()
		case <-unclaimed:
			if g.lifelines.Load() == 0 {
				return
			}
		}
	}
}

func (g *gateway) route(w http.ResponseWriter, r *http.Request) {
	name, asksPorts := strings.CutPrefix(r.RequestURI, wire.PortsPath)
	switch {
	case r.Method == http.MethodConnect:
		g.connect(w, r)
	case r.URL.IsAbs():
		g.serveProxied(w, r)
	case asksPorts:
		g.servePorts(w, name)
	case r.RequestURI == wire.LifelinePath:
		g.lifelines.Add(1)
		if <-r.Context().Done(); g.lifelines.Add(-1) == 0 {
			g.end()
		}
	default:
		http.Error(w, "This is the sandbox's HTTP proxy.", http.StatusBadRequest)
	}
}

// servePorts goes by the rules alone, so that a lookup in the sandbox sends nothing anywhere.
func (g *gateway) servePorts(w http.ResponseWriter, name string) {
	t, err := egress.ParseHost(name)
	ports := g.currentRules().Ports(t.Name)
	if err != nil || t.Name == "" || len(ports) == 0 {
		g.traffic.count(egress.Target{Name: t.Name}, egress.Denied, egress.Refusal("its name was looked up, and no rule allows it"))
		w.WriteHeader(http.StatusForbidden)
		return
	}
	fmt.Fprint(w, strings.Trim(fmt.Sprint(ports), "[]"))
}

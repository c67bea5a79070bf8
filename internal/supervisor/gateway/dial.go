//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/supervisor/egress"
)

const (
	dialPatience = 30 * time.Second
	// nextAddressAfter is how long one address has before the next is tried too.
	nextAddressAfter = 250 * time.Millisecond
	maxAddresses     = 8
)

// network is the outside.
type network struct {
	lookup func(ctx context.Context, name string) ([]netip.Addr, error)
	dial   func(ctx context.Context, address string) (net.Conn, error)
}

func systemNetwork() network {
	return network{
		lookup: func(ctx context.Context, name string) ([]netip.Addr, error) {
			// With no final dot, a search domain could make it a name that no rule allows. One label alone needs that.
			if strings.Contains(name, ".") {
				name += "."
			}
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		},
		dial: func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
	}
}

// upstream is a connection to the outside, which is closed when its rule is withdrawn.
type upstream struct {
	net.Conn
	leave func()
}

func (u upstream) Close() error {
	u.leave()
	return u.Conn.Close()
}

// reach is the only way out. It resolves a name once, and dials only addresses that it has judged.
func (g *gateway) reach(ctx context.Context, t egress.Target) (upstream, error) {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	rules := g.currentRules()
	if _, err := rules.Judge(t); err != nil {
		return upstream{}, err
	}
	proxy, err := g.vault.proxy(g.policy())
	if err != nil {
		return upstream{}, err
	}
	p := &passage{target: t}
	var conn net.Conn
	// Behind a proxy there may be no DNS, and the proxy may want names. One that may be private needs no check.
	if proxy != nil && rules.NamesInFull(t) && !slices.ContainsFunc(rules.Deny, func(r egress.Rule) bool { return r.Prefix.IsValid() }) {
		conn, err = g.dialThrough(ctx, proxy, t.String())
	} else {
		conn, p.addr, err = g.resolveAndDial(ctx, rules, proxy, t)
	}
	if err != nil {
		return upstream{}, err
	}
	p.conn = conn
	leave, err := g.admit(p)
	if err != nil {
		_ = conn.Close()
	}
	return upstream{conn, leave}, err
}

func (g *gateway) resolveAndDial(ctx context.Context, rules egress.Rules, proxy *url.URL, t egress.Target) (_ net.Conn, _ netip.Addr, err error) {
	addrs := []netip.Addr{t.Addr}
	if t.Name != "" {
		if addrs, err = g.lookup(ctx, t.Name); err != nil || len(addrs) == 0 {
			return nil, netip.Addr{}, fmt.Errorf("the gateway could not resolve %s", t.Name)
		}
	}
	addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool {
		_, refusal := rules.JudgeAddress(t, addr)
		err = cmp.Or(err, refusal)
		return refusal != nil
	})
	if len(addrs) == 0 {
		return nil, netip.Addr{}, err
	}
	return dialAny(ctx, addrs[:min(len(addrs), maxAddresses)], func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		address := egress.Target{Addr: addr.Unmap(), Port: t.Port}.String()
		if proxy != nil {
			return g.dialThrough(ctx, proxy, address)
		}
		return g.dial(ctx, address)
	})
}

// dialAny gives the first address that answers. net.Dialer does the same, but only for a name that it resolves itself.
func dialAny(ctx context.Context, addrs []netip.Addr, dial func(context.Context, netip.Addr) (net.Conn, error)) (_ net.Conn, _ netip.Addr, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		addr netip.Addr
		err  error
	}
	attempts, done := make(chan attempt), make(chan struct{})
	defer close(done)
	for begun, failed := 0, 0; failed < len(addrs); {
		var hurry <-chan time.Time
		if begun < len(addrs) {
			go func(addr netip.Addr) {
				conn, err := dial(ctx, addr)
				select {
				case attempts <- attempt{conn, addr, err}:
				case <-done:
					if err == nil {
						_ = conn.Close()
					}
				}
			}(addrs[begun])
			begun, hurry = begun+1, time.After(nextAddressAfter)
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, a.addr, nil
			}
			failed, err = failed+1, cmp.Or(err, a.err)
		case <-hurry:
		}
	}
	return nil, netip.Addr{}, err
}

// dialThrough tells the sandbox neither the proxy's address nor its login.
func (g *gateway) dialThrough(ctx context.Context, proxy *url.URL, address string) (net.Conn, error) {
	port := cmp.Or(proxy.Port(), map[string]string{"http": "80", "https": "443"}[proxy.Scheme])
	conn, err := g.dial(ctx, net.JoinHostPort(proxy.Hostname(), port))
	if err != nil {
		return nil, errors.New("the gateway could not reach the provider's egress_proxy")
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: g.vault.roots()})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user := proxy.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var response *http.Response
	if err = request.Write(conn); err == nil {
		// One byte at a time, since a server may speak first, right behind the answer.
		response, err = http.ReadResponse(bufio.NewReader(byteAtATime{io.LimitReader(conn, maxHeaderBytes)}), request) //nolint:bodyclose // Its body is the tunnel.
	}
	if !stop() || err != nil {
		_ = conn.Close()
		return nil, errors.New("the provider's egress_proxy did not answer as an HTTP proxy, or its certificate failed")
	} else if response.StatusCode != http.StatusOK {
		_ = conn.Close()
		return nil, fmt.Errorf("the provider's egress_proxy answered %d to CONNECT %s", response.StatusCode, address)
	}
	return conn, nil
}

type byteAtATime struct{ io.Reader }

func (b byteAtATime) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(len(p), 1)]) }

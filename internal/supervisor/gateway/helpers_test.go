//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

const public = "203.0.113.1"

// lab is a gateway whose outside is servers on loopback. It dials nothing else, whatever the address.
type lab struct {
	*testing.T
	*gateway
	dir, socket string
	current     atomic.Pointer[wire.Egress]
	trusted     *x509.CertPool
	ended       chan struct{}

	outside sync.Mutex
	// resolve gives a name's addresses. servers has the real address for each port.
	resolve        func(name string) string
	servers        map[string]string
	looked, dialed []string
}

func newLab(t *testing.T, allow ...string) *lab {
	l := &lab{T: t, dir: t.TempDir(), trusted: x509.NewCertPool(), servers: map[string]string{}, ended: make(chan struct{})}
	l.resolve = func(string) string { return public }
	l.current.Store(&wire.Egress{Allow: allow})
	l.gateway = newGateway(l.current.Load, l.dir, network{
		lookup: func(_ context.Context, name string) (addrs []netip.Addr, _ error) {
			l.outside.Lock()
			defer l.outside.Unlock()
			l.looked = append(l.looked, name)
			for s := range strings.FieldsSeq(l.resolve(name)) {
				addrs = append(addrs, netip.MustParseAddr(s))
			}
			return addrs, nil
		},
		dial: func(_ context.Context, address string) (net.Conn, error) {
			l.outside.Lock()
			defer l.outside.Unlock()
			l.dialed = append(l.dialed, address)
			if _, port, _ := net.SplitHostPort(address); l.servers[port] != "" && !strings.HasPrefix(address, "[") {
				return net.Dial("tcp", l.servers[port])
			}
			return nil, fmt.Errorf("nothing is at %s", address)
		},
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	l.socket = listener.Addr().String()
	go func() { l.serve(t.Context(), listener); close(l.ended) }()
	t.Cleanup(func() { <-l.ended })
	return l
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) has(got string, phrases ...string) {
	l.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) {
			l.Fatalf("got %q, want %q in it", got, phrase)
		}
	}
}

// sent gives what has left: the names that were looked up, and the addresses that were dialled.
func (l *lab) sent() string {
	l.outside.Lock()
	defer l.outside.Unlock()
	return fmt.Sprint(l.looked, l.dialed)
}

func (l *lab) change(change func(*wire.Egress)) {
	next := *l.current.Load()
	change(&next)
	l.current.Store(&next)
}

func (l *lab) at(port, address string) {
	l.outside.Lock()
	defer l.outside.Unlock()
	l.servers[port] = address
}

func (l *lab) serveHTTP(port string, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	l.Cleanup(server.Close)
	l.at(port, server.Listener.Addr().String())
}

// serveTLS has a certificate for example.com, and gives it in PEM.
func (l *lab) serveTLS(handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	l.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	l.at("443", server.Listener.Addr().String())
	l.trusted.AddCert(server.Certificate())
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func (l *lab) serveTCP(port string, handle func(net.Conn)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	l.Cleanup(func() { _ = listener.Close() })
	l.at(port, listener.Addr().String())
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { handle(conn); _ = conn.Close() }()
		}
	}()
}

func writeVault[T wire.Settings | wire.Authority | wire.SecretFile](l *lab, name string, file T) {
	content, err := json.Marshal(file)
	l.must(err)
	// As the engine does, and so with a new ctime however coarse the clock.
	path := filepath.Join(l.dir, name)
	before, _ := os.Stat(path)
	for l.must(os.WriteFile(path, content, 0o600)); before != nil; l.must(os.WriteFile(path, content, 0o600)) {
		if now, _ := os.Stat(path); now.ModTime().After(before.ModTime()) {
			return
		}
	}
}

// addSecret has "PLACEHOLDER" stand for a value on example.com.
func (l *lab) addSecret(value, roots string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	l.must(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	l.must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	l.must(err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	l.trusted.AppendCertsFromPEM(certificate)
	writeVault(l, wire.AuthorityFile, wire.Authority{
		Certificate: string(certificate), Key: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), PublicRoots: roots,
	})
	writeVault(l, "sec-1", wire.SecretFile{Value: value})
	l.change(func(p *wire.Egress) {
		p.Secrets = []wire.Secret{{ID: "sec-1", Env: "KEY", Placeholder: "PLACEHOLDER", Hosts: []string{"example.com"}}}
	})
}

func (l *lab) client() *http.Client {
	transport := &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: l.socket}), TLSClientConfig: &tls.Config{RootCAs: l.trusted}, ForceAttemptHTTP2: true,
	}
	l.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// get gives the error, or else the whole answer. header has pairs.
func (l *lab) get(client *http.Client, url string, header ...string) string {
	request, err := http.NewRequestWithContext(l.Context(), http.MethodGet, url, nil)
	l.must(err)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	l.must(err)
	return fmt.Sprintf("%d %v %s", response.StatusCode, response.Header, body)
}

// direct connects as the supervisor does for a program that knows of no proxy.
func (l *lab) direct(target string) (*net.TCPConn, *bufio.Reader) {
	conn, err := net.Dial("tcp", l.socket)
	l.must(err)
	l.Cleanup(func() { _ = conn.Close() })
	l.must(conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.0\r\n%s: 1\r\n\r\n", target, wire.DirectHeader)
	return conn.(*net.TCPConn), bufio.NewReader(conn)
}

// exchange sends text that way, and gives all that comes back.
func (l *lab) exchange(target, text string) string {
	conn, in := l.direct(target)
	go func() { _, _ = io.WriteString(conn, text); _ = conn.CloseWrite() }()
	answer, _ := io.ReadAll(in)
	return string(answer)
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

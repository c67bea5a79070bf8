package enginetest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
)

// The addresses of an Outside. They exist only in its engine's network namespace, which leads nowhere else.
const (
	PublicIP, OtherPublicIP, PrivateIP = "203.0.113.1", "203.0.113.2", "10.99.0.1"

	resolverIP = "203.0.113.53"
)

// Outside is a private engine, and the whole of the internet as its containers see it.
type Outside struct {
	*PrivateEngine
	// Authority, in PEM, vouches for all the names under .test that ServeTLS is asked for.
	Authority string

	authority *x509.Certificate
	key       *ecdsa.PrivateKey

	mu      sync.Mutex
	names   map[string]string
	queries []string
}

// StartOutside takes root. Every name resolves to PublicIP until Resolve says otherwise.
func StartOutside(t T) *Outside {
	t.Helper()
	o := &Outside{PrivateEngine: StartEngine(t, "--", "--dns="+resolverIP), names: map[string]string{}}
	for _, ip := range []string{PublicIP, OtherPublicIP, PrivateIP, resolverIP} {
		o.lab.Run(engineScript(), "enter", o.Dir, "ip", "address", "add", ip+"/32", "dev", "lo").OK()
	}
	var err error
	o.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	o.lab.Must(err)
	o.authority = &x509.Certificate{Subject: pkix.Name{CommonName: "Test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	o.authority, err = x509.ParseCertificate(o.sign(o.authority))
	o.lab.Must(err)
	o.Authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: o.authority.Raw}))
	go o.answerLookups(o.ListenUDP(resolverIP + ":53"))
	return o
}

func (o *Outside) sign(template *x509.Certificate) []byte {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, _ := x509.CreateCertificate(rand.Reader, template, o.authority, o.key.Public(), o.key)
	return der
}

// open makes a socket in the engine's namespace, and closes it when the test ends.
func open[S io.Closer](o *Outside, socket func() (S, error)) (opened S) {
	done := make(chan error)
	go func() {
		// The thread is never unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		namespace, err := os.Open(filepath.Join(o.Dir, "engine", "netns"))
		if err == nil {
			defer namespace.Close()
			err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		}
		if err == nil {
			opened, err = socket()
		}
		done <- err
	}()
	o.lab.Must(<-done)
	o.lab.T.Cleanup(func() { _ = opened.Close() })
	return opened
}

// Listen listens on a TCP address.
func (o *Outside) Listen(address string) net.Listener {
	return open(o, func() (net.Listener, error) { return net.Listen("tcp4", address) })
}

// ListenUDP listens on a UDP address.
func (o *Outside) ListenUDP(address string) net.PacketConn {
	return open(o, func() (net.PacketConn, error) { return net.ListenPacket("udp4", address) })
}

// ServeTCP handles each connection to an address, and then closes it.
func (o *Outside) ServeTCP(address string, handle func(net.Conn)) {
	listener := o.Listen(address)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { handle(conn); _ = conn.Close() }()
		}
	}()
}

// ServeWeb serves HTTP on port 80 and HTTPS on 443, on every address. A name that begins with "forged" gets another's certificate.
func (o *Outside) ServeWeb(handler http.Handler) {
	var certificates sync.Map
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			name := strings.TrimPrefix(hello.ServerName, "forged")
			if _, known := certificates.Load(name); !known {
				leaf := &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
				certificates.Store(name, &tls.Certificate{Certificate: [][]byte{o.sign(leaf)}, PrivateKey: o.key})
			}
			certificate, _ := certificates.Load(name)
			return certificate.(*tls.Certificate), nil
		},
	}}
	plain, secure := o.Listen(":80"), o.Listen(":443")
	o.lab.T.Cleanup(func() { _ = server.Close() })
	go func() { _ = server.ServeTLS(secure, "", "") }()
	go func() { _ = (&http.Server{Handler: handler}).Serve(plain) }()
}

// Resolve gives a name an address.
func (o *Outside) Resolve(name, ip string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.names[name] = ip
}

// Queries gives the names that have been looked up, sorted.
func (o *Outside) Queries() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(o.queries)))
}

func (o *Outside) answerLookups(conn net.PacketConn) {
	buffer := make([]byte, 1500)
	for n, from, err := conn.ReadFrom(buffer); err == nil; n, from, err = conn.ReadFrom(buffer) {
		var m dnsmessage.Message
		if m.Unpack(buffer[:n]) != nil || len(m.Questions) != 1 {
			continue
		}
		q := m.Questions[0]
		name := strings.TrimSuffix(q.Name.String(), ".")
		o.mu.Lock()
		o.queries = append(o.queries, name)
		ip := netip.MustParseAddr(cmp.Or(o.names[name], PublicIP))
		o.mu.Unlock()
		if m.Response, m.RecursionAvailable, m.Additionals = true, true, nil; q.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: ip.As4()}}}
		}
		if answer, err := m.Pack(); err == nil {
			_, _ = conn.WriteTo(answer, from)
		}
	}
}

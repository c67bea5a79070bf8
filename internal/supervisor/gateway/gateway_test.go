//go:build linux

package main

import (
	"bufio"
	"compress/gzip"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"terraform-provider-sandbox/internal/supervisor/egress"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func hello(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "hello from ", r.Host) }

func TestWhatIsDeniedSendsNothingAndNamesItsRule(t *testing.T) {
	l := newLab(t, "example.com")
	c := l.client()
	l.has(l.get(c, "http://other.test/"), "403", `add "other.test" to`)
	l.has(l.get(c, "https://other.test/"), `add "other.test" to`)
	l.has(l.get(c, "https://example.com:8443/"), `add "example.com:8443" to`)
	l.has(l.get(c, "http://"+public+"/"), `add "`+public+`" to`)
	l.has(l.exchange("other.test:80", "GET / HTTP/1.0\r\n\r\n"), "403", `add "other.test" to`)
	l.has(l.get(http.DefaultClient, "http://"+l.socket+wire.PortsPath+"data.other.test"), "403")
	l.has(l.get(http.DefaultClient, "http://"+l.socket+wire.PortsPath+"example.com"), "200", "80 443")
	l.has(l.sent(), "[] []")
	l.traffic.save()
	if first := openTraffic(l.dir).traffic.List()[0]; first.Host != "other.test" || first.Port != 80 || first.Count != 2 || first.Verdict != egress.Denied {
		t.Errorf("a new gateway finds %+v", first)
	}
}

func TestANameIsResolvedOnceAndOnlyWhatWasJudgedIsDialled(t *testing.T) {
	l := newLab(t, "*.test:7")
	l.serveTCP("7", echo)
	answers := []string{"10.0.0.1 2001:db8::1 169.254.169.254 " + public, "10.0.0.1"}
	l.resolve = func(string) string { defer func() { answers = answers[1:] }(); return answers[0] }
	l.has(l.exchange("a.test:7", "\x00one"), "\x00one")
	if again := l.exchange("a.test:7", "\x00two"); again != "" {
		t.Errorf("with a private address, it gave %q", again)
	}
	l.has(l.sent(), "[a.test a.test] [[2001:db8::1]:7 "+public+":7]")
}

func TestARedirectIsJudgedLikeAnyRequest(t *testing.T) {
	l := newLab(t, "example.com")
	l.serveHTTP("80", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://other.test/", http.StatusFound)
	})
	l.has(l.get(l.client(), "http://example.com/"), "403", "other.test:80 is not allowed")
	l.has(l.sent(), "[example.com] ")
}

func TestAnotherNameInAHelloDoesNotGetOut(t *testing.T) {
	l := newLab(t, "example.com")
	var heard atomic.Int64
	l.serveTCP("443", func(conn net.Conn) { n, _ := io.CopyN(io.Discard, conn, 1); heard.Add(n) })
	conn, _ := l.direct("example.com:443")
	if err := tls.Client(conn, &tls.Config{ServerName: "other.test"}).Handshake(); err == nil || heard.Load() > 0 {
		t.Errorf("the handshake gave %v, and the server heard %d bytes", err, heard.Load())
	}
	l.serveTLS(hello)
	l.has(l.get(l.client(), "https://example.com/"), "hello from example.com")
}

const goodRequest = "GET / HTTP/1.1\r\nHost: EXAMPLE.com:80\r\n\r\n"

// Each of these would be a request for other.test to some server.
var smuggled = []string{
	"GET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
	goodRequest + "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
	"GET http://other.test/ HTTP/1.1\r\nHost: example.com\r\n\r\n",
	"GET http://example.com/ HTTP/1.1\r\nHost: other.test\r\n\r\n",
	"CONNECT other.test:443 HTTP/1.1\r\n\r\n",
	"\r\nGET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
	strings.Repeat("\r\n", 200) + "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
	"get\t/ HTTP/1.1\nHost: other.test\n\n",
	"GET / HTTP/1.1\r\nHost: example.com\r\nHost: other.test\r\n\r\n",
	"GET / HTTP/1.1\r\nHost : other.test\r\n\r\n",
	"GET / HTTP/1.1\r\nA: b\r\n Host: other.test\r\n\r\n",
	"GET / HTTP/1.1\r\nHost: example.com\r\nUpgrade: x\r\n\r\nGET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
	"POST / HTTP/1.1\r\nHost: example.com\r\nContent-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n25\r\nGET / HTTP/1.1\r\nHost: other.test\r\n\r\n\r\n0\r\n\r\n",
	goodRequest + "\x00GET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
	"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\nother.test",
	"GET /" + strings.Repeat("x", maxHeaderBytes) + " HTTP/1.1\r\nHost: other.test\r\n\r\n",
}

func inspected(text io.Reader) (passed string, err error) {
	var out strings.Builder
	in := bufio.NewReader(text)
	if err = inspect(&out, in, egress.Target{Name: "example.com", Port: 80}); err == nil {
		_, err = io.Copy(&out, in)
	}
	return out.String(), err
}

func TestAnotherHostInARequestDoesNotGetOut(t *testing.T) {
	for _, text := range smuggled {
		for _, in := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if passed, err := inspected(in); strings.Contains(passed, "other.test") || statusOf(err) != http.StatusForbidden {
				t.Errorf("%.200q passed %.200q with the error %v", text, passed, err)
			}
		}
	}
	l := newLab(t, "example.com")
	l.serveHTTP("80", hello)
	l.has(l.exchange("example.com:80", smuggled[0]), "403", "another name")
	l.has(l.get(l.client(), "http://example.com/"), "hello from example.com")
}

func TestOtherTrafficPassesAsItIs(t *testing.T) {
	for _, text := range []string{
		"", "SSH-2.0-x\r\n", "PING\r\n", "EHLO other.test\r\n", "\x00\x00\x00\x08\x04\xd2\x16\x2f", "*1\r\n$4\r\nPING\r\n", "hello", "say hi",
		"GET / HTTP/1.0\n\n", goodRequest + "POST / HTTP/1.1\r\nhost: example.com\r\nContent-Length: 16\r\n\r\nHost: other.test" + goodRequest,
		"POST / HTTP/1.1\r\nHost: example.com\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n" + goodRequest,
		"GET / HTTP/1.1\r\nHost: example.com\r\nUpgrade: websocket\r\n\r\n\x81\x05hello",
	} {
		if passed, err := inspected(strings.NewReader(text)); passed != text || err != nil {
			t.Errorf("%q passed as %q with the error %v", text, passed, err)
		}
	}
}

// Whatever passes, Go's own server finds no request for another host in it.
func FuzzInspect(f *testing.F) {
	for _, text := range append(smuggled[:len(smuggled)-1:len(smuggled)-1], goodRequest, "\x16\x03\x01\x00\x05\x01\x00\x00\x01\x00") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		passed, _ := inspected(strings.NewReader(text))
		for in := bufio.NewReader(strings.NewReader(passed)); ; {
			request, err := http.ReadRequest(in)
			if err != nil {
				return
			} else if err := checkHost(egress.Target{Name: "example.com"}, "a request", request.Host); err != nil {
				t.Fatalf("%q passed as %q: %v", text, passed, err)
			} else if _, err := io.Copy(io.Discard, request.Body); err != nil {
				return
			}
		}
	})
}

func TestAServerMaySpeakFirstAndAWithdrawnRuleClosesItsConnections(t *testing.T) {
	l := newLab(t, "a.test:7", "b.test:7")
	l.serveTCP("7", func(conn net.Conn) { fmt.Fprintln(conn, "welcome"); echo(conn) })
	_, withdrawn := l.direct("a.test:7")
	conn, kept := l.direct("b.test:7")
	for _, in := range []*bufio.Reader{withdrawn, kept} {
		line, _ := in.ReadString('\n')
		l.has(line, "welcome")
	}
	l.change(func(p *wire.Egress) { p.Allow = p.Allow[1:] })
	if _, err := withdrawn.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("the withdrawn connection gave %v", err)
	}
	// A word with no end of line is not held back.
	fmt.Fprint(conn, "ping")
	answer, _ := kept.Peek(4)
	l.has(string(answer), "ping")
	if bulk := strings.Repeat("\x00bulk", 1<<20); l.exchange("b.test:7", bulk) != "welcome\n"+bulk {
		t.Error("a bulk transfer was changed")
	}
}

func TestASecretGoesOnlyToItsHostsOverVerifiedTLSAndNeverComesBack(t *testing.T) {
	const value = "the-real-value"
	l := newLab(t, "example.com", "*.example.com")
	var heard atomic.Value
	repeat := func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		heard.Store(r.Header.Get("Key") + password + r.URL.RawQuery)
		w.Header().Set("Repeated", r.Header.Get("Key"))
		w.Header().Set("Content-Encoding", "gzip")
		body := gzip.NewWriter(w)
		defer body.Close()
		fmt.Fprint(body, "you sent ", r.Header.Get("Key"), r.Header.Get("Authorization"))
	}
	l.serveHTTP("80", repeat)
	roots := l.serveTLS(repeat)
	c := l.client()
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("git:PLACEHOLDER"))
	sends := func(url, name, field, want string) {
		t.Helper()
		heard.Store("nothing")
		answer := l.get(c, url, name, field)
		if heard.Load() != want || strings.Contains(answer, "real") || want != "nothing" && !strings.Contains(answer, "you sent "+field) {
			t.Fatalf("%s heard %q, want %q, and answered %q", url, heard.Load(), want, answer)
		}
	}

	l.addSecret(value, "")
	sends("https://example.com/", "Key", "PLACEHOLDER", "nothing")
	l.has(l.get(c, "https://example.com/"), "502", "egress_ca_file")
	writeVault(l, wire.SettingsFile, wire.Settings{Roots: roots})
	sends("https://example.com/?PLACEHOLDER", "Key", "Bearer PLACEHOLDER", "Bearer "+value+"PLACEHOLDER")
	sends("https://example.com/", "Authorization", basic, value)
	sends("https://example.com/", "Host", "other.example.com", "nothing")
	sends("http://example.com/", "Key", "PLACEHOLDER", "PLACEHOLDER")
	sends("https://other.example.com/", "Key", "PLACEHOLDER", "PLACEHOLDER")

	writeVault(l, "sec-1", wire.SecretFile{Value: "another-real-one"})
	sends("https://example.com/", "Key", "PLACEHOLDER", "another-real-one")
	l.change(func(p *wire.Egress) { p.Secrets = nil })
	sends("https://example.com/", "Key", "PLACEHOLDER", "PLACEHOLDER")
}

func TestAnAnswerToASecretsHostStreams(t *testing.T) {
	l := newLab(t, "example.com")
	read := make(chan struct{})
	l.addSecret("the-real-value", l.serveTLS(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "data: one\nthe-real")
		l.must(http.NewResponseController(w).Flush())
		<-read
		fmt.Fprint(w, "-value the")
	}))
	response, err := l.client().Get("https://example.com/")
	l.must(err)
	defer response.Body.Close()
	in := bufio.NewReader(response.Body)
	first, _ := in.ReadString('\n')
	close(read)
	rest, _ := io.ReadAll(in)
	l.has(first+string(rest), "data: one\nPLACEHOLDER the")
}

func TestAProxyIsGivenCheckedAddressesAndIsNeverGoneRound(t *testing.T) {
	l := newLab(t, "full.test:7", "*.wild.test:7")
	l.serveTCP("7", echo)
	l.serveTCP("3128", func(conn net.Conn) {
		request, _ := http.ReadRequest(bufio.NewReader(conn))
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s %s", request.Host, request.Header.Get("Proxy-Authorization"))
	})
	l.change(func(p *wire.Egress) { p.HasSettings = true })
	l.exchange("full.test:7", "")
	l.has(l.sent(), "[] []")
	writeVault(l, wire.SettingsFile, wire.Settings{Proxy: "http://me:pass@proxy.test:3128"})
	l.has(l.exchange("full.test:7", ""), "full.test:7 Basic bWU6cGFzcw==")
	l.has(l.exchange("a.wild.test:7", ""), public+":7")
	l.has(l.sent(), "[a.wild.test] [proxy.test:3128 proxy.test:3128]")
}

func TestItEndsWithItsLastLifeline(t *testing.T) {
	l := newLab(t)
	conn, err := net.Dial("tcp", l.socket)
	l.must(err)
	fmt.Fprintf(conn, "GET %s HTTP/1.0\r\n\r\n", wire.LifelinePath)
	l.must(conn.Close())
	<-l.ended
}

func TestConnectionsPastTheLimitWait(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	l := &lab{T: t}
	l.must(err)
	defer inner.Close()
	listener, accepted := limit(inner, 1), make(chan net.Conn, 2)
	for range 2 {
		conn, err := net.Dial("tcp", inner.Addr().String())
		l.must(err)
		defer conn.Close()
	}
	first, err := listener.Accept()
	l.must(err)
	var closed atomic.Bool
	go func() {
		conn, _ := listener.Accept()
		if !closed.Load() {
			t.Error("a second was accepted")
		}
		accepted <- conn
	}()
	// A round trip gives it the time to be accepted too early.
	newLab(t).exchange("a.test:80", "")
	closed.Store(true)
	l.must(first.Close())
	l.must((<-accepted).Close())
}

//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/supervisor/egress"
)

// inspect passes on what a client sends for as long as that could name another host to the server: in a TLS
// hello, or in plain HTTP requests. After nil, the rest may be copied unread. It holds back nothing of other protocols.
func inspect(to io.Writer, in *bufio.Reader, t egress.Target) error {
	const tlsHandshake = 0x16
	if first, _ := in.Peek(1); bytes.Equal(first, []byte{tlsHandshake}) {
		return passHello(to, in, t)
	}
	for mayBeOther := true; ; {
		begun, isHTTP, err := passMethod(to, in)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil || !isHTTP && mayBeOther:
			return err
		case !isHTTP:
			return errNotHTTP
		case begun == "PRI " && !slices.Contains(egress.WebPorts, t.Port):
			return nil // HTTP/2 with no TLS, as gRPC speaks to a port of its own
		}
		if mayBeOther, err = passRequest(to, in, begun, t); err != nil {
			return err
		}
	}
}

const errNotHTTP = egress.Refusal("the request is not plain HTTP/1 that the gateway can check")

// checkHost accepts any name for a target that was allowed by its address.
func checkHost(t egress.Target, where, claimed string) error {
	if other, err := egress.ParseTarget(claimed, 0); claimed != "" && t.Name != "" && (err != nil || other.Name != t.Name) {
		return egress.Refusal(fmt.Sprintf("a connection to %s has another name in %s: %.253q", t, where, claimed))
	}
	return nil
}

// eavesdropper lets package tls read a hello, and keeps what it reads.
type eavesdropper struct {
	net.Conn
	in io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.in.Read(p) }
func (eavesdropper) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

func passHello(to io.Writer, in io.Reader, t egress.Target) error {
	var heard bytes.Buffer
	var hello *tls.ClientHelloInfo
	_ = tls.Server(eavesdropper{in: io.TeeReader(io.LimitReader(in, maxHeaderBytes), &heard)}, &tls.Config{
		GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) { hello = h; return nil, io.EOF },
	}).Handshake()
	switch {
	case hello != nil:
		if err := checkHost(t, "its TLS hello", hello.ServerName); err != nil {
			return err
		}
	case slices.Contains(egress.WebPorts, t.Port):
		return egress.Refusal("the gateway cannot read the TLS hello")
	}
	_, err := to.Write(heard.Bytes())
	return err
}

// passMethod passes on blank space, a word and more blank space as they come, since another protocol may wait for
// an answer to them. It gives those, and whether a request's target follows.
func passMethod(to io.Writer, in *bufio.Reader) (begun string, isHTTP bool, err error) {
	const blank, longest = " \t\r\n", 256
	for {
		if _, err := in.Peek(1); err != nil {
			return begun, false, err
		}
		next, _ := in.Peek(in.Buffered())
		n := 0
		for ; n < len(next) && len(begun) <= longest; n++ {
			word := strings.TrimLeft(begun, blank)
			ended := strings.ContainsAny(word, " \t")
			isLetter := 'a' <= next[n]|0x20 && next[n]|0x20 <= 'z' || strings.IndexByte("-_", next[n]) >= 0
			if belongs := isLetter && !ended || next[n] == ' ' || next[n] == '\t' || word == "" && strings.IndexByte(blank, next[n]) >= 0; !belongs {
				break
			}
			begun += string(next[n])
		}
		if _, err := io.CopyN(to, in, int64(n)); err != nil {
			return begun, false, err
		}
		if word := strings.TrimLeft(begun, blank); len(begun) > longest {
			return begun, word == "" || strings.ContainsAny(word, " \t"), nil
		} else if n < len(next) {
			return begun, strings.ContainsAny(word, " \t") && (word == "CONNECT " || targetFollows(in)), nil
		}
	}
}

func targetFollows(in *bufio.Reader) bool {
	const scheme = "http"
	for n := 1; n <= len(scheme); n++ {
		next, err := in.Peek(n)
		if err != nil || !strings.EqualFold(string(next), scheme[:n]) {
			return n == 1 && err == nil && (next[0] == '/' || next[0] == '*')
		}
	}
	return true
}

// passRequest passes on the rest of a request as it is. It refuses whatever a server might cut up in another way.
func passRequest(to io.Writer, in *bufio.Reader, begun string, t egress.Target) (upgrades bool, err error) {
	head := []byte(begun)
	for !bytes.HasSuffix(head, []byte("\n\r\n")) && !bytes.HasSuffix(head, []byte("\n\n")) {
		line, err := in.ReadSlice('\n')
		if head = append(head, line...); len(head) > maxHeaderBytes {
			return false, errNotHTTP
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return false, err
		}
	}
	request, fields, err := parseHead(head)
	if err == nil {
		err = cmp.Or(checkHost(t, "a request", request.Host), checkHost(t, "a Host header", fields.Get("Host")))
	}
	if err == nil {
		_, err = to.Write(head[len(begun):])
	}
	if err != nil {
		return false, err
	} else if len(request.TransferEncoding) > 0 {
		return false, passChunks(to, in)
	}
	_, err = io.CopyN(to, in, request.ContentLength)
	return fields.Get("Upgrade") != "", err
}

func parseHead(head []byte) (*http.Request, textproto.MIMEHeader, error) {
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(head)))
	if err != nil || request.ProtoMajor != 1 {
		return nil, nil, errNotHTTP
	}
	// ReadRequest takes some fields out.
	_, rest, _ := bytes.Cut(head, []byte("\n"))
	fields, err := textproto.NewReader(bufio.NewReader(bytes.NewReader(rest))).ReadMIMEHeader()
	odd := err != nil || bytes.Contains(head, []byte("\n ")) || bytes.Contains(head, []byte("\n\t")) ||
		fields["Transfer-Encoding"] != nil && (fields["Content-Length"] != nil || len(request.TransferEncoding) == 0)
	for name := range fields {
		odd = odd || strings.Contains(name, " ")
	}
	if odd {
		return nil, nil, errNotHTTP
	}
	return request, fields, nil
}

// passChunks cuts a body into chunks of its own, and leaves out any trailer.
func passChunks(to io.Writer, in *bufio.Reader) error {
	if _, err := io.Copy(httputil.NewChunkedWriter(to), httputil.NewChunkedReader(in)); err != nil {
		return err
	}
	for read := 0; read < maxHeaderBytes; {
		line, err := in.ReadSlice('\n')
		if read += len(line); err != nil {
			return err
		} else if len(bytes.TrimRight(line, "\r\n")) == 0 {
			_, err = io.WriteString(to, "0\r\n\r\n")
			return err
		}
	}
	return errNotHTTP
}

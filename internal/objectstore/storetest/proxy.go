//go:build unix

package storetest

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"terraform-provider-sandbox/internal/enginetest"
)

// Proxy stands between the product and the server, on loopback, to inject faults.
type Proxy struct {
	Endpoint string
	fault    atomic.Pointer[enginetest.Fault]
}

// StartProxy passes everything on until Inject is called.
func (s *Server) StartProxy(t enginetest.T) *Proxy {
	target, err := url.Parse(s.Endpoint)
	check(t, err)
	// It keeps the Host header, which is signed.
	next := httputil.NewSingleHostReverseProxy(target)
	next.ErrorLog = log.New(io.Discard, "", 0)
	p := &Proxy{}
	p.Inject(nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := *p.fault.Load(); fault != nil {
			fault(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	p.Endpoint = server.URL
	return p
}

// Inject sets the fault for the calls that follow. nil ends it.
func (p *Proxy) Inject(fault enginetest.Fault) { p.fault.Store(&fault) }

// Refuse answers as S3 does with an error.
func Refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>injected</Message></Error>", code)
}

// IsPart reports whether a request uploads a part.
func IsPart(r *http.Request) bool { return r.URL.Query().Has("partNumber") }

// IsCompletion reports whether a request completes an upload.
func IsCompletion(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
}

// Without drops the headers that begin so, as a store that does not know them would, and signs the request again.
func (s *Server) Without(r *http.Request, prefixes ...string) *http.Request {
	for name := range r.Header {
		for _, prefix := range append(prefixes, "Authorization", "X-Amz-Security-Token", "Expect", "Content-Length") {
			if strings.HasPrefix(name, prefix) {
				r.Header.Del(name)
			}
		}
	}
	const unsigned = "UNSIGNED-PAYLOAD"
	r.Header.Set("X-Amz-Content-Sha256", unsigned)
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	_ = signer.SignHTTP(r.Context(), s.Root, r, unsigned, "s3", Region, time.Now())
	return r
}

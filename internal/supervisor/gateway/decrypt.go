//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"terraform-provider-sandbox/internal/supervisor/egress"
)

// opened is a tunnel whose TLS ends here.
type opened struct {
	client
	target egress.Target
}

type targetKey struct{}

func withTarget(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, targetKey{}, conn.(*tls.Conn).NetConn().(opened).target)
}

// decrypt serves a tunnel to a secret's host, under a certificate of the sandbox's authority. It fails only before it has accepted.
func (g *gateway) decrypt(c client, t egress.Target, accept func()) error {
	g.currentRules()
	leave, err := g.admit(&passage{target: t, conn: c})
	if err != nil {
		return err
	}
	defer leave()
	certificate, err := g.vault.certificateFor(t.Name)
	if err != nil {
		return err
	}
	accept()
	g.decrypted.add(tls.Server(opened{c, t}, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			err := checkHost(t, "its TLS hello", hello.ServerName)
			if err != nil {
				g.countFailure(t, err)
			}
			return certificate, err
		},
	}))
	<-c.closed
	return nil
}

func (g *gateway) serveDecrypted(w http.ResponseWriter, r *http.Request) {
	t := r.Context().Value(targetKey{}).(egress.Target)
	if err := checkHost(t, "a request", r.Host); err != nil {
		g.countFailure(t, err)
		http.Error(w, oneLine(err), http.StatusForbidden)
		return
	}
	g.forwardWithSecrets(w, r, t)
}

package network

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// ensureAuthority makes the sandbox's own, whose key goes to the gateway and is kept nowhere else.
func ensureAuthority(ctx context.Context, g backend.Gateway, doc *record.Sandbox) error {
	if doc.Network.Authority != "" {
		return nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Gateway of " + doc.ID}, NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(20, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	authority := wire.Authority{Certificate: encodePEM("CERTIFICATE", certificate), Key: encodePEM("PRIVATE KEY", private), PublicRoots: publicRoots()}
	if err = writeJSON(ctx, g, wire.AuthorityFile, authority); err == nil {
		doc.Network.Authority = authority.Certificate
	}
	return err
}

// publicRoots are Mozilla's, but for those that it trusts only in part.
func publicRoots() string {
	var roots strings.Builder
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots.WriteString(encodePEM("CERTIFICATE", root.Certificate))
		}
	}
	return roots.String()
}

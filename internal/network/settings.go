package network

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const maxRootsBytes = 4 << 20

// Settings are the provider's, for every gateway. Either may be empty.
type Settings struct{ Proxy, CAFile string }

// file gives what a gateway is to have, and its digest for a record. That is "" if there is nothing to set.
func (s Settings) file(sandboxID string) (content []byte, digest string, err error) {
	settings := wire.Settings{Proxy: s.Proxy}
	if s.Proxy != "" {
		if err := spec.ValidateProxy(s.Proxy); err != nil {
			return nil, "", problem.New("Invalid egress_proxy", "%w.", err)
		}
	}
	if s.CAFile != "" {
		if settings.Roots, err = readRoots(s.CAFile); err != nil {
			return nil, "", problem.New("Invalid egress_ca_file", "%q: %w.", s.CAFile, err)
		}
	}
	if content, err = json.Marshal(settings); settings != (wire.Settings{}) {
		digest = fmt.Sprintf("%x", sha256.Sum256(append([]byte(sandboxID), content...)))
	}
	return content, digest, err
}

// readRoots gives the certificates of a PEM or DER file in PEM, and nothing else that it has, such as a key.
func readRoots(typed string) (string, error) {
	name, err := hoststate.Absolute(typed)
	if err != nil {
		return "", err
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxRootsBytes+1))
	if err != nil || len(data) > maxRootsBytes {
		return "", cmp.Or(err, errors.New("it has more than 4 MiB"))
	}
	if _, err := x509.ParseCertificate(data); err == nil {
		return encodePEM("CERTIFICATE", data), nil
	}
	var plain strings.Builder
	for _, line := range strings.FieldsFunc(string(data), func(r rune) bool { return r == '\r' || r == '\n' || r == '\ufeff' }) {
		plain.WriteString(strings.TrimSpace(line) + "\n")
	}
	var roots string
	for block, rest := pem.Decode([]byte(plain.String())); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			roots += encodePEM("CERTIFICATE", block.Bytes)
		}
	}
	if roots == "" {
		return "", errors.New(`it has no certificate. Save it as plain text that begins "-----BEGIN CERTIFICATE-----", in UTF-8 and not UTF-16`)
	}
	return roots, nil
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// AreAt reports whether a sandbox's gateway has these settings, or it has no gateway.
func (s Settings) AreAt(doc *record.Sandbox) bool {
	if doc.Spec.Egress == nil {
		return true
	}
	_, digest, err := s.file(doc.ID)
	return err == nil && digest == doc.Network.Settings
}

// Give has a sandbox's gateway go by these settings. The caller saves the record.
func (s Settings) Give(ctx context.Context, g backend.Gateway, doc *record.Sandbox) error {
	if s.AreAt(doc) {
		return nil
	}
	content, digest, err := s.file(doc.ID)
	if err == nil {
		err = g.Write(ctx, wire.SettingsFile, content)
	}
	if err == nil {
		doc.Network.Settings = digest
	}
	return err
}

// CopySettings is Give for a fork, which goes by its original's.
func CopySettings(ctx context.Context, from, to backend.Gateway, doc *record.Sandbox) error {
	content, err := from.Read(ctx, wire.SettingsFile)
	if err != nil || content == nil {
		return err
	}
	doc.Network.Settings = "copied"
	return to.Write(ctx, wire.SettingsFile, content)
}

//go:build linux

package main

import (
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"

	"terraform-provider-sandbox/internal/supervisor/egress"
	"terraform-provider-sandbox/internal/supervisor/mask"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// leastMasked is the length from which a value is taken out of answers. A shorter one would be found by chance.
const leastMasked = 8

func (g *gateway) secretsFor(t egress.Target) (secrets []wire.Secret) {
	policy := g.policy()
	if policy == nil {
		return nil
	}
	for _, secret := range policy.Secrets {
		if hosts, _ := egress.ParseList(secret.Hosts); egress.GetsSecret(hosts, t) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// forwardWithSecrets sends a request over TLS, with values in the place of placeholders. A server may repeat
// what it was sent, even in a later answer, so every answer gets placeholders in the place of values.
func (g *gateway) forwardWithSecrets(w http.ResponseWriter, r *http.Request, t egress.Target) {
	var back []string
	for _, secret := range g.secretsFor(t) {
		value, err := g.vault.value(secret)
		if err != nil {
			http.Error(w, oneLine(err), http.StatusBadGateway)
			return
		}
		if back = append(back, substitute(r.Header, secret.Placeholder, value)...); len(value) >= leastMasked {
			back = append(back, value, secret.Placeholder)
		}
	}
	if len(back) == 0 {
		g.forward(w, r, "https", t, nil)
		return
	}
	r.Header.Set("Accept-Encoding", "identity")
	masked := &maskedResponse{ResponseWriter: w, body: mask.New(w, back...)}
	defer masked.body.Flush()
	g.forward(masked, r, "https", t, func(response *http.Response) error { return maskHeader(response, strings.NewReplacer(back...)) })
}

// substitute gives pairs of a Basic login as it now is, and as it was.
func substitute(header http.Header, placeholder, value string) (logins []string) {
	for _, values := range header {
		for i, field := range values {
			values[i] = strings.ReplaceAll(field, placeholder, value)
			scheme, encoded, _ := strings.Cut(field, " ")
			login, err := base64.StdEncoding.DecodeString(encoded)
			if strings.EqualFold(scheme, "Basic") && err == nil && strings.Contains(string(login), placeholder) {
				filled := base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(string(login), placeholder, value)))
				values[i], logins = scheme+" "+filled, append(logins, filled, encoded)
			}
		}
	}
	return logins
}

// maskHeader also readies the body for masking, which needs it plain and may change its length.
func maskHeader(response *http.Response, back *strings.Replacer) error {
	for _, values := range response.Header {
		for i := range values {
			values[i] = back.Replace(values[i])
		}
	}
	if response.Request.Method == http.MethodHead || response.StatusCode == http.StatusSwitchingProtocols || response.ContentLength == 0 {
		return nil
	}
	switch response.Header.Get("Content-Encoding") {
	case "", "identity":
	case "gzip":
		plain, err := gzip.NewReader(response.Body)
		if err != nil {
			return err
		}
		response.Body = struct {
			io.Reader
			io.Closer
		}{plain, response.Body}
	default:
		return errors.New("the server compressed its answer unasked, so the gateway cannot keep a secret out of it")
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	return nil
}

type maskedResponse struct {
	http.ResponseWriter
	body *mask.Writer
}

func (m *maskedResponse) Write(p []byte) (int, error) { return m.body.Write(p) }
func (m *maskedResponse) Unwrap() http.ResponseWriter { return m.ResponseWriter }

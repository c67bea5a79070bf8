//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// vaultFile follows one file. The engine does not write a file in one step, so the last whole one holds meanwhile.
type vaultFile[T wire.Settings | wire.Authority | wire.SecretFile] struct {
	seen    syscall.Timespec
	content *T
}

// load gives nil until there has been a whole one, and then the same pointer until there is another.
func (f *vaultFile[T]) load(name string) *T {
	var stat syscall.Stat_t
	if syscall.Stat(name, &stat) == nil && stat.Ctim != f.seen {
		content := new(T)
		if data, err := os.ReadFile(name); err == nil && json.Unmarshal(data, content) == nil {
			f.seen, f.content = stat.Ctim, content
		}
	}
	return f.content
}

// vault is what the provider has given the gateway alone. It reads nothing until that is needed.
type vault struct {
	dir string

	mu        sync.Mutex
	settings  vaultFile[wire.Settings]
	authority vaultFile[wire.Authority]
	secrets   map[string]*vaultFile[wire.SecretFile]

	// The rest is made from these two.
	from struct {
		settings  *wire.Settings
		authority *wire.Authority
	}
	pool   *x509.CertPool
	leaves map[string]*tls.Certificate
}

func newVault(dir string) *vault {
	return &vault{dir: dir, secrets: map[string]*vaultFile[wire.SecretFile]{}, leaves: map[string]*tls.Certificate{}}
}

// refresh is called with the lock held.
func (v *vault) refresh() {
	settings, authority := v.settings.load(filepath.Join(v.dir, wire.SettingsFile)), v.authority.load(filepath.Join(v.dir, wire.AuthorityFile))
	if settings != v.from.settings || authority != v.from.authority {
		v.from.settings, v.from.authority, v.pool = settings, authority, nil
		clear(v.leaves)
	}
}

// proxy gives nil if there is none to go through. It never takes settings that are lost for none.
func (v *vault) proxy(policy *wire.Egress) (*url.URL, error) {
	if policy == nil || !policy.HasSettings {
		return nil, nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.refresh(); v.from.settings == nil {
		return nil, errors.New("the gateway has lost the provider's egress settings: replace the sandbox")
	} else if v.from.settings.Proxy == "" {
		return nil, nil
	}
	proxy, err := url.Parse(v.from.settings.Proxy)
	if err != nil {
		return nil, errors.New("the provider's egress_proxy is not a URL")
	}
	return proxy, nil
}

func (v *vault) roots() *x509.CertPool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.refresh(); v.pool == nil {
		v.pool = x509.NewCertPool()
		if v.from.authority != nil {
			v.pool.AppendCertsFromPEM([]byte(v.from.authority.PublicRoots))
		}
		if v.from.settings != nil {
			v.pool.AppendCertsFromPEM([]byte(v.from.settings.Roots))
		}
	}
	return v.pool
}

func (v *vault) value(secret wire.Secret) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.secrets[secret.ID] == nil {
		v.secrets[secret.ID] = new(vaultFile[wire.SecretFile])
	}
	if file := v.secrets[secret.ID].load(filepath.Join(v.dir, secret.ID)); file != nil && file.Value != "" {
		return file.Value, nil
	}
	return "", fmt.Errorf("the gateway has no value for %s: raise its value_wo_version, and apply", secret.Env)
}

func (v *vault) certificateFor(name string) (*tls.Certificate, error) {
	const life, mostKept = 30 * 24 * time.Hour, 256
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.refresh(); v.from.authority == nil {
		return nil, errors.New("the gateway has lost the sandbox's certificate authority: replace the sandbox")
	} else if leaf := v.leaves[name]; leaf != nil && time.Until(leaf.Leaf.NotAfter) > life/2 {
		return leaf, nil
	} else if len(v.leaves) >= mostKept {
		clear(v.leaves)
	}
	authority, err := tls.X509KeyPair([]byte(v.from.authority.Certificate), []byte(v.from.authority.Key))
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Sandbox gateway"}}, DNSNames: []string{name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(life),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	if leaf.Leaf, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	v.leaves[name] = leaf
	return leaf, nil
}

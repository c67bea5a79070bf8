package acceptance

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

const registryManifestType = "application/vnd.docker.distribution.manifest.v2+json"

// privateRegistry serves images on loopback to the user "ci".
type privateRegistry struct {
	address, password string
	lab               *lab

	mu sync.Mutex
	// content is keyed by tag and by digest.
	content map[string][]byte
	asked   []string
}

func startRegistry(t *testing.T, l *lab) *privateRegistry {
	t.Helper()
	r := &privateRegistry{password: enginetest.Unique("pass:word"), lab: l, content: map[string][]byte{}}
	server := httptest.NewUnstartedServer(r)
	r.address = server.Listener.Addr().String()
	if enginetest.OnPodman() {
		// Podman's socket pulls only over TLS. The private engine has a home of its own to trust the certificate in.
		server.StartTLS()
		home := filepath.Join(filepath.Dir(strings.TrimPrefix(engineAddress(l), "unix://")), "engine", "home")
		l.WriteFile(filepath.Join(home, ".config", "containers", "certs.d", r.address, "ca.crt"),
			string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	} else {
		server.Start()
	}
	t.Cleanup(func() {
		if server.Close(); t.Failed() && !r.wasAskedFor("") {
			t.Logf("The engine never reached the registry at %s. It must share this test's network namespace.", r.address)
		}
	})
	return r
}

func (r *privateRegistry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.asked = append(r.asked, request.URL.Path)
	content, found := r.content[path.Base(request.URL.Path)]
	r.mu.Unlock()
	switch user, password, _ := request.BasicAuth(); {
	case user != "ci" || password != r.password:
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"errors": [{"code": "UNAUTHORIZED", "message": "the login is not known"}]}`)
	case found:
		if strings.Contains(request.URL.Path, "/manifests/") {
			w.Header().Set("Content-Type", registryManifestType)
		}
		w.Header().Set("Docker-Content-Digest", registryDigest(content))
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(content))
	case request.URL.Path != "/v2/":
		http.NotFound(w, request)
	}
}

func (r *privateRegistry) wasAskedFor(part string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.asked) > 0 && strings.Contains(strings.Join(r.asked, " "), part)
}

func registryDigest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

func (r *privateRegistry) put(key string, content []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.content[key] = content
}

// publish points a tag at an image that has only the file /version, and gives the digest of its layer.
func (r *privateRegistry) publish(tag, version string) (layerDigest string) {
	var root, layer bytes.Buffer
	archive := tar.NewWriter(&root)
	// The name makes it a layer that the engine cannot have already.
	r.lab.Must(archive.WriteHeader(&tar.Header{Name: "version", Mode: 0o644, Size: int64(len(version)), Uname: enginetest.Unique("user")}))
	fmt.Fprint(archive, version)
	r.lab.Must(archive.Close())
	compressor := gzip.NewWriter(&layer)
	fmt.Fprint(compressor, root.String())
	r.lab.Must(compressor.Close())

	describe := func(mediaType string, content []byte) string {
		r.put(registryDigest(content), content)
		return fmt.Sprintf(`{"mediaType": %q, "size": %d, "digest": %q}`, mediaType, len(content), registryDigest(content))
	}
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Labels": {%q: %q}}, "rootfs": {"type": "layers", "diff_ids": [%q]}}`,
		r.lab.Docker("version", "--format", "{{.Server.Arch}}").OK().Line(), enginetest.OwnerLabel, r.lab.Owner, registryDigest(root.Bytes()))
	manifest := fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`, registryManifestType,
		describe("application/vnd.docker.container.image.v1+json", config), describe("application/vnd.docker.image.rootfs.diff.tar.gzip", layer.Bytes()))
	r.put(registryDigest(manifest), manifest)
	r.put(tag, manifest)
	return registryDigest(layer.Bytes())
}

// login is a provider block with a password for the registry.
func (r *privateRegistry) login(password string) string {
	return fmt.Sprintf(`
provider "sandbox" {
  registry_auth = { %q = { username = "ci", password = %q } }
}`, r.address, password)
}

// sandbox is a resource made from a tag.
func (r *privateRegistry) sandbox(name, tag, pull string) string {
	return fmt.Sprintf(`
resource "sandbox" %q {
  image      = "%s/team/app:%s"
  pull       = %q
  mode       = "stopped"
  disposable = true
}`, name, r.address, tag, pull)
}

func TestEachRegistryGetsItsOwnLogin(t *testing.T) {
	l, dockerConfig := withOwnDockerConfig(newLab(t))
	configured, filed, helped := startRegistry(t, l), startRegistry(t, l), startRegistry(t, l)
	config := configured.login(configured.password)
	registries := map[string]*privateRegistry{"configured": configured, "filed": filed, "helped": helped}
	for name, r := range registries {
		r.publish("latest", name)
		config += r.sandbox(name, "latest", "missing")
	}
	encoded := func(password string) string { return base64.StdEncoding.EncodeToString([]byte("ci:" + password)) }
	l.WriteFile(filepath.Join(dockerConfig, "config.json"), fmt.Sprintf(
		`{"auths": {%q: {"auth": %q}, %q: {"auth": %q}}, "credHelpers": {%q: "test", "unused.invalid": "test"}}`,
		configured.address, encoded("outdated"), filed.address, encoded(filed.password), helped.address))
	l.WriteFile("bin/docker-credential-test", fmt.Sprintf(`#!/bin/sh
echo "$1 $(cat)" >> "$0.calls"
echo '{"Username": "ci", "Secret": %q}'
`, helped.password))
	l.Must(os.Chmod(l.Path("bin/docker-credential-test"), 0o755))

	l.With("PATH="+l.Path("bin")+":"+os.Getenv("PATH"), "TF_LOG_PROVIDER=debug", "TF_LOG_PATH="+l.Path("provider.log")).Config(config).Apply().OK()
	log := l.ReadFile("provider.log")
	for name, r := range registries {
		holds(t, l, l.ID("sandbox."+name), "/version", name)
		equal(t, "whether the pull is logged", strings.Contains(log, "pulling "+r.address), true)
		equal(t, "whether the log or the state has a password", strings.Contains(log+l.ReadFile("terraform.tfstate"), r.password), false)
	}
	equal(t, "what the helper was asked", l.ReadFile("bin/docker-credential-test.calls"), "get "+helped.address+"\n")
}

func TestFailedPullIsAnErrorAndLeavesNothing(t *testing.T) {
	l := newLab(t)
	r := startRegistry(t, l)
	layer := r.publish("latest", "1")
	l.Config(r.login("mistyped")+r.sandbox("lab", "latest", "missing")).Apply().
		Fails("Image pull failed", r.address+"/team/app:latest", "registry_auth").Lacks("mistyped")
	equal(t, "whether the registry was reached", r.wasAskedFor("/manifests/"), true)

	// The engine has answered 200 by the time that it finds a layer damaged.
	r.put(layer, []byte("not the layer"))
	l.Edit("mistyped", r.password).Apply().Fails("Image pull failed", "the engine said")
	equal(t, "whether the pull got as far as the layer", r.wasAskedFor(layer), true)
	equal(t, "resources in the state", len(l.State()), 0)
	removed(t, l)
}

func TestPullDecidesWhetherTheRegistryIsAsked(t *testing.T) {
	l := newLab(t)
	r := startRegistry(t, l)
	r.publish("latest", "1")
	r.publish("other", "other")
	config := r.login(r.password) + r.sandbox("first", "latest", "always")
	l.Config(config + r.sandbox("absent", "other", "never")).Apply().Fails("Image not found")
	equal(t, "whether the absent image was asked for", r.wasAskedFor("/manifests/other"), false)

	r.publish("latest", "2")
	config += r.sandbox("missing", "latest", "missing") + r.sandbox("never", "latest", "never") + r.sandbox("always", "latest", "always")
	l.Config(config).Edit(`"always" {`, `"always" {`+"\ndepends_on = [sandbox.missing, sandbox.never]").Apply().OK("3 added, 0 changed, 0 destroyed")
	for name, version := range map[string]string{"first": "1", "missing": "1", "never": "1", "always": "2"} {
		holds(t, l, l.ID("sandbox."+name), "/version", version)
	}
}

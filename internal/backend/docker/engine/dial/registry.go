package dial

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/credentials"
	"github.com/docker/docker/api/types/registry"
)

const (
	hubDomain = "docker.io"
	// hubServer is the key under which `docker login` files Docker Hub.
	hubServer = "https://index.docker.io/v1/"
)

// Credential logs in to one registry.
type Credential struct {
	Username string
	Password string
}

// RegistryAuth returns the X-Registry-Auth value for pulling image: from
// Config.RegistryAuth, else from Docker's config file and its credential
// helpers. It is empty when neither knows the image's registry.
func (c *Conn) RegistryAuth(image string) (string, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return "", fmt.Errorf("image %q is not a valid reference: %w", image, err)
	}
	domain := registryName(reference.Domain(named))
	server := domain
	if domain == hubDomain {
		server = hubServer
	}

	credential, configured := c.credentials[domain]
	auth := registry.AuthConfig{Username: credential.Username, Password: credential.Password}
	if !configured {
		if auth, err = storedAuth(server); err != nil {
			return "", fmt.Errorf("find credentials for %s: %w; correct Docker's configuration in %s, or set registry_auth", domain, err, configDir())
		}
	}
	if auth == (registry.AuthConfig{}) {
		return "", nil
	}
	auth.ServerAddress = server
	return registry.EncodeAuthConfig(auth)
}

// storedAuth asks about one registry only, so that no other registry's helper
// runs, prompts or fails.
func storedAuth(server string) (registry.AuthConfig, error) {
	file, err := config.Load(configDir())
	if err != nil {
		return registry.AuthConfig{}, err
	}
	if !file.ContainsAuth() {
		file.CredentialsStore = credentials.DetectDefaultStore(file.CredentialsStore)
	}
	stored, err := file.GetAuthConfig(server)
	if err != nil {
		return registry.AuthConfig{}, err
	}
	return registry.AuthConfig{
		Username:      stored.Username,
		Password:      stored.Password,
		IdentityToken: stored.IdentityToken,
		RegistryToken: stored.RegistryToken,
	}, nil
}

func byRegistry(configured map[string]Credential) (map[string]Credential, error) {
	byName := make(map[string]Credential, len(configured))
	for _, key := range slices.Sorted(maps.Keys(configured)) {
		name := registryName(key)
		if earlier, ok := byName[name]; ok && earlier != configured[key] {
			return nil, fmt.Errorf("registry_auth has two different entries for %s; keep one", name)
		}
		byName[name] = configured[key]
	}
	return byName, nil
}

// registryName reduces the spellings of a registry to its host and port.
func registryName(key string) string {
	switch host := strings.ToLower(credentials.ConvertToHostname(key)); host {
	case "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com":
		return hubDomain
	default:
		return host
	}
}

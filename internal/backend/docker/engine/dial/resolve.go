package dial

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/docker/client"
)

const (
	envContext = "DOCKER_CONTEXT"
	// The docker command reserves this name for DOCKER_HOST, else the default socket.
	defaultContext = "default"
)

// tlsSource is called only for TCP, so TLS settings left in the environment
// cannot break a connection that has no use for them.
type tlsSource func() (*tls.Config, error)

// resolve picks the first of: host, context, DOCKER_HOST, DOCKER_CONTEXT, the
// current context and the default socket.
func resolve(cfg Config) (endpoint, error) {
	if cfg.Host != "" {
		return fromHost(cfg, "host", cfg.Host, tlsFromEnv)
	}
	name, err := contextName(cfg)
	if err != nil {
		return endpoint{}, err
	}
	if name != defaultContext {
		return fromContext(cfg, name)
	}
	host := cmp.Or(os.Getenv(client.EnvOverrideHost), client.DefaultDockerHost)
	// The docker command reads a bare host:port as TCP.
	if !strings.Contains(host, "://") && !strings.HasPrefix(host, "/") {
		host = "tcp://" + host
	}
	return fromHost(cfg, client.EnvOverrideHost, host, tlsFromEnv)
}

func contextName(cfg Config) (string, error) {
	switch {
	case cfg.Context != "":
		return cfg.Context, nil
	case os.Getenv(client.EnvOverrideHost) != "":
		return defaultContext, nil
	case os.Getenv(envContext) != "":
		return os.Getenv(envContext), nil
	}
	// The docker command warns and carries on here. Guessing could put
	// sandboxes on the wrong engine.
	file, err := config.Load(configDir())
	if err != nil {
		return "", fmt.Errorf("find the current Docker context: %w; correct that file, or set host", err)
	}
	return cmp.Or(file.CurrentContext, defaultContext), nil
}

func fromHost(cfg Config, origin, host string, source tlsSource) (endpoint, error) {
	ep, err := parseHost(host)
	if err != nil {
		return endpoint{}, fmt.Errorf("%s: %w", origin, err)
	}
	if ep.scheme != schemeTCP {
		return ep, nil
	}
	if cfg.CertPath != "" {
		source = func() (*tls.Config, error) { return tlsFromDir(cfg.CertPath, true) }
	}
	tlsConfig, err := source()
	if err != nil {
		return endpoint{}, fmt.Errorf("set up TLS for %s: %w", ep, err)
	}
	return ep.withTLS(tlsConfig), nil
}

func fromContext(cfg Config, name string) (endpoint, error) {
	origin := fmt.Sprintf("Docker context %q", name)
	// With no types registered the store decodes to maps, which EndpointFromContext refuses.
	contexts := store.New(filepath.Join(configDir(), "contexts"), store.NewConfig(nil,
		store.EndpointTypeGetter(docker.DockerEndpoint, func() any { return &docker.EndpointMeta{} }),
	))
	metadata, err := contexts.GetMetadata(name)
	if cerrdefs.IsNotFound(err) {
		return endpoint{}, fmt.Errorf("%s does not exist in %s; pick one from `docker context ls`, or set host", origin, configDir())
	}
	if err != nil {
		return endpoint{}, fmt.Errorf("read %s: %w", origin, err)
	}
	meta, err := docker.EndpointFromContext(metadata)
	if err != nil {
		return endpoint{}, fmt.Errorf("read %s: %w", origin, err)
	}
	return fromHost(cfg, origin, cmp.Or(meta.Host, client.DefaultDockerHost), func() (*tls.Config, error) {
		ep, err := docker.WithTLSData(contexts, name, meta)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", origin, err)
		}
		return tlsFromContext(ep)
	})
}

// configDir reads the environment each time, where config.Dir keeps its first
// answer for the life of the process.
func configDir() string {
	if dir := os.Getenv(config.EnvOverrideConfigDir); dir != "" {
		return dir
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".docker")
	}
	return config.Dir()
}

// Package connect turns the settings of the provider or the command line into a manager on a back end.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/network"

	"terraform-provider-sandbox/internal/backend/docker"
	"terraform-provider-sandbox/internal/backend/kube"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/units"
)

// Settings that are left empty come from the environment.
type Settings struct {
	Connection    docker.Connection
	Owner         string
	JournalDir    string
	EngineTimeout spec.Duration
	S3            objectstore.Settings
	Gateway       network.Settings
	// These are for Kubernetes.
	HelperImage      string
	AllowOpenNetwork *bool
	Kubernetes       spec.Kubernetes
	// Terraform says that the manager serves a Terraform run.
	Terraform bool
}

// Open dials nothing yet.
func Open(s Settings) (*lifecycle.Manager, error) {
	s.Owner = cmp.Or(s.Owner, os.Getenv("SANDBOX_OWNER"))
	err := spec.ValidateOwner(s.Owner)
	if err != nil {
		return nil, fmt.Errorf("the owner is not valid: %w", err)
	}
	timeout := docker.DefaultTimeout
	if typed := cmp.Or(string(s.EngineTimeout), os.Getenv("SANDBOX_ENGINE_TIMEOUT")); typed != "" {
		if timeout, err = units.ParseDuration(typed); err != nil {
			return nil, fmt.Errorf("the engine timeout is not valid: %w", err)
		}
	}
	if dir := cmp.Or(s.JournalDir, os.Getenv("SANDBOX_JOURNAL_DIR")); dir != "" {
		if s.JournalDir, err = hoststate.Absolute(dir); err != nil {
			return nil, fmt.Errorf("the journal directory is not valid: %w", err)
		}
	}
	s.Gateway.Proxy = cmp.Or(s.Gateway.Proxy, os.Getenv("SANDBOX_EGRESS_PROXY"))
	s.Gateway.CAFile = cmp.Or(s.Gateway.CAFile, os.Getenv("SANDBOX_EGRESS_CA_FILE"))
	if s.Connection.Context == "" || strings.HasPrefix(os.Getenv("SANDBOX_HOST"), kube.Scheme) {
		s.Connection.Host = cmp.Or(s.Connection.Host, os.Getenv("SANDBOX_HOST"))
	}
	engine, err := s.backend(cmp.Or(timeout, docker.DefaultTimeout))
	if err != nil {
		return nil, err
	}
	return lifecycle.New(engine, lifecycle.Options{
		Owner: s.Owner, StateDir: hoststate.Dir(), JournalDir: s.JournalDir, Terraform: s.Terraform, CommandLine: s.commandLine(),
		Discarded: guard.ParseDiscarded(os.Getenv(guard.DiscardVariable)), S3: s.S3, Gateway: s.Gateway,
	}), nil
}

// ValidateHost checks the spelling of an engine's address, or of a namespace.
func ValidateHost(host string) error {
	if namespace, found := strings.CutPrefix(host, kube.Scheme); found {
		return kube.ValidateNamespace(namespace)
	}
	return docker.ValidateHost(host)
}

func (s Settings) backend(timeout time.Duration) (backend.Backend, error) {
	namespace, onCluster := strings.CutPrefix(s.Connection.Host, kube.Scheme)
	if !onCluster {
		return docker.New(docker.Options{
			Connection: s.Connection, Owner: s.Owner, Timeout: timeout, CacheDir: filepath.Join(hoststate.Dir(), "cache"), CommandLine: s.commandLine(),
		}), nil
	}
	open, err := strconv.ParseBool(cmp.Or(os.Getenv("SANDBOX_ALLOW_OPEN_NETWORK"), "false"))
	if s.AllowOpenNetwork != nil {
		open = *s.AllowOpenNetwork
	} else if err != nil {
		return nil, errors.New("SANDBOX_ALLOW_OPEN_NETWORK is neither true nor false. Set it to one of those")
	}
	return kube.New(kube.Options{
		Namespace: namespace, Context: s.Connection.Context, Owner: s.Owner, Timeout: timeout,
		HelperImage: cmp.Or(s.HelperImage, os.Getenv("SANDBOX_HELPER_IMAGE")), AllowOpenNetwork: open, Defaults: s.Kubernetes,
	}), kube.ValidateNamespace(namespace)
}

// commandLine has this binary's path, and the settings that a shell may lack.
func (s Settings) commandLine() problem.CommandLine {
	binary, _ := os.Executable()
	line := problem.CommandLine{Binary: cmp.Or(binary, "terraform-provider-sandbox")}
	certPath, _ := hoststate.Absolute(s.Connection.CertPath)
	for _, flag := range [][2]string{
		{"host", s.Connection.Host}, {"context", s.Connection.Context}, {"cert-path", cmp.Or(certPath, s.Connection.CertPath)},
		{"owner", s.Owner}, {"journal-dir", s.JournalDir}, {"s3-profile", s.S3.Profile},
	} {
		if flag[1] != "" {
			line.Flags = append(line.Flags, "--"+flag[0]+"="+flag[1])
		}
	}
	return line
}

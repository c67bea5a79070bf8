package record

import (
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Network is what is known of a sandbox's network and gateway, beyond its configuration.
type Network struct {
	// Private says that its network is a sandbox_network, and must never be another of that name.
	Private bool `json:"private,omitempty"`
	// Settings is a digest of the provider's settings that the gateway has, if it has any.
	Settings string `json:"settings,omitempty"`
	// Authority is the certificate, in PEM, with which the gateway opens TLS. The first secret brings it.
	Authority string   `json:"authority,omitempty"`
	Secrets   []Secret `json:"secrets,omitempty"`
}

// Secret is all of a secret but its value, which only the gateway has.
type Secret struct {
	ID          string   `json:"id"`
	Env         string   `json:"env"`
	Hosts       []string `json:"hosts"`
	Placeholder string   `json:"placeholder"`
	Version     int64    `json:"version,omitempty"`
}

func (s *Sandbox) egressPolicy() *wire.Egress {
	if s.Spec.Egress == nil {
		return nil
	}
	policy := s.Spec.Egress.Policy()
	policy.HasSettings, policy.Authority = s.Network.Settings != "", s.Network.Authority
	for _, secret := range s.Network.Secrets {
		policy.Secrets = append(policy.Secrets, wire.Secret{ID: secret.ID, Env: secret.Env, Placeholder: secret.Placeholder, Hosts: spec.NormalRules(secret.Hosts)})
	}
	if policy.Authority != "" {
		policy.Trust = slices.DeleteFunc(slices.Clone(wire.TrustVariables), s.configures)
	}
	return &policy
}

func (s *Sandbox) configures(variable string) bool {
	_, set := s.Env()[variable]
	return set
}

// ProxyEnv gives the variables that lead programs to the gateway, but for those that the configuration sets in either case.
// A private network gets none, since they would lead away from its other sandboxes too.
func (s *Sandbox) ProxyEnv() map[string]string {
	env := map[string]string{}
	if s.Spec.Egress == nil || s.Network.Private {
		return env
	}
	for name, value := range map[string]string{
		"HTTP_PROXY": "http://" + wire.Proxy, "HTTPS_PROXY": "http://" + wire.Proxy, "NO_PROXY": "localhost,127.0.0.1,::1,0.0.0.0",
	} {
		if lower := strings.ToLower(name); !s.configures(name) && !s.configures(lower) {
			env[name], env[lower] = value, value
		}
	}
	if !s.configures("NODE_USE_ENV_PROXY") {
		env["NODE_USE_ENV_PROXY"] = "1"
	}
	return env
}

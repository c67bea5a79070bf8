package wire

import (
	"io"
	"net"
)

// A sandbox and its gateway share GatewayDir, which the sandbox cannot write to. Only the gateway has VaultDir.
const (
	GatewayDir    = "/.sandbox-gateway"
	GatewaySocket = GatewayDir + "/socket"
	GatewayBinary = BinDir + "/gateway"
	VaultDir      = "/vault"
)

// In a sandbox with egress, the supervisor answers DNS at Resolver and is an HTTP proxy at Proxy.
const (
	Resolver = "127.0.0.53"
	Proxy    = Resolver + ":13128"
)

// The gateway is an HTTP proxy, which also takes these from the supervisor. It trusts none of them.
const (
	// LifelinePath is never answered. The gateway ends with the last such request.
	LifelinePath = "/lifeline"
	// PortsPath is followed by a name, and gives the ports on which that may be reached, with spaces between.
	PortsPath = "/ports/"
	// DirectHeader marks a CONNECT whose client knows of no proxy, and so must get no answer to it.
	DirectHeader = "Sandbox-Direct"
)

// The files in VaultDir. The gateway writes only TrafficFile, which has a list of egress.Tally.
const (
	SettingsFile  = "settings"
	AuthorityFile = "authority"
	TrafficFile   = "traffic"
)

// Egress is the part of the policy that the gateway goes by. The sandbox can read it, so it has no secret's value.
type Egress struct {
	Allow   []string `json:"allow,omitempty"`
	Deny    []string `json:"deny,omitempty"`
	Report  bool     `json:"report,omitempty"`
	Secrets []Secret `json:"secrets,omitempty"`
	// HasSettings says that nothing may leave until SettingsFile has been read.
	HasSettings bool `json:"has_settings,omitempty"`
	// Authority is the certificate of the sandbox's own, in PEM. Trust names the variables that are to lead to it.
	Authority string   `json:"authority,omitempty"`
	Trust     []string `json:"trust,omitempty"`
}

// TrustVariables name files of roots to programs. All but NodeExtraRoots take the place of the system's.
var TrustVariables = []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "AWS_CA_BUNDLE", NodeExtraRoots}

// AuthorityVariable names a file with the sandbox's authority alone, for programs that heed none of those.
const AuthorityVariable = "SANDBOX_CA_FILE"

// NodeExtraRoots adds to the roots that Node has built in.
const NodeExtraRoots = "NODE_EXTRA_CA_CERTS"

// Secret has its SecretFile under its ID.
type Secret struct {
	ID          string   `json:"id"`
	Env         string   `json:"env"`
	Placeholder string   `json:"placeholder"`
	Hosts       []string `json:"hosts"`
}

// SecretFile has no Value once the secret has been withdrawn.
type SecretFile struct {
	Value string `json:"value"`
}

// Settings is SettingsFile.
type Settings struct {
	// Proxy is the URL of an HTTP proxy to go through, if any.
	Proxy string `json:"proxy,omitempty"`
	// Roots are trusted beside Authority.PublicRoots, in PEM.
	Roots string `json:"roots,omitempty"`
}

// Authority is AuthorityFile. All of it is PEM.
type Authority struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
	// PublicRoots verify the hosts that get secrets, since a gateway has no image to bring any.
	PublicRoots string `json:"public_roots"`
}

// Carry copies one direction of a connection, and passes its end on. A failure ends both directions.
func Carry(to, from net.Conn) {
	// A splice holds a pipe, of which each user has few, so only a bulk transfer gets one.
	const bulk = 1 << 20
	n, err := io.Copy(struct{ io.Writer }{to}, io.LimitReader(from, bulk))
	if n == bulk && err == nil {
		_, err = io.Copy(to, from)
	}
	if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
		_, _ = to.Close(), from.Close()
	}
}

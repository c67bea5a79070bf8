package spec

import "terraform-provider-sandbox/internal/supervisor/wire"

// The defaults of a timebox.
const (
	DefaultGrace      Duration = "2s"
	DefaultWarnBefore Duration = "2m"
)

// Default is a sandbox of which nothing is configured. The resource and the command line both start from it.
func Default() Sandbox {
	return Sandbox{
		Pull: PullMissing, Mode: wire.ModeAuto, WarmWindow: "2m", PresenceAware: true, IdleTimeout: "30m", OnStop: OnStopKeep,
		Network: NoNetwork, PIDsLimit: 4096, NoNewPrivileges: true,
	}
}

// DefaultExport is an export of which nothing is configured.
func DefaultExport() Export {
	return Export{Format: FormatDirectory, When: WhenApply, Protect: true, MaxSize: DefaultMaxSize}
}

// DefaultPort is a published port of which nothing is configured.
func DefaultPort() Port { return Port{IP: "127.0.0.1", Protocol: "tcp"} }

// DefaultReadyTimeout limits a check that sets no limit of its own.
const DefaultReadyTimeout = "1m"

// Package spec is what a user asked for, and its validation. It does no I/O.
// Records hold these types, so their JSON names are fixed.
package spec

import (
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/units"
)

// Sandbox is a sandbox's configuration. It keeps the user's spelling, and nil apart
// from empty, so that an import gives an empty plan.
type Sandbox struct {
	Name            string            `json:"name"`
	Image           string            `json:"image"`
	TemplateID      string            `json:"template_id,omitempty"`
	Pull            Pull              `json:"pull"`
	Mode            wire.Mode         `json:"mode"`
	WarmWindow      Duration          `json:"warm_window"`
	PresenceAware   bool              `json:"presence_aware"`
	IdleTimeout     Duration          `json:"idle_timeout"`
	OnStop          OnStop            `json:"on_stop"`
	ExpiresAfter    Duration          `json:"expires_after,omitempty"`
	Disposable      bool              `json:"disposable"`
	RequiredExports []string          `json:"required_exports,omitzero"`
	Source          *Source           `json:"source,omitempty"`
	Triggers        map[string]string `json:"triggers,omitzero"`
	Setup           []string          `json:"setup,omitzero"`
	SetupUser       string            `json:"setup_user,omitempty"`
	Service         []string          `json:"service,omitzero"`
	RunEntrypoint   bool              `json:"run_entrypoint,omitempty"`
	ServiceRestart  wire.Restart      `json:"service_restart,omitempty"`
	Ready           *Ready            `json:"ready,omitempty"`
	Agent           []string          `json:"agent,omitzero"`
	Files           map[string]File   `json:"files,omitzero"`
	WorkspaceID     string            `json:"workspace_id,omitempty"`
	Env             map[string]string `json:"env,omitzero"`
	Labels          map[string]string `json:"labels,omitzero"`
	User            string            `json:"user,omitempty"`
	Workdir         string            `json:"workdir"`
	Mounts          []Mount           `json:"mounts,omitzero"`
	Network         string            `json:"network"`
	Aliases         []string          `json:"aliases,omitzero"`
	Egress          *Egress           `json:"egress,omitempty"`
	Ports           []Port            `json:"ports,omitzero"`
	CPUs            float64           `json:"cpus,omitempty"`
	Memory          Size              `json:"memory,omitempty"`
	PIDsLimit       int64             `json:"pids_limit"`
	NoNewPrivileges bool              `json:"no_new_privileges"`
	CapDrop         []string          `json:"cap_drop,omitzero"`
	Runtime         string            `json:"runtime,omitempty"`
	DiskSize        Size              `json:"disk_size,omitempty"`
	Kubernetes      *Kubernetes       `json:"kubernetes,omitempty"`
}

// Pull says when an image is fetched.
type Pull string

// The pull policies.
const (
	PullMissing Pull = "missing"
	PullAlways  Pull = "always"
	PullNever   Pull = "never"
)

// OnStop says what becomes of the disk after a stop.
type OnStop string

// The choices.
const (
	OnStopKeep    OnStop = "keep"
	OnStopReclaim OnStop = "reclaim"
)

// Source is what a fresh disk gets in its working directory.
type Source struct {
	Directory  string   `json:"directory,omitempty"`
	Exclude    []string `json:"exclude,omitzero"`
	Repository string   `json:"git_repository,omitempty"`
	Ref        string   `json:"git_ref,omitempty"`
	Submodules bool     `json:"git_submodules,omitempty"`
	// Archive is a path on the host, or a URL in Store.
	Archive string `json:"archive,omitempty"`
	Store   Store  `json:"store,omitzero"`
}

// File is a file written from the configuration. Mode is in octal.
type File struct {
	Content string `json:"content"`
	Mode    string `json:"mode"`
	// Once writes it on a fresh disk only.
	Once bool `json:"once,omitempty"`
}

// String gives what a write of the file puts on the disk.
func (f File) String() string { return f.Mode + " " + f.Content }

// Mount is a directory of the engine's host.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"read_only"`
}

// Port is a published port. An External of zero lets the engine choose.
type Port struct {
	Internal int    `json:"internal"`
	External int    `json:"external,omitempty"`
	IP       string `json:"ip"`
	Protocol string `json:"protocol"`
}

// Duration is a duration as it was typed. It is validated before it gets here.
type Duration string

// Value is zero for a duration that is unset.
func (d Duration) Value() time.Duration {
	value, _ := units.ParseDuration(string(d))
	return value
}

// Size is a size as it was typed. It is validated before it gets here.
type Size string

// Bytes is zero for a size that is unset.
func (s Size) Bytes() int64 {
	value, _ := units.ParseSize(string(s))
	return value
}

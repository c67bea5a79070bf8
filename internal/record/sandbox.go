// Package record keeps what is known of sandboxes and workspaces on the engine
// itself, so that any machine with the state can destroy safely.
//
// Everyone who can reach the engine can read a record, so it never holds a credential.
package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Sandbox is a sandbox's record.
type Sandbox struct {
	ID    string       `json:"id"`
	Owner string       `json:"owner,omitempty"`
	Spec  spec.Sandbox `json:"spec"`
	// Created is false until creation has finished. Before that the sandbox holds no work.
	Created bool `json:"created"`
	// Base is the image as it was at creation. A tag that moves later changes nothing.
	Base Base `json:"base"`
	Disk Disk `json:"disk"`
	// CopyOf is the sandbox whose disk Base is a copy of. That image is a part of this sandbox, and goes with it.
	CopyOf string `json:"copy_of,omitempty"`
	// Forked says that Base has the source, the files and the results of setup already.
	Forked bool `json:"forked,omitempty"`
	// KeptWorkdir is a copy of the disk before a reset, until the fresh disk has its working directory.
	KeptWorkdir string `json:"kept_workdir,omitempty"`
	// HasParts says that a reset may have left such a copy.
	HasParts bool `json:"has_parts,omitempty"`
	// Storage is the storage driver that the engine keeps the disk with. An old record may lack it.
	Storage string `json:"storage,omitempty"`
	// HostDirs gives the absolute form of each mount's source, as it was at creation.
	HostDirs map[string]string `json:"host_dirs,omitempty"`

	Network Network `json:"network,omitzero"`

	Timebox *Timebox   `json:"timebox,omitempty"`
	Lease   wire.Lease `json:"lease,omitzero"`
	VisitAt time.Time  `json:"visit_at,omitzero"`
	// Used is the billed time of the runs that began up to BookedThrough.
	Used          time.Duration   `json:"used,omitempty"`
	BookedThrough time.Time       `json:"booked_through,omitzero"`
	LastStop      wire.StopReason `json:"last_stop,omitempty"`

	Exports []Declaration `json:"exports,omitempty"`
	// Waived holds the paths given up by `forget`.
	Waived []string `json:"waived,omitempty"`
	// Finished holds the commands that Terraform dropped before a refused destroy.
	Finished []FinishedCommand `json:"finished,omitempty"`

	Journal Journal `json:"journal"`
}

// Base is the image that a sandbox was created from.
type Base struct {
	ID   string `json:"id"`
	User string `json:"user,omitempty"`
	// Env has a template's variables, which are not in its image.
	Env map[string]string `json:"env,omitempty"`
	// Start is what the image itself would run.
	Start Start `json:"start,omitzero"`
}

// Start is an image's entrypoint, command and working directory.
type Start struct {
	Entrypoint []string `json:"entrypoint,omitempty"`
	Command    []string `json:"command,omitempty"`
	Dir        string   `json:"dir,omitempty"`
}

// Timebox is a limit on a sandbox's compute, spelled as the user did.
type Timebox struct {
	ID       string        `json:"id"`
	Budget   spec.Duration `json:"budget,omitempty"`
	Deadline string        `json:"deadline,omitempty"`
	Grace    spec.Duration `json:"grace"`
	// Orphaned says that its resource is gone, so another may take its place.
	Orphaned bool `json:"orphaned,omitempty"`
	// WarnBefore is empty for spec.DefaultWarnBefore.
	WarnBefore spec.Duration `json:"warn_before,omitempty"`
	// Extended is what `extend` has added to both the budget and the deadline.
	Extended time.Duration `json:"extended,omitempty"`
}

// WholeBudget has the extensions too.
func (t Timebox) WholeBudget() time.Duration { return t.Budget.Value() + t.Extended }

// FinishedCommand is the result of a command that must not run again.
type FinishedCommand struct {
	// Key is a digest of what the command runs and its triggers.
	Key       string       `json:"key"`
	ID        string       `json:"id"`
	Outcome   wire.Outcome `json:"outcome"`
	ExitCode  int          `json:"exit_code"`
	Stdout    string       `json:"stdout,omitempty"`
	Stderr    string       `json:"stderr,omitempty"`
	Truncated bool         `json:"truncated,omitempty"`
	Seconds   float64      `json:"seconds"`
}

// Policy is the part of the record that the supervisor acts on.
func (s Sandbox) Policy() wire.Policy {
	if s.Disk.State != DiskReady {
		// Setup runs with no service and off the budget, and stops soon if its provider dies.
		return wire.Policy{Mode: wire.ModeAuto, PresenceAware: true, WarmWindow: time.Minute, Egress: s.egressPolicy()}
	}
	policy := wire.Policy{
		Mode: s.Spec.Mode, WarmWindow: s.Spec.WarmWindow.Value(), IdleTimeout: s.Spec.IdleTimeout.Value(),
		PresenceAware: s.Spec.PresenceAware, Service: s.Service(), VisitAt: s.VisitAt, Lease: s.Lease,
		Restart: s.Spec.ServiceRestart, Egress: s.egressPolicy(),
	}
	if s.Timebox != nil {
		policy.WarnBefore = cmp.Or(s.Timebox.WarnBefore, spec.DefaultWarnBefore).Value()
	}
	if s.Spec.RunEntrypoint {
		policy.ServiceDir = cmp.Or(s.Base.Start.Dir, "/")
	}
	if r := s.Spec.Ready; r != nil {
		policy.Ready = &wire.Probe{Port: r.Port, HTTPPath: r.HTTPPath, Command: r.Command, Timeout: r.Timeout.Value()}
	}
	for _, d := range s.Exports {
		if d.Receipt != nil && d.Receipt.Watch != "" && !slices.Contains(policy.Watch, d.Receipt.Watch) {
			policy.Watch = append(policy.Watch, d.Receipt.Watch)
		}
	}
	for _, port := range s.Spec.Ports {
		if port.Protocol == "udp" {
			policy.UDP = true
		} else {
			policy.TCPPorts = append(policy.TCPPorts, port.Internal)
		}
	}
	return policy
}

// Service gives the program that runs at every start, if any.
func (s *Sandbox) Service() []string {
	switch {
	case !s.Spec.RunEntrypoint:
		return s.Spec.Service
	case s.Spec.Service != nil:
		return slices.Concat(s.Base.Start.Entrypoint, s.Spec.Service)
	}
	return slices.Concat(s.Base.Start.Entrypoint, s.Base.Start.Command)
}

// Label names the sandbox in a message.
func (s *Sandbox) Label() string { return spec.Label(s.Spec.Name, s.ID) }

// User gives who the sandbox runs as: a name or a number, and perhaps a group.
func (s *Sandbox) User() string { return cmp.Or(s.Spec.User, s.Base.User) }

// RunsAsRoot reports whether that is known to be root.
func (s *Sandbox) RunsAsRoot() bool {
	return slices.Contains([]string{"", "0", "root", "0:0", "root:root"}, s.User())
}

// HandsOverWorkdir reports whether a fresh disk's working directory has to be given to the user, by root,
// because another user may have made files there: in setup, or in a template.
func (s *Sandbox) HandsOverWorkdir() bool {
	inherited := (s.Spec.TemplateID != "" || s.CopyOf != "") && s.User() != s.Base.User
	return !s.RunsAsRoot() && !s.Forked && (inherited || s.Spec.SetupUser != "" && len(s.Spec.Setup) > 0)
}

// WantsHome reports whether the provider sees to it that the user has a home.
func (s *Sandbox) WantsHome() bool {
	_, configured := s.Env()["HOME"]
	return !configured && !s.RunsAsRoot()
}

// Declaration finds a declaration by its ID.
func (s *Sandbox) Declaration(id string) (Declaration, bool) {
	i := slices.IndexFunc(s.Exports, func(d Declaration) bool { return d.ID == id })
	if i < 0 {
		return Declaration{}, false
	}
	return s.Exports[i], true
}

// Env gives the variables that the configuration and the template set.
func (s *Sandbox) Env() map[string]string {
	env := map[string]string{}
	maps.Copy(env, s.Base.Env)
	maps.Copy(env, s.Spec.Env)
	return env
}

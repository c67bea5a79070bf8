// Package lifecycle is the order of steps in each operation on a sandbox. The
// provider and the command line are both thin fronts on a Manager.
package lifecycle

import (
	"cmp"
	"context"
	"path/filepath"

	"terraform-provider-sandbox/internal/network"

	"golang.org/x/sync/semaphore"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/template"
	"terraform-provider-sandbox/internal/tfrun"
	"terraform-provider-sandbox/internal/workspace"
)

// Options are a manager's settings.
type Options struct {
	// Owner is the one that the back end stamps on what it makes.
	Owner string
	// StateDir is for what this host keeps. JournalDir defaults to a directory in it.
	StateDir, JournalDir string
	// Terraform says that the manager serves a Terraform run. Such a run is
	// presence, and relative paths mean its working directory.
	Terraform   bool
	CommandLine problem.CommandLine
	// Discarded has the sandboxes whose work the user has given up, as they were typed.
	Discarded []string
	S3        objectstore.Settings
	Gateway   network.Settings
}

// Manager is one run on one back end. It is safe for concurrent use.
type Manager struct {
	Workspaces workspace.Store
	Templates  template.Store
	Networks   network.Store

	options   Options
	backend   backend.Backend
	hostPaths *hoststate.Paths
	stores    *objectstore.Stores
	run       *tfrun.Run
	starts    *semaphore.Weighted
}

// New makes no call on the back end, which Close closes.
func New(b backend.Backend, options Options) *Manager {
	options.JournalDir = cmp.Or(options.JournalDir, filepath.Join(options.StateDir, "journal"))
	return &Manager{
		options: options, backend: b, hostPaths: hoststate.NewPaths(options.StateDir, options.Terraform), run: tfrun.New(),
		stores: objectstore.New(options.S3), starts: semaphore.NewWeighted(startsAtOnce),
		Workspaces: workspace.Store{Backend: b, Owner: options.Owner, CommandLine: options.CommandLine, Discarded: options.Discarded},
		Networks:   network.Store{Backend: b, Owner: options.Owner},
		Templates:  template.Store{Backend: b, Owner: options.Owner, CommandLine: options.CommandLine},
	}
}

// ReadOnly gives the same run, for looking at sandboxes that may belong to another working directory.
func (m *Manager) ReadOnly() *Manager {
	view := *m
	view.hostPaths = m.hostPaths.ReadOnly()
	return &view
}

// Close ends this run's presence and its connections.
func (m *Manager) Close() {
	m.run.Close()
	m.backend.Close()
}

// Owner is the owner that this manager acts as.
func (m *Manager) Owner() string { return m.options.Owner }

// CommandLine spells subcommands as this manager's remedies do.
func (m *Manager) CommandLine() problem.CommandLine { return m.options.CommandLine }

// BackendID names the back end, so that a sandbox is never taken for gone when the back end is merely another one.
func (m *Manager) BackendID(ctx context.Context) (string, error) {
	info, err := m.backend.Info(ctx)
	return info.ID, err
}

// ConfirmGone is for an object that the back end lacks. It is an error unless that
// is the back end with this ID, and otherwise drops what this host has kept of the object.
func (m *Manager) ConfirmGone(ctx context.Context, id, want string) error {
	have, err := m.BackendID(ctx)
	if err != nil || want == "" {
		return err
	}
	if have != want {
		return problem.New("Different engine",
			"%s was made on engine %s, and %s is engine %s, which does not have it. It may well still exist, so the state is left alone.\n\n"+
				"Point host, context or DOCKER_HOST at the first engine. If that engine is gone for good, use `terraform state rm`.",
			id, want, m.backend.Host(), have)
	}
	if err = m.backend.ConfirmGone(ctx, id); err == nil {
		m.hostPaths.Forget(id)
	}
	return err
}

func (m *Manager) host() destination.Host {
	return destination.Host{Paths: m.hostPaths, Stores: m.stores}
}

func (m *Manager) commandLine(args ...string) string { return m.options.CommandLine.Spell(args...) }

func (m *Manager) holdPresence(s *sandbox.Sandbox) {
	if m.options.Terraform && s.State.Running && s.Spec.Mode == wire.ModeAuto {
		m.run.HoldPresence(s.ID, s.Instance)
	}
}

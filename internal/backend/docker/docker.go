// Package docker is the back end for Docker and for Podman's Docker API. An instance is a container, a record is a
// volume, a lock is the name of a container that never starts, and a snapshot is an image.
package docker

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/backend/docker/engine/dial"
	"terraform-provider-sandbox/internal/problem"
)

// Connection says how to reach an engine and its registries.
type Connection = dial.Config

// Credential is a registry login.
type Credential = dial.Credential

// ValidateHost checks the spelling of an engine's address.
func ValidateHost(host string) error { return dial.ValidateHost(host) }

// DefaultTimeout is how long an engine may stay silent before it counts as down.
const DefaultTimeout = 2 * time.Minute

// Options are a Backend's settings. All may be left empty.
type Options struct {
	Connection Connection
	Owner      string
	Timeout    time.Duration
	// CacheDir keeps the last revision seen of each record. It may be lost or unwritable.
	CacheDir string
	// CommandLine spells the provider's own commands in remedies.
	CommandLine problem.CommandLine
}

// Backend is a backend.Backend on one engine.
type Backend struct {
	options Options
	engine  *engine.Engine
	// supervised has the IDs of the containers that are known to have their program.
	supervised sync.Map
}

var _ backend.Backend = (*Backend)(nil)

// New connects to nothing yet.
func New(options Options) *Backend {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.CommandLine.Binary = cmp.Or(options.CommandLine.Binary, "terraform-provider-sandbox")
	return &Backend{options: options, engine: engine.New(options.Connection, options.Owner, options.Timeout)}
}

// ServeHelper must be the first thing that main calls, with the arguments after the program's name.
// A Backend starts copies of the running binary, which act for it while it is suspended or dead.
func ServeHelper(args []string) (exitCode int, handled bool) {
	switch {
	case slices.Equal(args, []string{dial.RelayCommand}):
		return dial.ServeRelay(), true
	case len(args) == 2 && args[0] == rescueCommand:
		return serveRescuer(args[1]), true
	}
	return 0, false
}

// Info implements backend.Backend.
func (b *Backend) Info(ctx context.Context) (backend.Info, error) {
	info, err := b.engine.Info(ctx)
	return backend.Info{ID: info.ID, Storage: info.Storage, OneHost: true, Now: info.Now}, err
}

// Host implements backend.Backend.
func (b *Backend) Host() string { return b.engine.Host() }

// Close implements backend.Backend.
func (b *Backend) Close() { b.engine.Close() }

// unlessSlow is for a call on a sandbox's container, which Docker holds up for as long as anyone copies from it.
// The detour takes the engine longer than a call that is not held up, so it is tried only after a while.
func unlessSlow[T any](ctx context.Context, direct, detour func(context.Context) (T, error)) (T, error) {
	const patience = 700 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, 1)
	go func() { value, err := direct(ctx); answers <- answer{value, err} }()
	select {
	case a := <-answers:
		return a.value, a.err
	case <-time.After(patience):
	}
	if value, err := detour(ctx); err == nil && len(answers) == 0 {
		return value, nil
	}
	a := <-answers
	return a.value, a.err
}

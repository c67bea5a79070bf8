// Package network is the provider's side of private networks and gateways: their rules, settings, secrets and counts.
package network

import (
	"context"
	"errors"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// Store has one owner's private networks.
type Store struct {
	Backend backend.Backend
	Owner   string
}

// Create never adopts a network that has the name.
func (s Store) Create(ctx context.Context, name string) error {
	err := s.Backend.CreateNetwork(ctx, name)
	if errors.Is(err, backend.ErrInUse) {
		return problem.New("Name already taken", "A network is already named %q. Choose another name or, if it is a sandbox_network "+
			"that no state holds, import it:\n  terraform import sandbox_network.<name> %[1]s", name).At("name")
	}
	return err
}

// Find gives problem.ErrGone unless a private network has the name.
func (s Store) Find(ctx context.Context, name string) (owner string, err error) {
	if owner, err = s.Backend.FindNetwork(ctx, name); errors.Is(err, backend.ErrNotFound) {
		err = problem.New("Network not found", "%s has no sandbox_network named %q. Apply the configuration that makes it. "+
			"Another network of that name is not used, since it may have a way out.", s.Backend.Host(), name).At("network").Because(problem.ErrGone)
	}
	return owner, err
}

func (s Store) findOwn(ctx context.Context, name string) error {
	owner, err := s.Find(ctx, name)
	if err != nil {
		return err
	}
	return backend.Ref{ID: "a network", Name: name, Owner: owner}.CheckOwner(s.Owner)
}

// Destroy refuses a network that still has a sandbox.
func (s Store) Destroy(ctx context.Context, name string) error {
	err := s.findOwn(ctx, name)
	if err == nil {
		err = s.Backend.DeleteNetwork(ctx, name)
	}
	if errors.Is(err, backend.ErrInUse) {
		return problem.New("Network is in use", "The network %q stays, because %v. Destroy its sandboxes first.", name, err)
	}
	return err
}

// Join notes whether a new sandbox's network is a private one, and refuses the settings that do not go with its kind.
func (s Store) Join(ctx context.Context, doc *record.Sandbox) error {
	config := doc.Spec
	named := config.Network != spec.NoNetwork && config.Network != spec.Bridge
	if named {
		err := s.findOwn(ctx, config.Network)
		if doc.Network.Private = err == nil; err != nil && !errors.Is(err, problem.ErrGone) {
			return err
		}
	}
	switch {
	case config.Egress != nil && config.Network != spec.NoNetwork && !doc.Network.Private:
		return NotClosed(config.Network)
	case len(config.Aliases) > 0 && !named:
		return HasNoNames(config.Network)
	case len(config.Ports) > 0 && doc.Network.Private:
		return problem.New("Ports need a way out", "%q is a private network, so nothing on it can publish a port. "+
			"Remove ports, and reach the sandbox with the forward subcommand.", config.Network).At("ports")
	}
	return nil
}

// Confirm is for a start. It fails if a sandbox's private network is gone, or is now another.
func (s Store) Confirm(ctx context.Context, doc *record.Sandbox) error {
	if !doc.Network.Private {
		return nil
	}
	_, err := s.Find(ctx, doc.Spec.Network)
	if p, ok := errors.AsType[*problem.Problem](err); ok && errors.Is(err, problem.ErrGone) {
		return p.Because(nil) // The sandbox itself is not gone.
	}
	return err
}

// NotClosed is the error for egress on a network that is not known to be closed.
func NotClosed(name string) error {
	return problem.New("Egress needs a closed network",
		`egress cannot hold on the network %q, which may have a way out of its own. Leave network out, or name a sandbox_network.`, name).At("egress")
}

// HasNoNames is the error for aliases on a network that has no names.
func HasNoNames(name string) error {
	return problem.New("Aliases need a network", "On the network %q, sandboxes do not find each other by name. Name a sandbox_network, or remove aliases.", name).At("aliases")
}

// HasNoPorts is the error for ports with no network.
func HasNoPorts() error {
	return problem.New("Ports need a network", `The sandbox has no network, so it cannot publish ports. Set network = "bridge", or remove ports.`).At("ports")
}

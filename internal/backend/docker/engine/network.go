package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"

	"terraform-provider-sandbox/internal/backend"

	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/client"
)

var networkNotFound = regexp.MustCompile(`network \S+ not found`)

// MissingNetworkError says that a container's network has been deleted.
type MissingNetworkError struct{ Name string }

func (e MissingNetworkError) Error() string {
	return fmt.Sprintf("the engine has no network %q", e.Name)
}

func (e *Engine) network(ctx context.Context, ref string) (raw network.Inspect, err error) {
	err = e.call(ctx, func(ctx context.Context, c *client.Client) error {
		raw, err = c.NetworkInspect(ctx, ref, network.InspectOptions{})
		return err
	})
	return raw, err
}

// SharesHostNetwork reports whether a network, by any of its names, is the host's own.
func (e *Engine) SharesHostNetwork(ctx context.Context, name string) (bool, error) {
	raw, err := e.network(ctx, name)
	return raw.Driver == "host", err
}

// rejoinNetwork joins a stopped container to the network that now has its network's name.
// The engine remembers the ID, which a network loses when it is deleted and made again.
func (e *Engine) rejoinNetwork(ctx context.Context, id string, aliases []string) error {
	stopped, err := e.Container(ctx, id)
	if err != nil {
		return err
	}
	// The engine also answers with a network whose ID begins with the name.
	found, err := e.network(ctx, stopped.network)
	if errors.Is(err, backend.ErrNotFound) || err == nil && found.Name != stopped.network {
		return MissingNetworkError{stopped.network}
	} else if err != nil {
		return err
	}
	return e.call(ctx, func(ctx context.Context, c *client.Client) error {
		return c.NetworkConnect(ctx, found.ID, id, &network.EndpointSettings{NetworkID: found.ID, Aliases: aliases})
	})
}

// CreatePrivateNetwork makes a network with no way out. A taken name is ErrInUse.
func (e *Engine) CreatePrivateNetwork(ctx context.Context, name string) error {
	info, err := e.Info(ctx)
	if err != nil {
		return err
	}
	options := network.CreateOptions{Driver: "bridge", Internal: true, EnableIPv6: new(false), Labels: e.labels(Stamp{Role: RoleNetwork, Name: name}, nil)}
	if !info.podman {
		// An internal network still reaches the engine's host, unless that has no address on it.
		options.Options = map[string]string{"com.docker.network.bridge.inhibit_ipv4": "true"}
	}
	return e.call(ctx, func(ctx context.Context, c *client.Client) error {
		_, err := c.NetworkCreate(ctx, name, options)
		return err
	})
}

// PrivateNetwork gives the stamp of one that CreatePrivateNetwork made. Any other is not found.
func (e *Engine) PrivateNetwork(ctx context.Context, name string) (Stamp, error) {
	raw, err := e.network(ctx, name)
	if stamp := stampOf(raw.Labels); err != nil || raw.Name == name && raw.Internal && stamp.Role == RoleNetwork {
		return stamp, err
	}
	return Stamp{}, kindError{backend.ErrNotFound, "no such private network: " + name}
}

// RemoveNetwork gives ErrInUse for a stopped container on it too, which the engine would leave unable to start.
func (e *Engine) RemoveNetwork(ctx context.Context, name string) error {
	var members []container.Summary
	err := e.call(ctx, func(ctx context.Context, c *client.Client) (err error) {
		members, err = c.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("network", name))})
		if err == nil && len(members) == 0 {
			err = c.NetworkRemove(ctx, name)
		}
		return err
	})
	if len(members) > 0 {
		return kindError{backend.ErrInUse, fmt.Sprintf("%s is on it", strings.TrimPrefix(strings.Join(members[0].Names, ""), "/"))}
	}
	return absent(err)
}

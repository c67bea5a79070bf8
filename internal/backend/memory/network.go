package memory

import (
	"context"
	"slices"

	"terraform-provider-sandbox/internal/backend"
)

// CreateNetwork implements backend.Networks.
func (c *Client) CreateNetwork(ctx context.Context, name string) error {
	return c.call(ctx, "CreateNetwork", func() error {
		if _, taken := c.engine.networks[name]; taken {
			return backend.ErrInUse
		}
		c.engine.networks[name] = c.owner
		return nil
	})
}

// FindNetwork implements backend.Networks.
func (c *Client) FindNetwork(ctx context.Context, name string) (string, error) {
	return ask(ctx, c, "FindNetwork", func() (string, error) {
		if owner, found := c.engine.networks[name]; found {
			return owner, nil
		}
		return "", backend.ErrNotFound
	})
}

// DeleteNetwork implements backend.Networks.
func (c *Client) DeleteNetwork(ctx context.Context, name string) error {
	return c.call(ctx, "DeleteNetwork", func() error {
		if slices.ContainsFunc(c.engine.sortedMachines(), func(m *machine) bool { return m.network == name }) {
			return backend.ErrInUse
		}
		delete(c.engine.networks, name)
		return nil
	})
}

// gateway carries nothing.
type gateway struct {
	vault map[string][]byte
	up    bool
}

type gatewayView struct {
	client *Client
	id     string
}

// Gateway implements backend.Networks.
func (c *Client) Gateway(r backend.Record) backend.Gateway { return gatewayView{c, r.Ref().ID} }

func (v gatewayView) made() *gateway {
	gateways := v.client.engine.gateways
	if gateways[v.id] == nil {
		gateways[v.id] = &gateway{vault: map[string][]byte{}}
	}
	return gateways[v.id]
}

func (v gatewayView) Read(ctx context.Context, name string) ([]byte, error) {
	return ask(ctx, v.client, "Gateway.Read", func() ([]byte, error) {
		if g := v.client.engine.gateways[v.id]; g != nil {
			return slices.Clone(g.vault[name]), nil
		}
		return nil, nil
	})
}

func (v gatewayView) Write(ctx context.Context, name string, content []byte) error {
	return v.client.call(ctx, "Gateway.Write", func() error { v.made().vault[name] = slices.Clone(content); return nil })
}

func (v gatewayView) IsUp(ctx context.Context) (bool, error) {
	return ask(ctx, v.client, "Gateway.IsUp", func() (bool, error) {
		g := v.client.engine.gateways[v.id]
		return g != nil && g.up, nil
	})
}

func (v gatewayView) Start(ctx context.Context) error {
	return v.client.call(ctx, "Gateway.Start", func() error { v.made().up = true; return nil })
}

func (v gatewayView) Remove(ctx context.Context) error {
	return v.client.call(ctx, "Gateway.Remove", func() error { delete(v.client.engine.gateways, v.id); return nil })
}

func (e *Engine) endGateway(id string) {
	if g := e.gateways[id]; g != nil {
		g.up = false
	}
}

// KillGateway ends a sandbox's gateway.
func (e *Engine) KillGateway(id string) { e.update(func() { e.endGateway(id) }) }

// Gateways gives whether each gateway runs, by its sandbox's ID.
func (e *Engine) Gateways() map[string]bool {
	up := map[string]bool{}
	e.update(func() {
		for id, g := range e.gateways {
			up[id] = g.up
		}
	})
	return up
}

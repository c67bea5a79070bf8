//go:build linux

package main

import (
	"io"
	"net/netip"

	"terraform-provider-sandbox/internal/supervisor/egress"
)

// passage is an open connection, and what it was allowed as.
type passage struct {
	target egress.Target
	// addr is what was dialled, unless that was left to a proxy or nothing was.
	addr netip.Addr
	conn io.Closer
}

func (p *passage) judge(rules egress.Rules) error {
	_, err := rules.Judge(p.target)
	if p.addr.IsValid() {
		_, err = rules.JudgeAddress(p.target, p.addr)
	}
	return err
}

// currentRules looks for a new policy, and then first closes whatever that no longer allows.
func (g *gateway) currentRules() egress.Rules {
	g.mu.Lock()
	defer g.mu.Unlock()
	if policy := g.policy(); policy != g.judged {
		if g.judged, g.rules = policy, (egress.Rules{}); policy != nil {
			// Rules that cannot be read allow nothing.
			g.rules, _ = egress.ParseRules(policy.Allow, policy.Deny, policy.Report)
		}
		for p := range g.open {
			if p.judge(g.rules) != nil {
				delete(g.open, p)
				go p.conn.Close()
			}
		}
	}
	return g.rules
}

// admit keeps a connection under the rules until leave is called. They may have changed while it was being made.
func (g *gateway) admit(p *passage) (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := p.judge(g.rules); err != nil {
		return nil, err
	}
	g.open[p] = struct{}{}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.open, p)
	}, nil
}

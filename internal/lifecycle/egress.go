package lifecycle

import (
	"context"
	"slices"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/network"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/egress"
)

func (tx *txn) gateway() backend.Gateway { return tx.m.backend.Gateway(tx.record) }

func (m *Manager) gatewayOf(ctx context.Context, id string) (backend.Gateway, error) {
	r, err := m.findRecord(ctx, id)
	if err != nil {
		return nil, err
	}
	return m.backend.Gateway(r), nil
}

func (tx *txn) startGateway(ctx context.Context) error {
	if tx.Spec.Egress == nil {
		return nil
	}
	err := tx.gateway().Start(ctx)
	if err == nil || problem.Interrupted(ctx, err) {
		return err
	}
	return problem.New("Gateway did not start", "Nothing can leave sandbox %s, because starting its gateway failed: %v", tx.Label(), err).At("egress")
}

// giveGatewaySettings is for a new sandbox. A fork is made where the provider's settings are not known.
func (tx *txn) giveGatewaySettings(ctx context.Context) error {
	if !tx.Forked || tx.Spec.Egress == nil {
		return tx.m.options.Gateway.Give(ctx, tx.gateway(), tx.doc())
	}
	original, err := tx.m.gatewayOf(ctx, tx.CopyOf)
	if err != nil {
		return err
	}
	return network.CopySettings(ctx, original, tx.gateway(), tx.doc())
}

// lacksGateway is true when in doubt.
func (m *Manager) lacksGateway(ctx context.Context, s *sandbox.Sandbox) bool {
	if s.Spec.Egress == nil {
		return false
	}
	g, err := m.gatewayOf(ctx, s.ID)
	if err != nil {
		return true
	}
	up, _ := g.IsUp(ctx)
	return !up
}

// GatewayNeedsMending reports whether an apply would change a sandbox's gateway: it has other settings, or has died.
func (m *Manager) GatewayNeedsMending(ctx context.Context, s *sandbox.Sandbox) bool {
	return !m.options.Gateway.AreAt(s.Sandbox) || s.Status() == sandbox.KeepAlive && m.lacksGateway(ctx, s)
}

// SetSecret adds a secret whose ID is empty, or changes one.
func (m *Manager) SetSecret(ctx context.Context, id string, secret record.Secret, value string) (record.Secret, error) {
	s, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) (err error) {
		if err := network.CheckSecret(tx.doc(), secret); err != nil {
			return err
		}
		prior, _ := network.FindSecret(tx.doc(), secret.ID)
		if claim := spec.NewID("claim"); m.run.Claim("secret "+secret.Env+" of "+id, claim) != claim {
			return problem.New("Variable is taken", "Two secrets of sandbox %s have the env %s. Give each its own.", tx.Label(), secret.Env).At("env")
		}
		if secret, err = network.PutSecret(ctx, tx.gateway(), tx.doc(), secret, value); err != nil {
			return err
		}
		if prior.Env != secret.Env && tx.State.Running && tx.Service() != nil {
			problem.Warn(ctx, problem.New("Service lacks the secret", "The service of sandbox %s started before it had %s, and gets that at its next start:\n  %s\n  %s",
				tx.Label(), secret.Env, m.commandLine("stop", id), m.commandLine("start", id)))
		}
		return tx.save(ctx)
	})
	if err == nil {
		m.holdPresence(s)
	}
	return secret, err
}

// DeleteSecret takes a secret from its gateway at once.
func (m *Manager) DeleteSecret(ctx context.Context, id, secretID string) error {
	_, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		if _, found := network.FindSecret(tx.doc(), secretID); !found {
			return nil
		} else if err := network.DeleteSecret(ctx, tx.gateway(), tx.doc(), secretID); err != nil {
			return err
		}
		return tx.save(ctx)
	})
	return err
}

// Traffic gives what a sandbox's gateway has allowed and denied.
func (m *Manager) Traffic(ctx context.Context, s *sandbox.Sandbox) ([]egress.Tally, error) {
	if s.Spec.Egress == nil {
		return nil, problem.New("No egress", `Sandbox %s has no egress, so nothing records its connections. Give it egress = { mode = "report" }.`, s.Label())
	}
	g, err := m.gatewayOf(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	return network.Traffic(ctx, g)
}

// wholeJournal adds what the gateway has denied, which the record does not hold.
func (m *Manager) wholeJournal(ctx context.Context, s *sandbox.Sandbox) ([]record.Event, error) {
	if s.Spec.Egress == nil {
		return slices.Clone(s.Journal.Events), nil
	}
	tallies, err := m.Traffic(ctx, s)
	if problem.Interrupted(ctx, err) {
		return nil, err
	} else if err != nil {
		problem.Warn(ctx, problem.New("Journal lacks egress", "What the gateway of sandbox %s denied could not be read: %v", s.Label(), err))
	}
	return network.WithDenials(s.Journal.Events, tallies), nil
}

package lifecycle_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/network"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

func allowing(rules ...string) setting {
	return func(s *spec.Sandbox) { s.Egress = &spec.Egress{Allow: rules, Mode: spec.EgressEnforce} }
}

func onPrivateNetwork(s *spec.Sandbox) { s.Network = "private" }

func (l *lab) setSecret(secret *record.Secret, value string) answer {
	return l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error {
		set, err := m.SetSecret(ctx, l.id, *secret, value)
		if err == nil {
			*secret = set
		}
		return err
	})
}

// stored gives a file of a sandbox's vault or, with no name, its record.
func (l *lab) stored(id, name string) string {
	client := l.engine.Client(l.owner)
	defer client.Close()
	r, err := client.FindRecord(l.Context(), backend.KindSandbox, id)
	l.must(err)
	content, err := r.Get(l.Context())
	if name != "" {
		content, err = client.Gateway(r).Read(l.Context(), name)
	}
	l.must(err)
	return string(content)
}

func TestAGatewayIsUpWheneverACommandRuns(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(allowing("a.test"), keptAlive, disposable).ok()
		for _, bringBack := range []func() answer{func() answer { return l.exec("true") }, func() answer { return l.cli("start") }, func() answer { return l.update() }} {
			l.engine.KillGateway(l.id)
			bringBack().ok()
			expect(l, "the gateways", l.engine.Gateways(), map[string]bool{l.id: true})
		}
		l.destroy().ok()
		expect(l, "the gateways", len(l.engine.Gateways()), 0)
	})
}

func TestASecretsValueIsOnlyInTheVaultAndChangesWithItsVersion(t *testing.T) {
	inLab(t, func(l *lab) {
		secret := record.Secret{Env: "KEY", Hosts: []string{"API.a.test"}, Version: 1}
		l.create(disposable).ok()
		l.setSecret(&secret, "x").fails("has no egress")
		l.destroy().ok()
		l.create(allowing("*.a.test", "b.test"), disposable, ephemeral, func(s *spec.Sandbox) { s.Env = map[string]string{"OWN": "1"} }).ok()
		for _, host := range []string{"a.test", "b.test:8443", "*.b.test"} {
			l.setSecret(&record.Secret{Env: "KEY", Hosts: []string{host}}, "x").fails("does not allow")
		}
		l.setSecret(&record.Secret{Env: "OWN", Hosts: secret.Hosts}, "x").fails("sets OWN already")

		l.setSecret(&secret, "first-value\n").ok()
		placeholder := secret.Placeholder
		l.setSecret(&secret, "ignored").ok()
		l.exec("true").ok()
		l.cli("stop").ok()
		expect(l, "the vault after a reclaim", l.stored(l.id, secret.ID), `{"value":"first-value"}`)
		secret.Version++
		l.setSecret(&secret, "second-value").ok()
		expect(l, "the vault", l.stored(l.id, secret.ID), `{"value":"second-value"}`)

		renamed := record.Secret{Env: "KEY", Hosts: []string{"*.a.test"}}
		l.setSecret(&renamed, "third-value").ok("Secret replaced")
		expect(l, "the placeholder", renamed.Placeholder, placeholder)
		expect(l, "the old one's file", l.stored(l.id, secret.ID), `{"value":""}`)
		doc := l.stored(l.id, "")
		expect(l, "whether the record has a value or a key", strings.Contains(doc, "-value") || strings.Contains(doc, "PRIVATE"), false)
	})
}

func TestEgressAndAliasesNeedTheRightKindOfNetwork(t *testing.T) {
	inLab(t, func(l *lab) {
		networks := func(do func(context.Context, network.Store) error) answer {
			return l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error { return do(ctx, m.Networks) })
		}
		create := func(ctx context.Context, s network.Store) error { return s.Create(ctx, "private") }
		destroy := func(ctx context.Context, s network.Store) error { return s.Destroy(ctx, "private") }
		l.create(allowing(), onPrivateNetwork).fails("Egress needs a closed network")
		l.create(func(s *spec.Sandbox) { s.Aliases = []string{"db"} }).fails("Aliases need a network")
		networks(create).ok()
		networks(create).fails("terraform import")
		l.create(onPrivateNetwork, func(s *spec.Sandbox) { s.Ports = []spec.Port{{Internal: 80}} }).fails("nothing on it can publish")
		l.with(func(other *lab) { other.owner = "other" }).create(onPrivateNetwork).fails("Another owner")

		l.create(allowing(), onPrivateNetwork, disposable, ephemeral).ok()
		networks(destroy).fails("Network is in use")
		l.exec("true").ok()
		l.cli("stop").ok()
		networks(destroy).ok()
		l.exec("true").fails("has no sandbox_network")
		l.destroy().ok()
	})
}

func TestCreationAndEachWakeWaitUntilItIsReady(t *testing.T) {
	inLab(t, func(l *lab) {
		readyAfter := func(seconds string) setting {
			return func(s *spec.Sandbox) {
				s.Mode, s.Service, s.Ready = "auto", []string{"sh", "-c", "rm -rf /ready; sleep " + seconds + "; echo > /ready"}, &spec.Ready{Port: 1, Timeout: "1m"}
			}
		}
		l.create(readyAfter("90")).fails("Sandbox not ready", "raise ready.timeout")
		l.noRecords(backend.KindSandbox)

		began := time.Now()
		l.create(readyAfter("30")).ok()
		expect(l, "whether creation waited", time.Since(began) >= 30*time.Second, true)
		l.cli("stop").ok()
		l.must(l.engine.RemoveAll(l.id, "/ready"))
		l.exec("cat /ready").ok()
	})
}

package network

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const maxSecrets, maxValueBytes = 100, 16 << 10

// cleanValue drops what a file has around a value.
func cleanValue(typed string) string { return strings.TrimSpace(strings.TrimPrefix(typed, "\ufeff")) }

// ValidateValue checks a secret's value. It never quotes it.
func ValidateValue(typed string) error {
	switch value := cleanValue(typed); {
	case value == "":
		return errors.New("the value is empty. Check the variable or the file that it comes from")
	case len(value) > maxValueBytes || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return errors.New("the value has several lines, a control character or more than 16 KiB, so no HTTP header can hold it. " +
			"For a secret that the sandbox must read itself, use secret_env_wo")
	}
	return nil
}

// CheckSecret refuses a secret that a sandbox could not use.
func CheckSecret(doc *record.Sandbox, secret record.Secret) error {
	if doc.Spec.Egress == nil {
		return problem.New("Secret needs egress", "Sandbox %s has no egress, and so no gateway to hold a secret. Add egress = { allow = [%q] } to it.",
			doc.Label(), secret.Hosts[0]).At("sandbox_id")
	} else if _, taken := doc.Env()[secret.Env]; taken {
		return problem.New("Variable is taken", "The env of sandbox %s sets %s already. Remove it there, or choose another name.", doc.Label(), secret.Env).At("env")
	} else if len(doc.Network.Secrets) >= maxSecrets && secret.ID == "" {
		return problem.New("Too many secrets", "Sandbox %s has %d secrets, which is the limit.", doc.Label(), maxSecrets)
	}
	rules := doc.Spec.Egress.Rules()
	for _, typed := range secret.Hosts {
		if host, _ := spec.ParseRule(typed); !rules.AllowsSecretHost(host) {
			return problem.New("Host is not allowed", "The egress of sandbox %s does not allow %q, so the secret could never go there. Add it to egress.allow, and see that egress.deny does not match it.",
				doc.Label(), host).At("hosts")
		}
	}
	return nil
}

// PutSecret adds a secret whose ID is empty, or changes one. The value is stored only for a new secret or version. One that has
// the variable already gives way, and hands on its placeholder, which running programs have. The caller saves the record.
func PutSecret(ctx context.Context, g backend.Gateway, doc *record.Sandbox, secret record.Secret, value string) (record.Secret, error) {
	n := &doc.Network
	prior, known := FindSecret(doc, secret.ID)
	secret.ID, secret.Placeholder = cmp.Or(secret.ID, spec.NewID("sec")), cmp.Or(secret.Placeholder, prior.Placeholder)
	if i := slices.IndexFunc(n.Secrets, func(other record.Secret) bool { return other.Env == secret.Env && other.ID != secret.ID }); i >= 0 {
		problem.Warn(ctx, problem.New("Secret replaced", "Sandbox %s had another secret in %s, and this one takes its place. "+
			"That is right if it replaces the other. If both are in a configuration, remove one.", doc.Label(), secret.Env))
		secret.Placeholder = cmp.Or(secret.Placeholder, n.Secrets[i].Placeholder)
		if err := DeleteSecret(ctx, g, doc, n.Secrets[i].ID); err != nil {
			return secret, err
		}
	}
	secret.Placeholder = cmp.Or(secret.Placeholder, "sandbox-placeholder-"+strings.ToLower(rand.Text()))
	if !known || prior.Version != secret.Version {
		if err := ensureAuthority(ctx, g, doc); err != nil {
			return secret, err
		} else if err := writeJSON(ctx, g, secret.ID, wire.SecretFile{Value: cleanValue(value)}); err != nil {
			return secret, err
		}
	}
	n.Secrets = append(slices.DeleteFunc(n.Secrets, func(other record.Secret) bool { return other.ID == secret.ID }), secret)
	return secret, nil
}

// FindSecret finds a secret by its ID.
func FindSecret(doc *record.Sandbox, id string) (record.Secret, bool) {
	if i := slices.IndexFunc(doc.Network.Secrets, func(s record.Secret) bool { return s.ID == id }); i >= 0 {
		return doc.Network.Secrets[i], true
	}
	return record.Secret{}, false
}

// DeleteSecret erases the value first. The caller saves the record.
func DeleteSecret(ctx context.Context, g backend.Gateway, doc *record.Sandbox, id string) error {
	err := writeJSON(ctx, g, id, wire.SecretFile{})
	if err == nil {
		doc.Network.Secrets = slices.DeleteFunc(doc.Network.Secrets, func(s record.Secret) bool { return s.ID == id })
	}
	return err
}

func writeJSON[T wire.SecretFile | wire.Authority](ctx context.Context, g backend.Gateway, name string, file T) error {
	content, err := json.Marshal(file)
	if err != nil {
		return err
	}
	return g.Write(ctx, name, content)
}

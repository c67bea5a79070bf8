package spec

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"terraform-provider-sandbox/internal/supervisor/egress"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// The networks that every back end has.
const (
	NoNetwork = "none"
	Bridge    = "bridge"
)

// Egress says what may leave a sandbox that has no other way out.
type Egress struct {
	Allow []string   `json:"allow,omitzero"`
	Deny  []string   `json:"deny,omitzero"`
	Mode  EgressMode `json:"mode"`
}

// EgressMode says what becomes of a connection that no rule matches.
type EgressMode string

// The modes.
const (
	EgressEnforce EgressMode = "enforce"
	EgressReport  EgressMode = "report"
)

// MaxRules bounds each list of rules.
const MaxRules = 1000

// Policy gives the rules as the gateway reads them.
func (e Egress) Policy() wire.Egress {
	return wire.Egress{Allow: NormalRules(e.Allow), Deny: NormalRules(e.Deny), Report: e.Mode == EgressReport}
}

// Rules gives them as the gateway goes by them.
func (e Egress) Rules() egress.Rules {
	p := e.Policy()
	rules, _ := egress.ParseRules(p.Allow, p.Deny, p.Report)
	return rules
}

// NormalRules gives one spelling of each rule. One that is not valid stays as it is, and then the gateway allows nothing.
func NormalRules(typed []string) (normal []string) {
	for _, s := range typed {
		if rule, err := ParseRule(s); err == nil {
			s = rule.String()
		}
		normal = append(normal, s)
	}
	return normal
}

var (
	toASCII = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.Transitional(false))
	// scpLike is git's user@host:path.
	scpLike     = regexp.MustCompile(`^[^@/]+@([^@:/]+):\D`)
	schemePorts = map[string]string{"ssh": "22", "git": "9418", "postgres": "5432", "postgresql": "5432", "mysql": "3306", "redis": "6379"}
)

// ParseRule reads a rule as a person types it, or as a line of a file has it.
func ParseRule(typed string) (egress.Rule, error) {
	s := strings.TrimSpace(strings.TrimPrefix(typed, "\ufeff"))
	rule, err := parseInternational(s)
	if err == nil {
		return rule, nil
	}
	// A URL is not quoted, since it may have a password.
	if meant, isURL := ruleInURL(s); isURL {
		return rule, fmt.Errorf("a rule names a host, and this is a URL. Write %q, which covers every path there", meant)
	} else if s == "*" {
		return rule, errors.New(`no rule allows everything. To let all public hosts through and list them, set mode = "report"`)
	} else if strings.Contains(s, "@") {
		err = errors.New("it has a login")
	}
	return rule, fmt.Errorf(`%w. Write one rule, such as "example.com", "*.example.com", "db.example.com:5432" or "10.0.0.0/8"`, err)
}

func parseInternational(s string) (egress.Rule, error) {
	if strings.ContainsFunc(s, func(r rune) bool { return r > '~' }) {
		host, port, hasPort := strings.Cut(s, ":")
		if ascii, err := toASCII.ToASCII(host); err == nil && hasPort {
			s = ascii + ":" + port
		} else if err == nil {
			s = ascii
		}
	}
	return egress.ParseRule(s)
}

func ruleInURL(s string) (string, bool) {
	if match := scpLike.FindStringSubmatch(s); match != nil {
		s = "ssh://" + match[1]
	} else if !strings.Contains(s, "://") && strings.Contains(s, "/") {
		s = "https://" + s
	}
	u, err := url.Parse(s)
	if err != nil || u.Host == "" {
		return "", false
	}
	host := u.Host
	if u.Port() == "" && schemePorts[u.Scheme] != "" {
		host += ":" + schemePorts[u.Scheme]
	}
	rule, err := parseInternational(host)
	// What is left of a mistyped range is no advice.
	mistypedRange := rule.Name == "" && regexp.MustCompile(`^/\d+(:.*)?$`).MatchString(u.Path)
	return rule.String(), err == nil && !mistypedRange
}

// ValidateRule checks a rule of egress.
func ValidateRule(s string) error {
	_, err := ParseRule(s)
	return err
}

// ValidateSecretHost checks a rule that says where a secret may go.
func ValidateSecretHost(s string) error {
	switch rule, err := ParseRule(s); {
	case err != nil:
		return err
	case rule.Name == "":
		return fmt.Errorf("%q is an address, and a secret goes only to a server with a certificate for its name. Write that name", s)
	case rule.Port == 80:
		return errors.New("a secret never goes over plain HTTP. Leave the port out")
	}
	return nil
}

// ValidateProxy checks the URL of an HTTP proxy. It never quotes it.
func ValidateProxy(s string) error {
	if u, err := url.Parse(s); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New(`the proxy must be an http:// or https:// URL, such as "http://proxy.example.com:3128"`)
	}
	return nil
}

// ValidateAlias checks one more name for a sandbox on its network.
func ValidateAlias(s string) error {
	if t, err := egress.ParseHost(s); err != nil || t.Name == "" || strings.HasSuffix(s, ".") {
		return fmt.Errorf(`%q is not a host's name. Use ASCII letters, digits, "-" and ".", such as "db"`, s)
	}
	return nil
}

// ValidateNetworkName checks the name of a private network.
func ValidateNetworkName(s string) error {
	if slices.Contains([]string{NoNetwork, Bridge, "host", "default"}, s) {
		return fmt.Errorf("%q is one of the engine's own networks. Choose another name", s)
	}
	return ValidateName(s)
}

// Ready says when a sandbox's service is up.
type Ready struct {
	Port     int      `json:"port,omitempty"`
	HTTPPath string   `json:"http_path,omitempty"`
	Command  []string `json:"command,omitzero"`
	Timeout  Duration `json:"timeout"`
}

// ValidateHTTPPath checks what goes in a request's first line.
func ValidateHTTPPath(s string) error {
	if !strings.HasPrefix(s, "/") || len(s) > maxPath || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf(`%q is not a URL's path. Write one such as "/health", with no spaces`, s)
	}
	return nil
}

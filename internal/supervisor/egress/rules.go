package egress

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// Rules are a sandbox's. Their zero value lets nothing out.
type Rules struct {
	Allow, Deny []Rule
	// Report lets through whatever is public and not denied.
	Report bool
}

// ParseRules gives the zero value with any error.
func ParseRules(allow, deny []string, report bool) (Rules, error) {
	allowed, err := ParseList(allow)
	if err != nil {
		return Rules{}, err
	}
	denied, err := ParseList(deny)
	if err != nil {
		return Rules{}, err
	}
	return Rules{allowed, denied, report}, nil
}

// ParseList reads several rules.
func ParseList(list []string) (rules []Rule, err error) {
	for _, s := range list {
		rule, err := ParseRule(s)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// Verdict is what became of a connection.
type Verdict string

// The verdicts.
const (
	Allowed Verdict = "allowed"
	Denied  Verdict = "denied"
	// Reported was let through, and would be denied if the rules were enforced.
	Reported Verdict = "reported"
)

// Refusal says why a connection is denied, in one line of ASCII.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) (Verdict, error) {
	return Denied, Refusal(fmt.Sprintf(format, args...))
}

func find(rules []Rule, holds func(Rule) bool) (Rule, bool) {
	if i := slices.IndexFunc(rules, holds); i >= 0 {
		return rules[i], true
	}
	return Rule{}, false
}

func (r Rules) denial(t Target) error {
	leadsTo := t
	if t.Name == "" {
		leadsTo.Addr = reached(t.Addr)
	}
	if rule, found := find(r.Deny, func(rule Rule) bool { return rule.denies(t) || rule.denies(leadsTo) }); found {
		return Refusal(fmt.Sprintf("%s is denied by %q in the sandbox's egress.deny", t, rule))
	}
	return nil
}

// Denies reports whether a denying rule matches, so that no allowing one could help.
func (r Rules) Denies(t Target) bool { return r.denial(t) != nil }

// Judge is all that can be said before a name is resolved. A name that it denies must not be resolved.
func (r Rules) Judge(t Target) (Verdict, error) {
	if t.Name == "" {
		return r.JudgeAddress(t, t.Addr)
	} else if err := r.denial(t); err != nil {
		return Denied, err
	} else if slices.ContainsFunc(r.Allow, func(rule Rule) bool { return rule.allows(t) }) {
		return Allowed, nil
	} else if r.Report {
		return Reported, nil
	}
	return refuse("%s is not allowed: add %q to the sandbox's egress.allow", t, RuleFor(t))
}

// NamesInFull reports whether a rule allows this very name, which may then have a private address.
func (r Rules) NamesInFull(t Target) bool {
	return t.Name != "" && slices.ContainsFunc(r.Allow, func(rule Rule) bool { return !rule.Wildcard && rule.allows(t) })
}

// JudgeAddress is the last word on dialling addr for a target, which is that address or a name that has it.
func (r Rules) JudgeAddress(t Target, addr netip.Addr) (Verdict, error) {
	at, verdict := Target{Addr: addr.Unmap().WithZone(""), Port: t.Port}, Reported
	if t.Name != "" {
		var err error
		if verdict, err = r.Judge(t); err != nil {
			return Denied, err
		}
	}
	if err := r.denial(at); err != nil {
		return Denied, err
	}
	inRange := slices.ContainsFunc(r.Allow, func(rule Rule) bool { return rule.allows(at) })
	spelled := slices.ContainsFunc(r.Allow, func(rule Rule) bool { return rule.allows(at) && rule.Prefix.IsSingleIP() })
	if t.Name == "" && inRange {
		verdict = Allowed
	}
	switch scope := ScopeOf(at.Addr); {
	case scope == Nowhere:
		return refuse("%s has the address %s, which no rule can allow", t, at.Addr)
	case scope == Local && !spelled:
		return refuse("%s is a loopback, link-local or metadata address: only %q in the sandbox's egress.allow reaches it", at.Addr, RuleFor(at))
	case scope == Private && !inRange && !r.NamesInFull(t):
		return refuse("%s has a private address: add %q itself to the sandbox's egress.allow", t, RuleFor(t))
	case verdict == Reported && !r.Report:
		return refuse("%s is not allowed: add %q to the sandbox's egress.allow", t, RuleFor(t))
	}
	return verdict, nil
}

// reportedPorts are those that a program which knows nothing of proxies may use for any name under Report.
var reportedPorts = []int{22, 80, 443}

// Ports gives, in order, those on which a name may be reached.
func (r Rules) Ports(name string) (ports []int) {
	if r.Report {
		ports = slices.Clone(reportedPorts)
	}
	for _, rule := range r.Allow {
		if rule.MatchesHost(Target{Name: name}) {
			ports = append(ports, rule.Ports()...)
		}
	}
	slices.Sort(ports)
	return slices.DeleteFunc(slices.Compact(ports), func(port int) bool { return r.Denies(Target{Name: name, Port: port}) })
}

// SecretPort is that of a secret's host which has none.
const SecretPort = 443

// GetsSecret reports whether a target is one of a secret's hosts.
func GetsSecret(hosts []Rule, t Target) bool {
	return slices.ContainsFunc(hosts, func(host Rule) bool { return host.MatchesHost(t) && cmp.Or(host.Port, SecretPort) == t.Port })
}

// AllowsSecretHost reports whether all that one of a secret's hosts stands for is allowed, but for what is denied below a wildcard.
func (r Rules) AllowsSecretHost(host Rule) bool {
	t := Target{Name: host.Name, Port: cmp.Or(host.Port, SecretPort)}
	if host.Wildcard {
		// No rule has this name in full.
		t.Name = "*." + t.Name
	}
	verdict, _ := r.Judge(t)
	return verdict == Allowed
}

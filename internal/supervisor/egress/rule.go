// Package egress decides what may leave a sandbox. It does no I/O.
package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Target is where a connection is to go: a name in lower case with no final dot, or else an address.
type Target struct {
	Name string
	Addr netip.Addr
	Port int
}

// Host gives the name or the address.
func (t Target) Host() string {
	if t.Name != "" {
		return t.Name
	}
	return t.Addr.String()
}

func (t Target) String() string { return net.JoinHostPort(t.Host(), strconv.Itoa(t.Port)) }

// The last label begins with a letter, since some resolvers take "2130706433" or "0x7f.1" for an address.
var validName = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z_][a-z0-9_-]{0,62}$`)

const maxNameBytes = 253

// ParseHost reads an address, or a name in ASCII. The port is left zero.
func ParseHost(host string) (Target, error) {
	if addr, err := netip.ParseAddr(unbracket(host)); err == nil && addr.Zone() == "" {
		return Target{Addr: addr.Unmap()}, nil
	}
	// Not strings.ToLower, which makes ASCII of the Kelvin sign.
	name := strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, strings.TrimSuffix(host, "."))
	if len(name) > maxNameBytes || !validName.MatchString(name) {
		return Target{}, fmt.Errorf("%.80q is neither a host's name nor an address", host)
	}
	return Target{Name: name}, nil
}

func unbracket(s string) string {
	if len(s) > 2 && s[0] == '[' && s[len(s)-1] == ']' {
		return s[1 : len(s)-1]
	}
	return s
}

// cutPort gives zero if there is none.
func cutPort(s string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(s)
	if err != nil {
		return s, 0, nil
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return "", 0, fmt.Errorf("%.20q is not a port from 1 to 65535", digits)
	}
	return host, int(number), nil
}

// ParseTarget reads a host and a port, which defaults to the one given.
func ParseTarget(s string, defaultPort int) (Target, error) {
	host, port, err := cutPort(s)
	if err != nil {
		return Target{}, err
	}
	t, err := ParseHost(host)
	t.Port = cmp.Or(port, defaultPort)
	return t, err
}

// Rule has a Name or a Prefix. A Wildcard matches the names below its own, at any depth. Port is zero if none was given.
type Rule struct {
	Name     string
	Wildcard bool
	Prefix   netip.Prefix
	Port     int
}

// WebPorts are those of an allowing rule with no port.
var WebPorts = []int{80, 443}

// ParseRule reads a name, *.name, an address or a CIDR, with an optional :port.
func ParseRule(s string) (Rule, error) {
	host, port, err := cutPort(s)
	if err != nil {
		return Rule{}, err
	}
	if prefix, err := netip.ParsePrefix(unbracket(host)); err == nil {
		if prefix.Addr().Is4In6() {
			return Rule{}, errors.New("an IPv4 range must be written as one, such as 10.0.0.0/8")
		}
		return Rule{Prefix: prefix.Masked(), Port: port}, nil
	}
	host, wildcard := strings.CutPrefix(host, "*.")
	t, err := ParseHost(host)
	switch {
	case err != nil:
		return Rule{}, err
	case t.Name != "":
		return Rule{Name: t.Name, Wildcard: wildcard, Port: port}, nil
	case wildcard:
		return Rule{}, errors.New("a range of addresses is written as a CIDR, such as 10.0.0.0/8")
	}
	return Rule{Prefix: netip.PrefixFrom(t.Addr, t.Addr.BitLen()), Port: port}, nil
}

// RuleFor gives the narrowest rule that users would write for a target, whose port may be zero.
func RuleFor(t Target) Rule {
	r := Rule{Name: t.Name, Port: t.Port}
	if t.Name == "" {
		r.Prefix = netip.PrefixFrom(t.Addr, t.Addr.BitLen())
	}
	if slices.Contains(WebPorts, t.Port) {
		r.Port = 0
	}
	return r
}

// String gives one spelling for all those of a rule.
func (r Rule) String() string {
	host := r.Name
	switch {
	case r.Wildcard:
		host = "*." + host
	case r.Prefix.IsSingleIP():
		host = r.Prefix.Addr().String()
	case host == "":
		host = r.Prefix.String()
	}
	if r.Port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(r.Port))
}

// MatchesHost pays no heed to ports. A name matches no address, and an address no name.
func (r Rule) MatchesHost(t Target) bool {
	switch {
	case t.Name == "":
		return r.Prefix.Contains(t.Addr)
	case r.Wildcard:
		return strings.HasSuffix(t.Name, "."+r.Name)
	}
	return t.Name == r.Name
}

// Ports gives those that the rule allows.
func (r Rule) Ports() []int {
	if r.Port == 0 {
		return WebPorts
	}
	return []int{r.Port}
}

func (r Rule) allows(t Target) bool { return r.MatchesHost(t) && slices.Contains(r.Ports(), t.Port) }

// denies takes a rule with no port for every port, since nobody who denies a host means to leave it one.
func (r Rule) denies(t Target) bool { return r.MatchesHost(t) && (r.Port == 0 || r.Port == t.Port) }

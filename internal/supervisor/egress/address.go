package egress

import (
	"net/netip"
	"slices"
)

// Scope says how far away an address is.
type Scope int

// The scopes.
const (
	Public Scope = iota
	Private
	// Local is loopback and link-local, where a cloud keeps its machines' credentials.
	Local
	// Nowhere is what no TCP connection should go to, such as 0.0.0.0, which Linux takes for loopback.
	Nowhere
)

func prefixes(list ...string) (parsed []netip.Prefix) {
	for _, s := range list {
		parsed = append(parsed, netip.MustParsePrefix(s))
	}
	return parsed
}

var (
	nowhere = prefixes("0.0.0.0/8", "::/96")
	// These are the metadata services that are not link-local.
	metadata = prefixes("fd00:ec2::/32", "fd20:ce::254/128", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32")
	// These are private beyond RFC 1918 and 4193: carriers' NAT, protocols' own, benchmarks, reserved, site-local, local NAT64 and Teredo.
	alsoPrivate = prefixes("100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", "fec0::/10", "64:ff9b:1::/48", "2001::/32")

	nat64, sixToFour = netip.MustParsePrefix("64:ff9b::/96"), netip.MustParsePrefix("2002::/16")
)

// reached gives the IPv4 address that an IPv6 one stands for, or else the address itself.
func reached(addr netip.Addr) netip.Addr {
	switch b := addr.As16(); {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr.Unmap()
}

// ScopeOf goes by where an address leads.
func ScopeOf(addr netip.Addr) Scope {
	addr = reached(addr.WithZone(""))
	in := func(list []netip.Prefix) bool {
		return slices.ContainsFunc(list, func(p netip.Prefix) bool { return p.Contains(addr) })
	}
	switch {
	case addr.IsLoopback() || addr.IsLinkLocalUnicast() || in(metadata):
		return Local
	case !addr.IsGlobalUnicast() || in(nowhere):
		return Nowhere
	case addr.IsPrivate() || in(alsoPrivate):
		return Private
	}
	return Public
}

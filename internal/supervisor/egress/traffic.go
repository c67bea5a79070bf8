package egress

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Tally counts the connections to one target that had one verdict. Port is zero for a name that was only looked up.
type Tally struct {
	Host    string    `json:"host"`
	Port    int       `json:"port,omitempty"`
	Verdict Verdict   `json:"verdict"`
	Count   int       `json:"count"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
	// Reason says why the last one was denied.
	Reason string `json:"reason,omitempty"`
}

// MaxTallies bounds the targets that are told apart for each verdict. The rest are counted under OtherHosts.
const MaxTallies = 500

// OtherHosts also stands for what is not a host's name.
const OtherHosts = "*"

type tallyKey struct {
	host    string
	port    int
	verdict Verdict
}

// Traffic is a bounded set of tallies. Its zero value is empty.
type Traffic struct {
	tallies map[tallyKey]Tally
	sizes   map[Verdict]int
}

// Add merges a tally in.
func (t *Traffic) Add(more Tally) {
	if t.tallies == nil {
		t.tallies, t.sizes = map[tallyKey]Tally{}, map[Verdict]int{}
	}
	key := tallyKey{more.Host, more.Port, more.Verdict}
	if _, known := t.tallies[key]; !known && key.host != OtherHosts {
		if t.sizes[key.verdict]++; t.sizes[key.verdict] > MaxTallies {
			key.host, key.port, more.Reason = OtherHosts, 0, ""
		}
	}
	if old, known := t.tallies[key]; known {
		more.First, more.Count = old.First, old.Count+more.Count
	}
	more.Host, more.Port = key.host, key.port
	t.tallies[key] = more
}

// List gives the tallies in the order in which they began.
func (t *Traffic) List() []Tally {
	return slices.SortedFunc(maps.Values(t.tallies), func(a, b Tally) int {
		return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port))
	})
}

// Suggest gives the rules that allow all that was tried, after those that there are. It leaves
// out what a rule denies, and loopback and link-local addresses, which only a person should allow.
func (r Rules) Suggest(tallies []Tally) (allow []string) {
	for _, rule := range r.Allow {
		allow = append(allow, rule.String())
	}
	var more []string
	for _, tally := range tallies {
		t, err := ParseHost(tally.Host)
		t.Port = cmp.Or(tally.Port, SecretPort)
		covered := slices.ContainsFunc(r.Allow, func(rule Rule) bool { return rule.allows(t) || tally.Port == 0 && rule.MatchesHost(t) })
		if err == nil && !covered && !r.Denies(t) && (t.Name != "" || ScopeOf(t.Addr) < Local) {
			more = append(more, RuleFor(t).String())
		}
	}
	slices.Sort(more)
	return append(allow, slices.Compact(more)...)
}

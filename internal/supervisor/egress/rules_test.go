package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

func rulesOf(t *testing.T, allow, deny string, report bool) Rules {
	t.Helper()
	rules, err := ParseRules(strings.Fields(allow), strings.Fields(deny), report)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestVerdicts(t *testing.T) {
	const public, private = "203.0.113.1", "10.1.2.3"
	for _, c := range []struct {
		allow, deny    string
		report         bool
		target, leadTo string
		want           Verdict
	}{
		{"", "", false, "a.test:443", public, Denied},
		{"a.test", "", false, "A.Test.:443", public, Allowed},
		{"a.test", "", false, "a.test:80", public, Allowed},
		{"a.test", "", false, "a.test:22", public, Denied},
		{"a.test:22", "", false, "a.test:443", public, Denied},
		{"a.test", "", false, "b.a.test:443", public, Denied},
		{"a.test", "", false, "xa.test:443", public, Denied},
		{"*.a.test", "", false, "c.b.a.test:443", public, Allowed},
		{"*.a.test", "", false, "a.test:443", public, Denied},
		{"*.a.test", "", false, "xa.test:443", public, Denied},
		{"*.a.test", "b.a.test", false, "b.a.test:443", public, Denied},
		{"a.test:22", "a.test", false, "a.test:22", public, Denied},
		{"a.test", "a.test:80", false, "a.test:443", public, Allowed},
		{"a.test", "203.0.113.0/24", false, "a.test:443", public, Denied},
		{"a.test", "203.0.113.0/24", false, "a.test:443", "64:ff9b::cb00:7101", Denied},

		{"a.test", "", false, "a.test:443", private, Allowed},
		{"*.test", "", false, "a.test:443", private, Denied},
		{"*.test a.test:22", "", false, "a.test:443", private, Denied},
		{"*.test 10.0.0.0/8", "", false, "a.test:443", private, Allowed},
		{"10.0.0.0/8", "", false, "a.test:443", private, Denied},
		{"a.test", "", false, "a.test:443", "127.0.0.1", Denied},
		{"a.test", "", false, "a.test:80", "::ffff:169.254.169.254", Denied},
		{"a.test 0.0.0.0/0", "", false, "a.test:80", "169.254.169.254", Denied},
		{"a.test 127.0.0.1", "", false, "a.test:443", "127.0.0.1", Allowed},
		{"a.test 0.0.0.0", "", false, "a.test:443", "0.0.0.0", Denied},

		{"a.test", "", false, public + ":443", "", Denied},
		{public, "", false, public + ":443", "", Allowed},
		{"10.0.0.0/8:5432", "", false, private + ":5432", "", Allowed},
		{"10.0.0.0/8", private, false, "[::ffff:10.1.2.3]:80", "", Denied},
		{"[2001:db8::/32]:22", "", false, "[2001:db8::1]:22", "", Allowed},
		{"169.254.0.0/16", "", false, "169.254.169.254:80", "", Denied},
		{"169.254.169.254", "", false, "169.254.169.254:80", "", Allowed},

		{"", "", true, "a.test:8443", public, Reported},
		{"", "", true, public + ":22", "", Reported},
		{"a.test", "", true, "a.test:443", public, Allowed},
		{"", "a.test", true, "a.test:8443", public, Denied},
		{"", "", true, "a.test:443", private, Denied},
		{"", "", true, private + ":443", "", Denied},
		{"", "", true, "127.0.0.1:443", "", Denied},
	} {
		target, err := ParseTarget(c.target, 0)
		if err != nil {
			t.Fatal(err)
		}
		rules := rulesOf(t, c.allow, c.deny, c.report)
		got, err := rules.Judge(target)
		if c.leadTo != "" && err == nil {
			got, err = rules.JudgeAddress(target, netip.MustParseAddr(c.leadTo))
		}
		if got != c.want || (err != nil) != (got == Denied) {
			t.Errorf("%+v: got %s (%v)", c, got, err)
		}
	}
}

func TestScopes(t *testing.T) {
	for want, list := range map[Scope]string{
		Public:  "203.0.113.1 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::cb00:7101 2002:cb00:7101::1",
		Private: "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 198.18.0.1 240.0.0.1 fd12::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::1",
		Local:   "127.0.0.1 127.64.0.1 ::1 169.254.169.254 fe80::1 fe80::1%eth0 ::ffff:127.0.0.1 64:ff9b::a9fe:a9fe fd00:ec2::254 100.100.100.200",
		Nowhere: "0.0.0.0 0.1.2.3 :: ::7f00:1 224.0.0.1 ff02::1 255.255.255.255",
	} {
		for s := range strings.FieldsSeq(list) {
			if got := ScopeOf(netip.MustParseAddr(s)); got != want {
				t.Errorf("%s has scope %d, want %d", s, got, want)
			}
		}
	}
}

func TestWhatIsNoHost(t *testing.T) {
	for _, s := range []string{"", "2130706433", "0x7f.1", "127.1", "010.0.0.1", "a..test", "a.test..", "a b", "\u212a.test", "[fe80::1%eth0]", "a.test:0", "a.test:65536", "a.test:+80"} {
		if target, err := ParseTarget(s, 80); err == nil {
			t.Errorf("%q is %v", s, target)
		}
	}
}

// Every list of two allowing rules and two denying ones, against every target.
func TestProperties(t *testing.T) {
	pool := strings.Fields("a.test *.test b.a.test:22 *.a.test 10.0.0.0/8 0.0.0.0/0:22 127.0.0.1")
	addrs := []netip.Addr{netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("127.0.0.1")}
	var targets []Target
	for _, port := range []int{22, 443} {
		targets = append(targets, Target{Name: "a.test", Port: port}, Target{Name: "b.a.test", Port: port}, Target{Name: "other", Port: port}, Target{Port: port})
	}
	for n := range 2 * len(pool) * len(pool) * len(pool) {
		report, first, second, denied := n%2 == 1, pool[n/2%len(pool)], pool[n/2/len(pool)%len(pool)], pool[n/2/len(pool)/len(pool)]
		rules := rulesOf(t, first+" "+second, denied, report)
		for _, target := range targets {
			for _, addr := range addrs {
				if target.Name == "" {
					target.Addr = addr
				}
				passes := func(r Rules) bool { _, err := r.JudgeAddress(target, addr); return err == nil }
				_, early := rules.Judge(target)
				listed := target.Name == "" || slices.Contains(rules.Ports(target.Name), target.Port)
				for property, holds := range map[string]bool{
					"order does not matter":        passes(rules) == passes(rulesOf(t, second+" "+first, denied, report)),
					"allowing never closes":        passes(rules) || !passes(rulesOf(t, first, denied, report)),
					"denying never opens":          !passes(rules) || passes(rulesOf(t, first+" "+second, "", report)),
					"deny wins":                    !passes(rules) || !rules.Denies(target),
					"the first word is not undone": early == nil || !passes(rules),
					"lookups agree with verdicts":  target.Name == "" || listed == (early == nil),
					"loopback must be spelled":     !passes(rules) || !addr.IsLoopback() || first == "127.0.0.1" || second == "127.0.0.1",
				} {
					if !holds {
						t.Fatalf("%s: not for %s at %s under %+v", property, target, addr, rules)
					}
				}
			}
		}
	}
}

func FuzzRule(f *testing.F) {
	for s := range strings.FieldsSeq("a.test *.A.test.:22 10.1.0.0/8:5432 [::1]:80 ::1 [2001:db8::/32]:443 ::ffff:1.2.3.4 *.1.2.3.4") {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if rule, err := ParseRule(s); err == nil {
			if again, err := ParseRule(rule.String()); again != rule || err != nil {
				t.Errorf("%q is %q, which reads as %q (%v)", s, rule, again, err)
			}
		}
	})
}

func TestTrafficIsBoundedAndLosesNoCount(t *testing.T) {
	var traffic Traffic
	for i := range 3 * MaxTallies {
		traffic.Add(Tally{Host: fmt.Sprint("h", i), Verdict: Denied, Count: 1, First: time.Unix(int64(i), 0)})
	}
	traffic.Add(Tally{Host: "h0", Verdict: Denied, Count: 1, First: time.Now()})
	traffic.Add(Tally{Host: "api", Verdict: Allowed, Count: 1, First: time.Now()})
	list := traffic.List()
	if rest := list[len(list)-2]; len(list) != MaxTallies+2 || list[0].Count != 2 || rest.Host != OtherHosts || rest.Count != 2*MaxTallies {
		t.Errorf("there are %d tallies, from %+v to %+v", len(list), list[0], rest)
	}
}

func TestSuggest(t *testing.T) {
	got := rulesOf(t, "*.a.test db.test:5432", "evil.test", false).Suggest([]Tally{
		{Host: "x.a.test", Port: 443}, {Host: "z.test", Port: 80}, {Host: "z.test", Port: 443}, {Host: "git.test", Port: 22}, {Host: "looked-up.test"},
		{Host: "db.test"}, {Host: "evil.test", Port: 443}, {Host: "169.254.169.254", Port: 80}, {Host: OtherHosts}, {Host: "2001:db8::1", Port: 22},
	})
	if want := strings.Fields("*.a.test db.test:5432 [2001:db8::1]:22 git.test:22 looked-up.test z.test"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

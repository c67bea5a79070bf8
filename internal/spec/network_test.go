package spec

import (
	"strings"
	"testing"
)

func TestARuleIsTheSameHoweverItIsTyped(t *testing.T) {
	for want, spellings := range map[string][]string{
		"example.com":                  {"Example.COM", "example.com.", " example.com\r", "\ufeffexample.com", "example.com\u00a0", "ｅｘａｍｐｌｅ。com"},
		"*.xn--bcher-kva.example:8443": {"*.Bücher.example:8443", "*.bu\u0308cher.example.:8443", "*.XN--BCHER-KVA.example:8443"},
		"xn--fa-hia.example":           {"faß.example"},
		"10.0.0.0/8:5432":              {"10.1.2.3/8:5432"},
		"2001:db8::1":                  {"[2001:DB8::1]", "2001:db8:0::1/128"},
	} {
		for _, typed := range spellings {
			if rule, err := ParseRule(typed); rule.String() != want || err != nil {
				t.Errorf("%q is %q (%v), want %q", typed, rule, err, want)
			}
		}
	}
}

func TestABadRuleGetsTheRuleToWrite(t *testing.T) {
	for typed, words := range map[string]string{
		"https://api.example.com/v1":         `Write "api.example.com"`,
		"api.example.com/v1":                 `Write "api.example.com"`,
		"http://me:secret@example.com:8080/": `Write "example.com:8080"`,
		"postgres://me:secret@db.example/x":  `Write "db.example:5432"`,
		"git@example.com:team/app.git":       `Write "example.com:22"`,
		"*":                                  `mode = "report"`,
		"":                                   "Write one rule",
		"a.example, b.example":               "Write one rule",
		"api.*.example":                      "Write one rule",
		"10.0.0.0/33":                        "Write one rule",
		"me:secret@example.com":              "Write one rule",
		"example.com:https":                  "not a port",
	} {
		if err := ValidateRule(typed); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v, want %q", typed, err, words)
		}
	}
}

package mask

import (
	"io"
	"strings"
	"testing"
)

func TestSecretsAreMaskedHoweverTheOutputIsSplit(t *testing.T) {
	for _, test := range []struct {
		name     string
		secrets  []string
		in, want string
	}{
		{"no secrets", nil, "plain", "plain"},
		{"every occurrence", []string{"A=hunter2"}, "hunter2 and hunter2", "*** and ***"},
		{"the name is no secret", []string{"TOKEN=x=y"}, "TOKEN=x=y", "TOKEN=***"},
		{"a false start", []string{"A=aab"}, "aaab", "a***"},
		{"a prefix at the end is released", []string{"A=hunter2"}, "a hunter", "a hunter"},
		{"one secret begins another", []string{"A=abc", "B=abcdef"}, "abcdef abcde", "*** ***de"},
		{"one secret lies inside another", []string{"A=cd", "B=abcdef"}, "abcdef abcd.", "*** ab***."},
		{"two secrets overlap", []string{"A=abcd", "B=cdef"}, "<abcdef>", "<***>"},
		{"a secret overlaps itself", []string{"A=abab"}, "<ababab>", "<***>"},
		{"side by side", []string{"A=ab", "B=cd"}, "abcd", "******"},
		{"several lines", []string{"KEY=one\ntwo"}, "one\ntwo\n", "***\n"},
		{"the newline that a shell drops", []string{"A=hunter2\n"}, "[hunter2]", "[***]"},
		{"blank values mask nothing", []string{"A=", "B= "}, "a b", "a b"},
	} {
		t.Run(test.name, func(t *testing.T) {
			splits := [][]string{strings.Split(test.in, "")}
			for i := range len(test.in) {
				for j := i; j < len(test.in); j++ {
					splits = append(splits, []string{test.in[:i], test.in[i:j], test.in[j:]})
				}
			}
			for _, writes := range splits {
				var out strings.Builder
				m := Variables(&out, test.secrets)
				for _, s := range writes {
					if n, err := io.WriteString(m, s); n != len(s) || err != nil {
						t.Fatalf("wrote %d of %q: %v", n, s, err)
					}
				}
				if m.Flush(); out.String() != test.want {
					t.Fatalf("%q gave %q, want %q", writes, out.String(), test.want)
				}
			}
		})
	}
}

func TestOnlyWhatMayBeASecretIsHeldBack(t *testing.T) {
	var out strings.Builder
	if _, err := io.WriteString(Variables(&out, []string{"A=hunter2"}), "prompt> hun"); out.String() != "prompt> " || err != nil {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

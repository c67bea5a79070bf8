//go:build unix

package dir

import (
	"testing"

	"terraform-provider-sandbox/internal/export/tartest"
)

func TestSpecsThatCannotWorkAreRefused(t *testing.T) {
	for word, change := range map[string]func(*Spec){
		"unknown export format": func(s *Spec) { s.Format = "zip" },
		"not an absolute path":  func(s *Spec) { s.Destination = "out" },
		"no last element":       func(s *Spec) { s.Origin.Path = "/work/.." },
		"destination's own":     func(s *Spec) { s.Origin.Path = "/work/.Sandbox-Export/" },
		"not a valid glob":      func(s *Spec) { s.Exclude = []string{"[a"} },
		"is absolute":           func(s *Spec) { s.Exclude = []string{"/a"} },
		"is empty":              func(s *Spec) { s.Exclude = []string{"./"} },
		`contains ".."`:         func(s *Spec) { s.Exclude = []string{"../a"} },
	} {
		spec := newSpec(t)
		change(&spec)
		_, err := Stage(t.Context(), box{"a": tartest.File("a")}, spec, Options{})
		fails(t, err, nil, word)
	}
}

func TestNamesThatWindowsWouldMisread(t *testing.T) {
	for _, name := range []string{`..\x`, "a:stream", "a.", "a ", "a\n", "\xff"} {
		equal(t, windowsCanName(name), false)
	}
	equal(t, windowsCanName(".résumé 1.txt"), true)
}

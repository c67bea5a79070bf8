package export

import (
	"errors"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/export/tartest"
)

var (
	work = Spec{Origin: Origin{Path: "/work"}, Format: Directory}
	top  = tartest.Dir(0o755).At("work/")
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

// fails checks that err is target, unless that is nil, and says all the words.
func fails(t *testing.T, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v %q", err, target, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("error %q does not say %q", err, word)
		}
	}
}

//go:build linux

package main

import (
	"slices"
	"testing"
)

func TestLaterVariablesWin(t *testing.T) {
	got := mergeEnv([]string{"A=image", "AB=image"}, []string{"A=command", "C=command"}, []string{"C=secret"})
	if want := []string{"AB=image", "A=command", "C=secret"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

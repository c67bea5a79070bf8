//go:build linux

package kubetests

import (
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestWalkthroughs(t *testing.T) {
	t.Parallel()
	for name, section := range enginetest.Walkthroughs(t, true) {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, "baseline")
			l.With("SANDBOX_HOST=").WalkThrough(strings.ReplaceAll(section, "kubernetes://labs", "kubernetes://"+l.Namespace))
			l.hasNothingLeft()
		})
	}
}

//go:build unix

package git

import (
	"fmt"
	"maps"
	"slices"
	"testing"
)

func TestOmitsNamesWhatAnyRuleLeavesOut(t *testing.T) {
	l := newLab(t)
	l.clone("origin.git", "")
	l.sh(`cd box; mkdir logs mixed; touch logs/x.log mixed/y.log mixed/kept mixed/big; ln -s kept mixed/link; echo 2 >a`)
	omits := func(rel, want string, exclude ...string) {
		t.Helper()
		w := l.capture(exclude...)
		_, err := w.Inspect(t.Context())
		l.must(err)
		held, omitted := w.omits(rel)
		if got := fmt.Sprint(held, slices.Sorted(maps.Keys(omitted))); got != want {
			t.Errorf("omits(%q) = %s, want %s", rel, got, want)
		}
	}
	omits("logs", "0 [logs/x.log]")
	omits("mixed", "2 [mixed/big mixed/y.log]", "**/big")
	omits("", "4 [a logs/x.log mixed/y.log]", "a")
}

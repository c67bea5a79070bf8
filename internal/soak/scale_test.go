//go:build unix

package soak

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

// cost is for one sandbox. Bytes show what calls cannot: a listing of all of them for each.
type cost struct{ calls, bytes float64 }

func TestCostPerSandboxDoesNotGrowWithTheirNumber(t *testing.T) {
	t.Parallel()
	many := max(2, count(10, 200))
	few := max(2, many/10)
	base, scaled := fleetCost(t, few), fleetCost(t, many)
	// For retries, and for the longer names and journals of a longer run.
	const slack = 1.1
	if scaled.calls > base.calls*slack || scaled.bytes > base.bytes*slack {
		t.Fatalf("a sandbox costs %+v among %d, and %+v among %d", scaled, many, base, few)
	}
}

func fleetCost(t *testing.T, n int) cost {
	s := newSite(t, enginetest.NewLab(t), dice(t))
	// One in another state installs the supervisor, or the wait for that would pad the smaller count.
	s.Checkout().Config(oneSandbox).Apply().OK()
	s.Config(fmt.Sprintf(`
resource "sandbox" "lab" {
  count      = %d
  name       = "${local.name}-${count.index}"
  image      = local.image
  mode       = "keep_alive"
  disposable = true
}`, n))

	var calls, bytes atomic.Int64
	s.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isStep(r) {
			calls.Add(1)
		}
		next.ServeHTTP(meter{w, &bytes}, r)
	})
	run := func(command ...string) {
		began := time.Now()
		s.start(command).Wait().OK()
		t.Logf("%s of %d: %s for each", command[1], n, (time.Since(began) / time.Duration(n)).Round(time.Millisecond))
	}
	run(terraform("apply")...)
	equal(t, "the number of sandboxes", len(s.Owned("container", "sandbox")), 1+n)
	run(enginetest.Terraform, "plan", "-detailed-exitcode")
	run(terraform("destroy")...)
	equal(t, "the number of records left", len(s.Owned("volume", "record")), 1)

	each := cost{calls: float64(calls.Load()) / float64(n), bytes: float64(bytes.Load()) / float64(n)}
	t.Logf("among %d: %.1f calls and %.0f bytes of answers for each", n, each.calls, each.bytes)
	return each
}

type meter struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (m meter) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func (m meter) Write(data []byte) (int, error) {
	m.bytes.Add(int64(len(data)))
	return m.ResponseWriter.Write(data)
}

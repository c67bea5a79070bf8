//go:build unix

package soak

import (
	"fmt"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

// cost is for one sandbox. The bytes of listings show what calls cannot: a look at all of them for each.
// Other answers are left out, since a sandbox's log grows with the time that a run takes.
type cost struct{ calls, listed float64 }

var listing = regexp.MustCompile(`/(containers/json|images/json|volumes)$`)

func TestCostPerSandboxDoesNotGrowWithTheirNumber(t *testing.T) {
	t.Parallel()
	many := max(2, count(6, 200))
	few := max(2, many/10)
	base, scaled := fleetCost(t, few), fleetCost(t, many)
	// For retries and longer names.
	const slack = 1.1
	// Podman joins label filters on volumes with "or", so it lists more than it is asked for.
	listsMore := scaled.listed > base.listed*slack && !enginetest.OnPodman()
	if scaled.calls > base.calls*slack || listsMore {
		t.Fatalf("a sandbox costs %+v among %d, and %+v among %d", scaled, many, base, few)
	}
}

// On a slow or loaded machine, so many starts at once keep the engine busy for longer than a woken sandbox waits for its command.
func TestACommandReachesEachOfManyStoppedSandboxesOnce(t *testing.T) {
	l, n := enginetest.NewLab(t), max(2, count(3, 200))
	for i := range n {
		l.CLI("create", fmt.Sprint(l.Name, "-", i), "--image", enginetest.Image, "--disposable", "--mode", "stopped").OK()
	}
	l.CLI("exec", "--all", "sh", "-c", "echo ran >>/tmp/runs").OK()
	for i := range n {
		runs, _ := l.FileIn(fmt.Sprint(l.Name, "-", i), "/tmp/runs")
		equal(t, fmt.Sprint("what ran in sandbox ", i), runs, "ran\n")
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
		if r.Method == http.MethodGet && listing.MatchString(r.URL.Path) {
			w = meter{w, &bytes}
		}
		next.ServeHTTP(w, r)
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

	each := cost{calls: float64(calls.Load()) / float64(n), listed: float64(bytes.Load()) / float64(n)}
	t.Logf("among %d: %.1f calls and %.0f bytes of listings for each", n, each.calls, each.listed)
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

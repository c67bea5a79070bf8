package acceptance

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestRecordThatArrivesCutIsNeverTakenForAnEarlierOne(t *testing.T) {
	l := newLab(t)
	exportedThenChanged(l)
	var cuts atomic.Int32
	proxy := l.StartProxy()
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !enginetest.IsCopyOf(r, "/.sandbox") || cuts.Add(-1) < 0 {
			next.ServeHTTP(w, r)
			return
		}
		// A clean, empty answer. The first revision, in the volume's labels, knows of no export.
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		const stat = "X-Docker-Container-Path-Stat"
		w.Header().Set(stat, answer.Header().Get(stat))
	})
	uncached := l.Via(proxy).With("XDG_STATE_HOME=" + t.TempDir())

	cuts.Store(1000)
	uncached.CLI("rm", l.Name, "--yes").Fails("reading the record", "ended before")
	cuts.Store(2)
	uncached.CLI("rm", l.Name, "--yes").Exits(3, blocked)
	stillGuarded(t, l)

	if enginetest.OnPodman() {
		t.Log("each read first fails as it does while a container stops")
		var failed sync.Map
		proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if _, again := failed.LoadOrStore(r.Method+r.URL.String(), true); !again && r.Method != http.MethodPut && strings.HasSuffix(r.URL.Path, "/archive") {
				w.WriteHeader(http.StatusInternalServerError)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		l.Via(proxy).Plan("-destroy").Fails(blocked, "stale", "changed a")
	}
}

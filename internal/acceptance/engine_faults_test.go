package acceptance

import (
	"io"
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

func TestContainerWhoseRemovalWasCutShortIsRemovedByTheNextRun(t *testing.T) {
	l := newLab(t)
	l.Config(ephemeralConfig).Edit("# sandbox", `mode = "keep_alive"`).Apply().OK()
	half := l.Attr("sandbox.lab", "container_id")
	// What Docker does with a container after being killed while removing it.
	var dead atomic.Bool
	proxy := l.StartProxy()
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch its := strings.Contains(r.URL.Path, half); {
		case its && r.Method == http.MethodDelete && !dead.Swap(true):
			panic(http.ErrAbortHandler)
		case dead.Load() && strings.HasSuffix(r.URL.Path, "/json"):
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			body := answer.Body.String()
			if strings.HasPrefix(body, `{"Id":"`+half) {
				body = strings.Replace(body, `"Dead":false`, `"Dead":true`, 1)
			}
			w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
			w.WriteHeader(answer.Code)
			_, _ = io.WriteString(w, body)
		case dead.Load() && its && r.Method != http.MethodDelete:
			http.Error(w, "container is dead or marked for removal", http.StatusConflict)
		default:
			next.ServeHTTP(w, r)
		}
	})
	via := l.Via(proxy)
	via.CLI("stop", l.Name).Exits(5, "removing the container")
	equal(t, "the status", via.Ls(l.Name).Status, "reclaimed")
	equal(t, "the next disk", via.Sh(l.Name, "cat /tmp/disk; ls"), "fresh")
	via.Destroy().OK()
	removed(t, l)
	equal(t, "the export", l.ReadFile("out/result"), "first\n")
}

func TestALookThatMeetsARemovalIsRepeatedUnderTheLock(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig).Edit("# sandbox", `mode = "keep_alive"`).Apply().OK()
	proxy := l.StartProxy()
	var met atomic.Bool
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/logs") && !met.Swap(true) {
			http.Error(w, "can not get logs from container which is dead or marked for removal", http.StatusConflict)
			return
		}
		next.ServeHTTP(w, r)
	})
	equal(t, "the command's output", l.Via(proxy).Sh(l.Name, "echo in"), "in")
	equal(t, "it met the removal", met.Load(), true)
}

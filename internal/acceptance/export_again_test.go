package acceptance

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

// largeTree exports a /workspace/d that is worth building on. Each call of the
// result changes it, exports it again, and reports whether the engine copied all of it.
func largeTree(t *testing.T, l *lab, alter ...func(*http.Request)) (again func(script string) (whole bool)) {
	prepared(l, "mkdir -p d/a d/b d/c; cd d; for i in $(seq 100); do echo a$i > a/$i; echo b$i > b/$i; echo c$i > c/$i; done; "+
		"head -c 200000 /dev/urandom > big; echo linked > one; ln one two; mkfifo pipe")
	l.CLI("export", l.Name, "/workspace/d", "--to", "out").OK()
	proxy := l.StartProxy()
	var copied atomic.Bool
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if enginetest.IsCopyOf(r, "/workspace/d") {
			copied.Store(true)
		}
		for _, change := range alter {
			change(r)
		}
		next.ServeHTTP(w, r)
	})
	return func(script string) bool {
		t.Helper()
		l.Sh(l.Name, "set -e; cd d; "+script)
		copied.Store(false)
		l.Via(proxy).CLI("export", l.Name, "/workspace/d", "--to", "out").OK()

		// The engine's own copy is the measure, down to the digest of every mode and target.
		fresh := t.TempDir()
		l.CLI("export", l.Name, "/workspace/d", "--to", fresh).OK()
		digest := func(dir string) string {
			_, rest, _ := strings.Cut(l.ReadFile(dir+"/.sandbox-export/d.manifest"), `"digest":"`)
			return rest[:64]
		}
		equal(t, "the digest after "+script, digest("out"), digest(fresh))
		l.Run("sh", "-c", "cd out && sha256sum -c .sandbox-export/d.sha256").OK()
		list := func(dir string) string { return l.Run("sh", "-c", `cd "$0" && find d | sort`, dir).OK().Stdout }
		equal(t, "the names after "+script, list("out"), list(fresh))
		return copied.Load()
	}
}

func TestExportAgainReadsOnlyWhatChanged(t *testing.T) {
	l := newLab(t)
	again := largeTree(t, l)
	for _, script := range []string{
		`cp -p a/1 /tmp/was; echo A1 > a/1; touch -r /tmp/was a/1`,
		`mv a tmp; mv b a; mv tmp b`,
		`rm -r c/1 c/2 big; mkdir c/1; ln -s /etc c/2; chmod 4711 c/3; echo new > "$(printf 'c/1/\377\n-x')"`,
	} {
		equal(t, "read whole after "+script, again(script), false)
	}
	equal(t, "read whole after a write to a file with two names", again("echo more >> one"), true)
	l.Destroy().OK()
	removed(t, l)
}

func TestExportAgainFreezesASandboxInWhichAnythingRuns(t *testing.T) {
	l := newLab(t)
	again := largeTree(t, l)
	equal(t, "read whole beside a process", again("echo x > a/1; setsid sleep 600 >/dev/null 2>&1 &"), true)
	// That process could have had a file mapped, so the copy made beside it is not built on.
	l.Sh(l.Name, "killall sleep")
	enginetest.Eventually(t, "the process has gone", func() bool { return l.CLI("exec", l.Name, "--", "pidof", "sleep").Code != 0 })
	equal(t, "read whole after it", again("echo y > a/1"), true)
	equal(t, "read whole the time after", again("echo z > a/1"), false)
}

func TestExportAgainReadsAllOfASandboxWhoseSupervisorCannotList(t *testing.T) {
	l := newLab(t)
	// A role that this supervisor lacks gets the answer that "list" gets from the first release's.
	again := largeTree(t, l, func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/exec") {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte(`"list"`), []byte(`"tsil"`), 1)))
		}
	})
	equal(t, "read whole", again("echo x > a/1"), true)
}

package acceptance

import (
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestAGitExportReadsTheWholeDiskOnlyWhenItMust(t *testing.T) {
	l := newGitLab(t)
	l.Config(gitConfig("remote.git")).Edit(`"stopped"`, `"keep_alive"`).Edit("# sandbox", `user = "1000:1000"`+"\n"+`cap_drop = ["ALL"]`).
		Edit("echo noise > build.log", "mkdir deps.log; for i in $(seq 70); do echo $i > deps.log/$i; done").Apply().OK()
	var copies atomic.Int32
	proxy := l.StartProxy()
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if enginetest.IsCopyOf(r, "/workspace") {
			copies.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	watched := l.Via(proxy)
	pushes := func(script, file, want string, byTheEngine bool) {
		t.Helper()
		l.Sh(l.Name, script)
		l.Plan().Exits(2)
		watched.CLI("export", l.Name).OK()
		equal(t, "the pushed file", host(l, "git -C remote.git show task:"+file), want)
		equal(t, "after "+script+", a copy by the engine", copies.Swap(0) > 0, byTheEngine)
		l.Plan().OK()
	}
	// Root has no capabilities here, so the helper would be denied this file if it tried it.
	pushes("chmod 600 deps.log/1; echo 2 > file", "file", "2", false)
	pushes(": > .gitignore", "deps.log/1", "1", true)
	pushes("chmod 644 deps.log/1; echo '*.log' > .gitignore; echo 3 > file", "file", "3", false)

	// Only the engine can freeze another user's process, and that freezes the helper too.
	l.Docker("exec", "--detach", "--user", "2000", l.Name, "sleep", "600").OK()
	pushes("until ps | grep -q 'sleep [6]00'; do sleep 0.1; done; echo 4 > file", "file", "4", true)

	l.CLI("stop", l.Name).OK()
	l.Edit(`"keep_alive"`, `"stopped"`).Apply().OK()
	watched.Plan().OK()
	equal(t, "the copies in a plan of the stopped sandbox", copies.Load(), 0)

	mirrors := func() int {
		found, _ := filepath.Glob(l.Home + "/*/places/*/cache-*/holdings.json")
		return len(found)
	}
	equal(t, "the number of mirrors", mirrors(), 1)
	l.Destroy().OK()
	equal(t, "the number of mirrors after the destroy", mirrors(), 0)
}

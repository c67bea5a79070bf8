package acceptance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

// editing changes the engine's JSON answers to the calls whose paths end so.
func editing(suffix string, edit func(map[string]any)) enginetest.Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, suffix) {
			next.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(answer.Code)
		body := map[string]any{}
		_ = json.NewDecoder(answer.Body).Decode(&body)
		edit(body)
		_ = json.NewEncoder(w).Encode(body)
	}
}

func both(outer, inner enginetest.Fault) enginetest.Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		outer(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { inner(w, r, next) }))
	}
}

func isCreationOf(r *http.Request, name string) bool {
	return strings.HasSuffix(r.URL.Path, "/containers/create") && r.URL.Query().Get("name") == name
}

// endingAtOnce gives a container a first process that fails.
func endingAtOnce(name string) enginetest.Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isCreationOf(r, name) {
			body, _ := io.ReadAll(r.Body)
			body = bytes.Replace(body, []byte(`"/.sandbox-bin/supervisor"`), []byte(`"/bin/false"`), 1)
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		next.ServeHTTP(w, r)
	}
}

func TestGVisorIsRefusedUnlessItKeepsFilesAndEngineWarningsAreShown(t *testing.T) {
	needDocker(t)
	l := newLab(t)
	proxy := l.StartProxy()
	gVisorByDefault := func(args ...string) enginetest.Fault {
		return editing("/info", func(info map[string]any) {
			info["DefaultRuntime"] = "safe"
			info["Runtimes"] = map[string]any{"safe": map[string]any{"path": "/usr/local/bin/runsc", "runtimeArgs": args}}
		})
	}
	via := l.Via(proxy).Config(scratchConfig).Edit("# sandbox", "mode = \"stopped\"\npids_limit = 100")
	proxy.Inject(gVisorByDefault())
	via.Apply().Fails("Runtime would lose files", `"runtimeArgs": ["--overlay2=none"]`)
	removed(t, l)

	warning := func(call, text string) enginetest.Fault {
		return editing(call, func(answer map[string]any) { answer["Warnings"] = []string{text} })
	}
	proxy.Inject(both(gVisorByDefault("--overlay2=none"), warning("/containers/create", "PIDs limit discarded.")))
	via.Apply().OK("Engine warning", "PIDs limit discarded.")
	proxy.Inject(warning("/update", "New limit discarded."))
	via.Edit("100", "200").Apply().OK("Engine warning", "New limit discarded.")
}

func TestSandboxThatEndsAsItStartsIsExplained(t *testing.T) {
	l := newLab(t)
	proxy := l.StartProxy()
	via := l.Via(proxy).Config(scratchConfig)
	snap := editing("/info", func(info map[string]any) { info["DockerRootDir"] = "/var/snap/docker/common/var-lib-docker" })
	proxy.Inject(both(snap, endingAtOnce(l.Name)))
	via.Apply().Fails("is a snap", "no_new_privileges = false")
	removed(t, l)

	proxy.Inject(endingAtOnce(l.Name))
	via.Apply().OK()
	l.Follow(l.CLI("start", l.Name).Fails("stops as soon as it starts"), "what it printed").OK()
}

func TestGCWaitsForACreationWithNothingToPrepare(t *testing.T) {
	l := newLab(t)
	proxy, creating, resume := l.StartProxy(), make(chan struct{}), make(chan struct{})
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isCreationOf(r, l.Name) {
			close(creating)
			select {
			case <-resume:
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	apply := l.Via(proxy).Config(scratchConfig).Start(enginetest.Terraform, "apply", "-auto-approve")
	select {
	case <-creating:
	case <-apply.Done():
		t.Fatal(apply.Output())
	}
	var refusals atomic.Int32
	watched := l.StartProxy()
	watched.Inject(editing("/containers/create", func(answer map[string]any) {
		if answer["Id"] == nil {
			refusals.Add(1)
		}
	}))
	gc := l.Via(watched).Start(enginetest.Binary, "gc")
	enginetest.Eventually(t, "gc waits for the lock, or has ended", func() bool {
		select {
		case <-gc.Done():
			return true
		default:
			return refusals.Load() > 0
		}
	})
	close(resume)
	gc.Wait().Lacks("removed sandbox").OK()
	apply.Wait().OK()
	equal(t, "the sandbox's answer", l.Sh(l.Name, "echo here"), "here")
}

func TestStoppedSandboxJoinsANetworkThatWasMadeAgain(t *testing.T) {
	needDocker(t)
	l := newLab(t)
	network := enginetest.Unique("net")
	l.Docker("network", "create", "--internal", network).OK()
	t.Cleanup(func() { l.Purge(); _ = l.Command("docker", "network", "rm", network).Run() })
	l.Config(scratchConfig).Edit("# sandbox", fmt.Sprintf("network = %q", network)).Apply().OK()
	l.CLI("stop", l.Name).OK()
	l.Docker("network", "rm", network).OK()
	l.Follow(l.CLI("start", l.Name).Fails("has no network"), "make it again").OK()
	equal(t, "the interfaces", l.Sh(l.Name, "ls /sys/class/net | grep ^eth"), "eth0")
	equal(t, "the network", l.Docker("inspect", "--format", "{{range .NetworkSettings.Networks}}{{.NetworkID}}{{end}}", l.Name).OK().Line(),
		l.Docker("network", "inspect", "--format", "{{.Id}}", network).OK().Line())
}

func TestHexNameIsNotTakenForTheStartOfAnID(t *testing.T) {
	l := newLab(t)
	name := fmt.Sprintf("ab%.4x", l.Name[len("lab-"):])
	l.Config(ephemeralConfig).Edit("local.name", fmt.Sprintf("%q", name)).Apply().OK()
	l.CLI("stop", name).OK()
	// What Docker answers when the IDs of two containers begin so.
	proxy := l.StartProxy()
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/containers/"+name+"/json") {
			http.Error(w, "multiple IDs found with provided prefix: "+name, http.StatusInternalServerError)
			return
		}
		next.ServeHTTP(w, r)
	})
	equal(t, "the next disk", l.Via(proxy).Sh(name, "cat /tmp/disk"), "fresh")
}

func TestSnapshotOutwaitsAnEngineThatWorksInSilence(t *testing.T) {
	l := newWorkspaceLab(t)
	l.Apply().OK()
	const timeout = 8 * time.Second // longer than any other call takes on a busy machine
	proxy := l.StartProxy()
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/commit") && !strings.HasSuffix(r.URL.Path, "/images/load") {
			next.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		select {
		case <-time.After(timeout + 3*time.Second):
			_, _ = io.Copy(w, answer.Body)
		case <-r.Context().Done():
		}
	})
	l.Via(proxy).With("SANDBOX_ENGINE_TIMEOUT="+timeout.String()).CLI("rm", l.Name, "--yes").OK().Lacks("not saved")
	equal(t, "the snapshots", len(l.Owned("image", "snapshot")), 1)
}

func TestPlanWarnsBeforeItReplacesASandboxWithAnImageThatIsNowhere(t *testing.T) {
	needDocker(t)
	l := newLab(t)
	r := startRegistry(t, l)
	r.publish("one", "1")
	r.publish("two", "2")
	l.Config(r.login(r.password) + r.sandbox("lab", "one", "missing")).Apply().OK()
	const missing = "Image not found"
	l.Edit("app:one", "app:tow").Plan().Exits(2, missing, "app:tow", "destroy the old sandbox")
	l.Edit("app:tow", "app:two").Plan().Exits(2, "must be replaced").Lacks(missing)
	l.Edit(`"missing"`, `"never"`).Plan().Exits(2, missing, `pull is "never"`)
}

func TestSandboxStaysInTheStateWhileItsRecordIsNotShown(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig).Apply().OK()
	id, proxy := l.ID("sandbox.lab"), l.StartProxy()
	volume := "/volumes/" + id + "-record"
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, volume) {
			http.Error(w, "Not Found", http.StatusNotFound)
			return
		}
		next.ServeHTTP(w, r)
	})
	l.Via(proxy).Apply("-refresh-only").Fails("the engine's own")

	proxy.Inject(editing(volume, func(answer map[string]any) { answer["Labels"] = nil }))
	refused := l.Via(proxy).Apply("-refresh-only").Fails("Record not found")
	equal(t, "the sandbox in the state", l.ID("sandbox.lab"), id)
	l.Follow(refused, "remove the container").OK()
	l.Via(proxy).Apply("-refresh-only").OK("Sandbox is gone")
}

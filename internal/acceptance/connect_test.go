package acceptance

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// withOwnDockerConfig keeps the lab on its engine, and gives it an empty Docker configuration in the directory returned.
func withOwnDockerConfig(l *lab) (*lab, string) {
	l.T.Helper()
	dir := l.T.TempDir()
	return l.With("DOCKER_CONFIG="+dir, "DOCKER_CONTEXT=", "DOCKER_HOST="+engineAddress(l)), dir
}

func engineAddress(l *lab) string {
	l.T.Helper()
	return l.Docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}").OK().Line()
}

func TestAPIVersionIsNegotiated(t *testing.T) {
	t.Parallel()
	versioned := regexp.MustCompile(`^/v(1\.\d\d)(/.*)`)
	for _, accepted := range []struct{ least, most string }{{"1.41", "1.41"}, {"1.44", "1.52"}} {
		t.Run(accepted.least+" to "+accepted.most, func(t *testing.T) {
			l := newLab(t)
			least, most, _ := strings.Cut(l.Docker("version", "--format", "{{.Server.MinAPIVersion}} {{.Server.APIVersion}}").OK().Line(), " ")
			proxy := l.StartProxy()
			proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				switch asked := versioned.FindStringSubmatch(r.URL.Path); {
				case r.URL.Path == "/_ping":
					w.Header().Set("Api-Version", accepted.most)
				case asked == nil || asked[1] < accepted.least || asked[1] > accepted.most:
					t.Errorf("the provider called %s", r.URL.Path)
					http.Error(w, "this API version is not supported", http.StatusBadRequest)
				default:
					r.URL.Path, r.URL.RawPath = "/v"+min(max(asked[1], least), most)+asked[2], ""
					next.ServeHTTP(w, r)
				}
			})
			l.Via(proxy).Config(workConfig).Apply().OK()
			equal(t, "the export", l.ReadFile("out/results/report"), "first\n")
			l.Via(proxy).Destroy().OK()
			removed(t, l)
		})
	}
}

func TestSupervisorIsForTheEnginesArchitecture(t *testing.T) {
	l := newLab(t)
	reported, want := "aarch64", elf.EM_AARCH64
	if l.Docker("version", "--format", "{{.Server.Arch}}").OK().Line() == "arm64" {
		reported, want = "x86_64", elf.EM_X86_64
	}
	proxy := l.StartProxy()
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/info") {
			next.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		var info map[string]json.RawMessage
		if err := json.Unmarshal(answer.Body.Bytes(), &info); err != nil {
			t.Errorf("reading the engine's description: %v", err)
			return
		}
		info["Architecture"] = fmt.Appendf(nil, "%q", reported)
		_ = json.NewEncoder(w).Encode(info)
	})
	l.Via(proxy).Config(scratchConfig).Edit("# sandbox", `mode = "stopped"`).Apply().OK()

	binary, found := l.FileIn(l.Name, wire.Binary)
	equal(t, "whether there is a supervisor", found, true)
	supervisor, err := elf.NewFile(strings.NewReader(binary))
	l.Must(err)
	equal(t, "the supervisor's machine", supervisor.Machine, want)
}

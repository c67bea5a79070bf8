package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"terraform-provider-sandbox/internal/enginetest"
	"terraform-provider-sandbox/internal/objectstore/storetest"
)

// store is a bucket, and the proxy through which a lab reaches it with the least rights.
type store struct {
	*storetest.Bucket
	proxy  *storetest.Proxy
	secret string
}

func newStoreLab(t *testing.T) (*lab, store) {
	t.Helper()
	l, server := newLab(t), storetest.Start(t)
	s := store{Bucket: server.Bucket(t), proxy: server.StartProxy(t)}
	rights := s.LeastRights()
	s.secret = rights.SecretAccessKey
	return l.With(append(storetest.Env(rights), "AWS_MAX_ATTEMPTS=1")...), s
}

func (s store) provider() string {
	return fmt.Sprintf("provider \"sandbox\" {\n%s\n}\n", storetest.ProviderSetting(s.proxy.Endpoint))
}

func (s store) workConfig() string {
	return s.provider() + strings.Replace(workConfig, `"out"`, fmt.Sprintf("%q", s.URL()), 1)
}

// anotherMachine has the engine and the credentials, and none of the lab's files.
func anotherMachine(t *testing.T, l *lab) *lab {
	return l.Checkout().With("XDG_STATE_HOME="+t.TempDir(), "SANDBOX_JOURNAL_DIR="+t.TempDir())
}

func TestCoreObjectStorageGuardsAsADirectoryDoes(t *testing.T) {
	l, s := newStoreLab(t)
	output := s.URL("results.tar.gz")
	l.Config(s.workConfig()).Apply().OK()
	equal(t, "the output", l.Attr("sandbox_export.results", "output_path"), output)
	equal(t, "the report", s.Unpack(output)["report"], "first\n")
	l.Plan().OK()
	l.Run("grep", "-r", s.secret, l.Dir+"/terraform.tfstate", l.Home).Exits(1)
	l.CLI("exec", l.Name, "--", "grep", "-r", s.secret, "/.sandbox", "/proc/self/environ").Exits(1)

	// The command line has only the credentials.
	other := anotherMachine(t, l)
	for word, spoil := range map[string]func(){
		"missing": func() { s.Delete(output) },
		"damaged": func() { s.Tamper(output) },
		"stale":   func() { l.Sh(l.Name, "echo second > "+report) },
	} {
		spoil()
		other.Follow(other.CLI("rm", l.Name, "--yes").Exits(3, word+": /workspace/results -> "+output), "Export it")
	}
	s.proxy.Inject(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	l.Plan().Exits(2, "Export not verified")
	l.Destroy().Fails(blocked, "unverified", "is down or cannot be reached").Lacks("missing:")
	s.proxy.Inject(nil)
	l.Destroy().OK()
	equal(t, "the report", s.Unpack(output)["report"], "second\n")
	removed(t, l)
}

func TestAMistakenStoreFailsBeforeAnyWork(t *testing.T) {
	l, s := newStoreLab(t)
	l.Config(strings.Replace(workConfig, `"out"`, `"gs://bucket"`, 1)).Plan().Fails("only s3://")
	l.Config(s.workConfig()).Edit("# export", `when = "destroy"`).Edit(storetest.Region, "us-west-9").Apply().Fails(`is not in region "us-west-9"`)
	l.Edit("us-west-9", storetest.Region).Edit(`/ci"`, `/other"`).Apply().Fails("denied access")

	// Nor does an export that has nothing to take yet hide it.
	l.Edit(`when = "destroy"`, `if_missing = "skip"`).Edit("/workspace/results", "/workspace/later").Apply().Fails("denied access")
	l.CLI("export", l.Name, report, "--to", "ftp://host/x").Exits(2, "only s3://")
	l.CLI("export", l.Name, "--to", s.URL()).Fails("takes a path")
}

func TestAKilledUploadLeavesTheOldObjectAndTheDestroyBlocked(t *testing.T) {
	l, s := newStoreLab(t)
	l.Config(s.provider() + scratchConfig).Apply().OK()
	l = l.With("AWS_ENDPOINT_URL="+s.proxy.Endpoint, "AWS_REGION="+storetest.Region)
	l.Sh(l.Name, "echo old > data")
	l.CLI("export", l.Name, "/workspace/data", "--to", s.URL()).OK(s.URL("data"))
	l.Sh(l.Name, "dd if=/dev/zero of=data bs=1M count=300")

	stalled := make(chan struct{})
	stall := sync.OnceFunc(func() { close(stalled) })
	s.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Get("partNumber") == "3" {
			stall()
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	})
	running := l.Start(enginetest.Binary, "export", l.Name)
	<-stalled
	running.SignalGroup(syscall.SIGKILL)
	running.Wait()
	s.proxy.Inject(nil)
	equal(t, "the object", s.Text(s.URL("data")), "old\n")
	equal(t, "unfinished uploads", s.Uploads(s.URL("data")), 1)
	l.CLI("rm", l.Name, "--yes").Exits(3, "stale")

	// It streams, with no room for a temporary copy.
	peak := peakMemory(t, l.With("TMPDIR="+os.DevNull), enginetest.Binary, "export", l.Name)
	between(t, "the peak memory in KiB", peak, 1, 150<<10)
	equal(t, "unfinished uploads", s.Uploads(s.URL("data")), 0)
	l.CLI("forget", l.Name, "/workspace/data", "--to", s.URL()+"/").OK("Ended the export")
	l.Destroy().OK()
}

func TestAnExportIsTheSourceOfAnotherSandbox(t *testing.T) {
	l, s := newStoreLab(t)
	l.Config(s.workConfig()).Apply().OK()
	l.CLI("export", l.Name, "/workspace/results", "--to", "out", "--format", "tar.zst").OK()
	l.Destroy().OK()
	for archive, damage := range map[string]func(){
		s.URL("results.tar.gz"): func() { s.Tamper(s.URL("results.tar.gz")) },
		"out/results.tar.zst":   func() { l.WriteFile("out/results.tar.zst", l.ReadFile("out/results.tar.zst")+"\x00") },
	} {
		l.Config(s.provider()+scratchConfig).Edit("# sandbox", fmt.Sprintf("user = \"1000\"\nsource = { archive = %q }", archive)).Apply().OK()
		equal(t, "the source", l.Sh(l.Name, "stat -c '%n %u' *; cat report"), "report 1000\nfirst")
		l.Sh(l.Name, "echo edit > report")
		anywhere := l.Checkout()
		anywhere.CLI("reset", l.Name).OK()
		holds(t, l, l.Name, "/workspace/report", "first\n")
		damage()
		l.Plan().OK().Lacks("Warning")
		anywhere.CLI("reset", l.Name).Fails("not what its manifest says")
		l.Destroy().OK()
		l.Apply().Fails("Source not copied", "not what its manifest says")
		removed(t, l)
	}
}

func TestExampleSplitCIIsFinishedByAnotherRunnerOrByGC(t *testing.T) {
	l, s := newStoreLab(t)
	runner := func(job string) *lab {
		return fromExample(anotherMachine(t, l).With("AWS_ENDPOINT_URL="+s.proxy.Endpoint, "AWS_REGION="+storetest.Region),
			"ci-split", "results="+s.URL(job), "expires_after=1s")
	}
	first, second := runner("1"), runner("1")
	first.Apply().OK()
	second.WriteFile("terraform.tfstate", first.ReadFile("terraform.tfstate"))
	second.Destroy().OK()
	equal(t, "the report", s.Unpack(s.URL("1", "reports.tar.gz"))["result.txt"], "passed\n")

	killed, scheduled := runner("2"), anotherMachine(t, l)
	killed.Apply().OK()
	enginetest.Eventually(t, "it has expired", func() bool { return scheduled.CLI("ls").OK("EXPIRES").Says("expired") })
	scheduled.CLI("ls", "--json").OK(`"expires_after":"1s"`, `"expires_at":"`)
	scheduled.With(storetest.Env(aws.Credentials{})...).CLI("gc").Exits(3, "stays", "no credentials were found")
	scheduled.CLI("gc").OK("removed sandbox " + killed.ID("sandbox.job"))
	equal(t, "the report", s.Unpack(s.URL("2", "reports.tar.gz"))["result.txt"], "passed\n")
	removed(t, l)
	killed.Destroy().OK()
}

//go:build linux

package kubetests

import (
	"bufio"
	"cmp"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-sandbox/internal/enginetest"
)

// behind gives a lab whose every request to the API server goes to handle.
func (l lab) behind(handle func(w http.ResponseWriter, r *http.Request, api http.Handler)) lab {
	config, err := clientcmd.BuildConfigFromFlags("", l.kubeconfig)
	l.Must(err)
	config.NextProtos = []string{"http/1.1"}
	transport, err := rest.TransportFor(config)
	target, failure := url.Parse(config.Host)
	l.Must(cmp.Or(err, failure))
	api := httputil.NewSingleHostReverseProxy(target)
	api.Transport, api.FlushInterval, api.ErrorLog = transport, -1, log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, api) }))
	l.T.Cleanup(front.Close)
	name := l.kubeconfig + "-behind"
	l.WriteFile(name, `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": {"server": "`+front.URL+`"}}]}`)
	l.Lab = l.With("KUBECONFIG=" + name)
	return l
}

// cutAfter ends each exec's connection once it has carried so many bytes to the client.
type cutAfter struct {
	http.ResponseWriter
	bytes int
}

func (w cutAfter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w cutAfter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	return &shortConn{conn, w.bytes}, buffered, err
}

type shortConn struct {
	net.Conn
	left int
}

func (c *shortConn) Write(p []byte) (int, error) {
	if c.left -= len(p); c.left < 0 {
		return 0, cmp.Or(c.Close(), io.ErrClosedPipe)
	}
	return c.Conn.Write(p)
}

func TestThrottlingCutStreamsAndLackOfMemoryLoseNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, "baseline")
	l.create("--mode", "keep_alive", "--memory", "64m", "--export", "/workspace/work=out")
	sum := l.Sh(l.Name, "head -c 20000000 /dev/urandom > work; sha256sum < work")

	l.behind(func(w http.ResponseWriter, r *http.Request, api http.Handler) { api.ServeHTTP(cutAfter{w, 5 << 20}, r) }).CLI("rm", l.Name, "--yes").Exits(3, "the connection was cut")
	if _, err := os.Stat(l.Path("out/work")); err == nil {
		t.Error("a part of the file was published")
	}

	// The kernel kills the command, or with cgroup v2 the whole pod. It asks for 256 MiB and no more, in case no limit holds.
	before := l.usedSeconds()
	l.CLI("exec", l.Name, "sh", "-c", "x=x; for i in $(seq 28); do x=$x$x; done").Exits(137)
	if after := l.usedSeconds(); after < before {
		t.Errorf("its used time fell from %v to %v", before, after)
	}

	var calls atomic.Int32
	l.behind(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/exec") && calls.Add(1)%10 == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		api.ServeHTTP(w, r)
	}).CLI("rm", l.Name, "--yes").OK()
	l.equal("the work's checksum", l.Run("sh", "-c", "sha256sum < out/work").OK().Line(), sum)
	l.hasNothingLeft()
}

func TestItRunsInsideAPod(t *testing.T) {
	t.Parallel()
	l := newLab(t, "baseline")
	l.Kubectl("run", "runner", "--image", enginetest.Image, "--image-pull-policy=Never", "--env", "SANDBOX_HOST=kubernetes://"+l.Namespace, "--env", "SANDBOX_HELPER_IMAGE="+enginetest.Image, "--", "sleep", "600").OK()
	l.Kubectl("wait", "--for=condition=Ready", "pod/runner").OK()
	l.Kubectl("cp", enginetest.Binary, "runner:/tmp/tfsbx").OK()
	l.Kubectl("exec", "runner", "--", "/tmp/tfsbx", "run", "--rm", "--image", enginetest.Image, "--network", "bridge", "--", "sh", "-c", "echo $((6 * 7))").OK("42")
	l.hasNothingLeft()
}

//go:build linux

package kubetests

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/backendtest"
	"terraform-provider-sandbox/internal/backend/kube"
	"terraform-provider-sandbox/internal/enginetest"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	l := newLab(t, "baseline")
	newClient := func(_ *testing.T, owner string) backend.Backend {
		return kube.New(kube.Options{Namespace: l.Namespace, Owner: owner, Timeout: time.Minute, HelperImage: enginetest.Image, AllowOpenNetwork: true})
	}
	backendtest.Run(t, backendtest.Harness{
		Image: enginetest.Image, Client: newClient,
		StallableClient: func(t *testing.T, owner string) (backend.Backend, func() func()) {
			var stalled sync.RWMutex
			dial := func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, address)
				return stallable{conn, &stalled}, err
			}
			client := kube.New(kube.Options{Namespace: l.Namespace, Context: through(t, dial), Owner: owner, Timeout: time.Minute, HelperImage: enginetest.Image})
			return client, func() func() { stalled.Lock(); return stalled.Unlock }
		},
		// No other tool can start a sandbox here, so another client stands in for one.
		Start: func(t *testing.T, id, _ string) {
			client := newClient(t, "")
			r, err := client.FindRecord(t.Context(), backend.KindSandbox, id)
			l.Must(err)
			instance, err := client.Inspect(t.Context(), r)
			l.Must(err)
			l.Must(instance.Start(t.Context(), &record.Sandbox{ID: id, Spec: spec.Sandbox{Workdir: "/work"}, Disk: record.Disk{State: record.DiskReady}}))
		},
		Remove: func(t *testing.T, id, _ string) {
			if out, err := exec.Command("kubectl", "delete", "--namespace", l.Namespace, "--ignore-not-found", "--wait=false", "pod,pvc", id+"-disk").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
		},
		Around: func(t *testing.T, test func(*testing.T)) {
			if path.Base(t.Name()) == "Unreadable" {
				t.Skip("that needs a mount, and there are none")
			}
			test(t)
		},
	})
}

// newProxy gives the URL of an HTTP proxy on an address of this host.
func newProxy(t *testing.T, ip string, dial func(*http.Request) (net.Conn, error)) string {
	listener, err := net.Listen("tcp", ip+":0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			server, err := dial(r)
			if err != nil {
				return
			}
			client, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
			go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
		}))
	}()
	return "http://" + listener.Addr().String()
}

// through adds a context to the kubeconfig, whose connections dial makes.
func through(t *testing.T, dial func(context.Context, string, string) (net.Conn, error)) string {
	proxy := newProxy(t, "127.0.0.1", func(r *http.Request) (net.Conn, error) { return dial(r.Context(), "tcp", r.Host) })
	name, file := enginetest.Unique("proxied"), os.Getenv("KUBECONFIG")
	config, err := clientcmd.LoadFromFile(file)
	if err == nil {
		config.Clusters[name], config.Contexts[name] = config.Clusters["private"].DeepCopy(), config.Contexts["private"].DeepCopy()
		config.Clusters[name].ProxyURL, config.Contexts[name].Cluster = proxy, name
		// Other tests are reading it.
		err = cmp.Or(clientcmd.WriteToFile(*config, file+".new"), os.Rename(file+".new", file))
	}
	if err != nil {
		t.Fatal(err)
	}
	return name
}

type stallable struct {
	net.Conn
	stalled *sync.RWMutex
}

func (c stallable) Write(p []byte) (int, error) {
	c.stalled.RLock()
	defer c.stalled.RUnlock()
	return c.Conn.Write(p)
}

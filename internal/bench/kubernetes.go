//go:build unix

package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

// clusterBenchmarks take the place of the others under scripts/with-cluster.sh.
var clusterBenchmarks = []benchmark{{"kube-lab", 5, labBesideKubectl}, {"kube-fleet", 3, fleetBesideKubectl}, {"kube-calls", 1, callsAtScale}}

// kubectl runs a script in which k is kubectl in the lab's namespace.
func kubectl(l *enginetest.Lab, script string) string {
	return l.Run("sh", "-ec", `k() { kubectl --namespace $NAMESPACE "$@"; }; `+script).OK().Stdout
}

// writePeers describes n pods, each with a claim, that exit at once on TERM.
func writePeers(l *enginetest.Lab, n int) {
	var objects strings.Builder
	for i := range n {
		fmt.Fprintf(&objects, `---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: peer-%d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: peer-%[1]d}, spec: {volumes: [{name: disk, persistentVolumeClaim: {claimName: peer-%[1]d}}],
  containers: [{name: main, image: %q, imagePullPolicy: Never, command: [sh, -c, "trap exit TERM; sleep 3600 & wait"], volumeMounts: [{name: disk, mountPath: /tmp}]}]}}
`, i, enginetest.Image)
	}
	l.WriteFile("peers.yaml", objects.String())
}

const (
	startPeers  = `k create --validate=false -f peers.yaml; k wait --for=condition=Ready --timeout=10m pods --all; `
	removePeers = `k delete -f peers.yaml`
)

func labBesideKubectl(r *run) []row {
	theirs := enginetest.NewClusterLab(r)
	writePeers(theirs, 1)
	byHand := func() time.Duration {
		return timed(func() {
			kubectl(theirs, startPeers+`k exec peer-0 -- sh -c 'echo kept > /tmp/note'; k cp peer-0:/tmp/note note; grep kept note; `+removePeers)
		})
	}
	return []row{r.inTurn(labCycle(enginetest.NewClusterLab(r).Config(labConfig)), byHand).row("the lab on Kubernetes", "`kubectl` with a pod and a claim", 1.5)}
}

func fleetBesideKubectl(r *run) []row {
	n, theirs := r.sizes.fleet, enginetest.NewClusterLab(r)
	writePeers(theirs, n)
	byHand := func() time.Duration {
		return timed(func() { kubectl(theirs, startPeers+"k get -f peers.yaml; "+removePeers) })
	}
	times := r.inTurn(fleetCycle(enginetest.NewClusterLab(r).Config(fleetConfig(n))), byHand)
	return []row{times.row(fmt.Sprintf("apply, plan and destroy of %d sandboxes on Kubernetes", n), "`kubectl`", 1.2)}
}

// counted gives a lab whose calls on the API server are counted.
func counted(l *enginetest.Lab) (*enginetest.Lab, *atomic.Int64) {
	proxy, address := l.Start("kubectl", "proxy", "--port=0", "--reject-paths=^$"), ""
	enginetest.Eventually(l.T, "kubectl's proxy to listen", func() (found bool) {
		_, address, found = strings.Cut(proxy.Output(), "serve on ")
		return found
	})
	api, calls := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.Fields(address)[0]}), new(atomic.Int64)
	api.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { calls.Add(1); api.ServeHTTP(w, r) }))
	l.T.Cleanup(front.Close)
	l.WriteFile("kubeconfig", `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": {"server": "`+front.URL+`"}}]}`)
	return l.With("KUBECONFIG=" + l.Path("kubeconfig")), calls
}

func callsAtScale(r *run) []row {
	measure := func(n int) (each [3]float64, bytes int) {
		plain := enginetest.NewClusterLab(r)
		l, calls := counted(plain)
		l = l.Config(fleetConfig(n))
		for step, do := range []func(...string) enginetest.Result{l.Apply, l.Plan, l.Destroy} {
			do().OK()
			if each[step] = float64(calls.Swap(0)) / float64(n); step == 0 {
				bytes = len(kubectl(plain, `for kind in configmaps persistentvolumeclaims pods; do
					k get --raw "/api/v1/namespaces/$NAMESPACE/$kind?labelSelector=terraform-provider-sandbox/id"; done`)) / n
			}
		}
		return each, bytes
	}
	few, many := max(r.sizes.fleet/5, 1), r.sizes.fleet*2
	small, _ := measure(few)
	large, bytes := measure(many)
	rows := []row{{name: "a running sandbox's three objects, as JSON", ours: fmt.Sprintf("%.0f KiB", float64(bytes)/1024), target: "under 64 KiB", met: bytes < 64<<10, rounds: 1}}
	for step, name := range []string{"an apply", "a plan", "a destroy"} {
		ratio := large[step] / small[step]
		rows = append(rows, row{
			name: fmt.Sprintf("API calls for each of %d sandboxes in %s", many, name), ours: fmt.Sprintf("%.0f", large[step]),
			peer: fmt.Sprintf("%.0f, among %d", small[step], few), ratio: fmt.Sprintf("%.2f", ratio), target: "at most 1.1", met: ratio <= 1.1, rounds: 1,
		})
	}
	return rows
}

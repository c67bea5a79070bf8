//go:build linux

package kubetests

import (
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestWhatCannotStartIsReportedWithTheClustersReason(t *testing.T) {
	t.Parallel()
	l := newLab(t, "baseline")
	const config = `resource "sandbox" "lab" {
  image = local.image
  # more
}`
	with := func(more string) *enginetest.Lab { return l.Config(config).Edit("# more", more) }
	with(`mounts = [{ source = "/", target = "/host" }]`).Plan().Fails("Mounts cannot be used on Kubernetes")
	with(`network = "other"`).Apply().Fails(`no sandbox_network is named "other"`)
	with(`kubernetes = { storage_class = "absent" }`).Apply().Fails("Pod not scheduled", `"absent" not found`)
	l.CLI("create", "--image", "localhost:1/absent:1").Fails("Image pull failed", "connection refused", "image_pull_secrets")
	l.Kubectl("create", "quota", "none", "--hard=persistentvolumeclaims=0").OK()
	l.Kubectl("wait", "--for=jsonpath={.status.hard.persistentvolumeclaims}=0", "quota/none").OK()
	l.CLI("create", "--image", enginetest.Image).Fails("exceeded quota")
	l.hasNothingLeft()
	l.Kubectl("delete", "rolebinding", "user").OK()
	enginetest.Eventually(t, "it names the Role", func() bool { return l.CLI("ls").Says("Ask for the Role") })
}

func TestNoNetworkIsRefusedUntilTheClusterEnforcesIt(t *testing.T) {
	t.Parallel()
	l := newLab(t, "baseline")
	l.Lab = l.With("SANDBOX_ALLOW_OPEN_NETWORK=")
	create := []string{"create", "--image", enginetest.Image, "--mode", "stopped"}
	l.CLI(create...).Fails("Network would be open", "still reached another")
	l.Kubectl("wait", "--for=delete", "pods", "--all").OK()

	// The test stands in for a network plugin, and cuts off each pod that the policy selects.
	creating := l.Start(enginetest.Binary, create...)
	var selected []string
	enginetest.Eventually(t, "the probe is under the policy", func() bool {
		labels := l.Kubectl("get", "networkpolicy", "--output=go-template={{range .items}}{{range $k, $v := .spec.podSelector.matchLabels}}{{$k}}={{$v}}{{end}}{{end}}").Line()
		listed := l.Kubectl("get", "pods", "--selector="+labels, `--output=jsonpath={range .items[*]}{.metadata.name} {.status.podIP} {end}`).Line()
		selected = strings.Fields(listed)
		return strings.HasPrefix(listed, "sbx-probe")
	})
	l.Cluster("on", l.nodeOf(selected[0]), "sh", "-c",
		`for ns in /run/netns/*; do if nsenter --net=$ns ip address | grep -qF " $0/"; then nsenter --net=$ns ip link set eth0 down; fi; done`, selected[1]).OK()
	creating.Wait().OK().Lacks("open")
	l.Kubectl("get", "configmap", "sbx-isolation").OK()
}

// TestSilenceIsNeverAbsence takes the whole cluster, so it runs before the others.
func TestSilenceIsNeverAbsence(t *testing.T) {
	l := newLab(t, "baseline")
	pod := l.create("--mode", "keep_alive", "--export", "/workspace/work=out")
	l.Sh(l.Name, "echo kept > work")
	node, before := l.nodeOf(pod), l.usedSeconds()
	for _, part := range [][]string{{"node", node}, {"api"}} {
		func() {
			l.Cluster(part[0], append(part[1:], "stop")...).OK()
			defer func() { l.Cluster(part[0], append(part[1:], "start")...).OK() }()
			l.CLI("rm", l.Name, "--yes").Exits(5, "did not answer")
			l.CLI("gc").Exits(5).Lacks("removed")
		}()
	}
	if after := l.usedSeconds(); after <= before {
		t.Errorf("its used time went from %v to %v", before, after)
	}
	l.CLI("rm", l.Name, "--yes").OK()
	l.equal("the work", l.ReadFile("out/work"), "kept\n")
}

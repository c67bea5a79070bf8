//go:build linux

package kubetests

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPodIsPlacedAsItsSandboxSays(t *testing.T) {
	t.Parallel()
	l := newLab(t, "baseline")
	l.WriteFile("class.json", `{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "`+l.Namespace+`"}, "handler": "runc"}`)
	l.Kubectl("create", "--validate=false", "--filename", "class.json").OK()
	l.Kubectl("create", "serviceaccount", "worker").OK()
	nodes := strings.Fields(l.Kubectl("get", "nodes", "--output=jsonpath={.items[*].metadata.name}").OK().Line())
	node := nodes[len(nodes)-1]
	l.Config(fmt.Sprintf(`
resource "sandbox" "lab" {
  name       = local.name
  image      = local.image
  mode       = "keep_alive"
  disposable = true
  runtime    = %q
  kubernetes = {
    node_selector      = { "kubernetes.io/hostname" = %q }
    tolerations        = [{ key = "labs", operator = "Equal", value = "yes", effect = "NoSchedule" }]
    service_account    = "worker"
    image_pull_secrets = ["registry"]
  }
}`, l.Namespace, node)).Apply().OK()
	for field, want := range map[string]string{
		"nodeName":                             node,
		`nodeSelector.kubernetes\.io/hostname`: node,
		"runtimeClassName":                     l.Namespace,
		"serviceAccountName":                   "worker",
		"imagePullSecrets[*].name":             "registry",
		`tolerations[?(@.key=="labs")]['operator','value','effect']`: "Equal yes NoSchedule",
	} {
		running := l.Kubectl("get", "pods", "--field-selector=status.phase=Running", "--output=jsonpath={.items[0].spec."+field+"}")
		l.equal(field, running.OK().Line(), want)
	}
	l.Destroy().OK()
	l.hasNothingLeft()
}

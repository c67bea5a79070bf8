//go:build unix

package enginetest

import (
	"os"
	"path/filepath"
	"sync"
)

// ClusterDir is that of the private cluster in whose network this process runs, or "".
func ClusterDir() string { return os.Getenv("SANDBOX_TEST_CLUSTER") }

// Cluster runs an action of scripts/cluster.sh on that cluster.
func (l *Lab) Cluster(action string, args ...string) Result {
	l.T.Helper()
	return l.Run(filepath.Join(Repo(), "scripts", "cluster.sh"), append([]string{action, ClusterDir()}, args...)...)
}

var loadImage sync.Once

// NewClusterLab makes a lab whose host is a namespace of its own, which is also in $NAMESPACE. It acts as the cluster's administrator.
func NewClusterLab(t T) (l *Lab, namespace string) {
	t.Helper()
	l, namespace = NewLab(t), Unique("ns")
	l = l.With("KUBECONFIG="+os.Getenv("KUBECONFIG"), "NAMESPACE="+namespace,
		"SANDBOX_HOST=kubernetes://"+namespace, "SANDBOX_HELPER_IMAGE="+Image, "SANDBOX_ALLOW_OPEN_NETWORK=true")
	loadImage.Do(func() {
		root := filepath.Join(ClusterDir(), "root.tar")
		l.WriteFile(root, string(ImageRoot))
		l.Cluster("load", Image, root).OK()
	})
	l.Run("kubectl", "create", "namespace", namespace).OK()
	t.Cleanup(func() { _ = l.Command("kubectl", "delete", "namespace", namespace, "--wait=false").Run() })
	l.Run("kubectl", "--namespace", namespace, "wait", "--for=create", "serviceaccount/default").OK()
	return l, namespace
}

// LeftInCluster names the objects of sandboxes, workspaces, templates and networks in a cluster lab's namespace.
func (l *Lab) LeftInCluster(namespace string) string {
	l.T.Helper()
	return l.Run("kubectl", "--namespace", namespace, "get", "configmaps,secrets,pvc,pods,services", "--output=name",
		"--selector=terraform-provider-sandbox/role in (sandbox,workspace,template,disk,part,run,gateway,network)").OK().Stdout
}

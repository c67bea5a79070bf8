//go:build unix

package enginetest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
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
func NewClusterLab(t T) *Lab {
	t.Helper()
	l := NewLab(t)
	l.Namespace = Unique("ns")
	l = l.With("KUBECONFIG="+os.Getenv("KUBECONFIG"), "NAMESPACE="+l.Namespace,
		"SANDBOX_HOST=kubernetes://"+l.Namespace, "SANDBOX_HELPER_IMAGE="+Image, "SANDBOX_ALLOW_OPEN_NETWORK=true")
	loadImage.Do(func() {
		root := filepath.Join(ClusterDir(), "root.tar")
		l.WriteFile(root, string(ImageRoot))
		l.Cluster("load", Image, root).OK()
	})
	l.Kubectl("create", "namespace", l.Namespace).OK()
	t.Cleanup(func() { _ = l.Command("kubectl", "delete", "namespace", l.Namespace, "--wait=false").Run() })
	l.Kubectl("wait", "--for=create", "serviceaccount/default").OK()
	return l
}

// NewLabOnEither makes a lab on the cluster if this process runs in one, and otherwise on the engine.
func NewLabOnEither(t T) *Lab {
	t.Helper()
	if ClusterDir() != "" {
		return NewClusterLab(t)
	}
	return NewLab(t)
}

// Kubectl acts in the lab's namespace, as the cluster's administrator.
func (l *Lab) Kubectl(args ...string) Result {
	l.T.Helper()
	return l.Run("kubectl", append([]string{"--kubeconfig", os.Getenv("KUBECONFIG"), "--namespace", l.Namespace}, args...)...)
}

// LeftInCluster names the objects of sandboxes, workspaces, templates and networks in a cluster lab's namespace.
func (l *Lab) LeftInCluster() string {
	l.T.Helper()
	return l.inCluster("configmaps,secrets,pvc,pods,services", "sandbox,workspace,template,disk,part,run,gateway,network")
}

const roleLabel = "terraform-provider-sandbox/role"

func (l *Lab) inCluster(kinds, roles string) string {
	l.T.Helper()
	return l.Kubectl("get", kinds, "--output=name", "--selector="+roleLabel+" in ("+roles+")").OK().Stdout
}

// ownedInCluster gives what stands for the engine's objects of a role, or for its containers.
func (l *Lab) ownedInCluster(role string) []string {
	l.T.Helper()
	switch role {
	case "":
		return strings.Fields(l.inCluster("pvc,pods", "disk,run,gateway"))
	case "snapshot", "workdir":
		return slices.DeleteFunc(strings.Fields(l.inCluster("pvc", "part")), func(name string) bool { return !strings.Contains(name, role) })
	case "record":
		role = "sandbox"
	}
	return strings.Fields(l.inCluster("configmaps", role))
}

// Pod names a sandbox's pod, and its claim.
func (l *Lab) Pod(sandbox string) string {
	l.T.Helper()
	return l.Ls(sandbox).ID + "-disk"
}

// inspectPod describes a sandbox's latest run, if that still has its pod. Its times are whole seconds.
func (l *Lab) inspectPod(sandbox string) (c Container) {
	l.T.Helper()
	var pod struct {
		Metadata struct{ Labels map[string]string }
		Status   struct {
			ContainerStatuses []struct {
				State struct {
					Terminated *struct{ StartedAt, FinishedAt time.Time }
				}
			}
		}
	}
	if found := l.Kubectl("get", "pod", l.Pod(sandbox), "--ignore-not-found", "--output=json").OK().Stdout; found != "" {
		l.Must(json.Unmarshal([]byte(found), &pod))
	}
	if pod.Metadata.Labels[roleLabel] != "run" {
		return c
	}
	c.State.Running = true
	for _, status := range pod.Status.ContainerStatuses {
		if ended := status.State.Terminated; ended != nil {
			c.State.Running, c.State.StartedAt, c.State.FinishedAt = false, ended.StartedAt, ended.FinishedAt
		}
	}
	return c
}

// VolumeOf gives the directory, on this machine, that has a claim's files.
func (l *Lab) VolumeOf(claim string) string {
	l.T.Helper()
	node, number, _ := strings.Cut(l.Kubectl("get", "pvc", claim, "--output=jsonpath={.spec.volumeName}").OK().Line(), "-")
	return filepath.Join(ClusterDir(), "cluster", node, "lib", "volumes", number, "root")
}

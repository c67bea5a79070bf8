//go:build linux

package kubetests

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/backend/kube"
	"terraform-provider-sandbox/internal/enginetest"
)

func TestMain(m *testing.M) {
	stop, err := enginetest.Start()
	if err == nil {
		err = loadImage()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "FAIL: these tests need a cluster of their own: %v\nRun them with `make test-kubernetes`, which starts one.\n", err)
		os.Exit(1)
	}
	defer stop()
	m.Run()
}

func clusterScript() string { return filepath.Join(enginetest.Repo(), "scripts", "cluster.sh") }
func clusterDir() string    { return os.Getenv("SANDBOX_TEST_CLUSTER") }

func loadImage() error {
	root := filepath.Join(clusterDir(), "root.tar")
	if clusterDir() == "" {
		return errors.New("SANDBOX_TEST_CLUSTER is not set")
	} else if err := os.WriteFile(root, enginetest.ImageRoot, 0o600); err != nil {
		return err
	}
	if out, err := exec.Command(clusterScript(), "load", clusterDir(), enginetest.Image, root).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// lab is a namespace of its own, and a user who has only the documented Role there.
type lab struct {
	*enginetest.Lab
	namespace, kubeconfig string
}

// newLab takes a Pod Security level.
func newLab(t *testing.T, level string) lab {
	t.Helper()
	l := lab{Lab: enginetest.NewLab(t), namespace: enginetest.Unique("ns")}
	l.kubeconfig = filepath.Join(l.Home, "kubeconfig")
	l.kubectl("create", "namespace", l.namespace).OK()
	t.Cleanup(func() { _ = exec.Command("kubectl", "delete", "namespace", l.namespace, "--wait=false").Run() })
	l.kubectl("label", "namespace", l.namespace, "pod-security.kubernetes.io/enforce="+level).OK()
	l.kubectl("create", "--validate=false", "--filename", filepath.Join(enginetest.Repo(), "examples", "kubernetes-role.yaml")).OK()
	l.kubectl("create", "rolebinding", "user", "--role=sandbox-user", "--serviceaccount="+l.namespace+":default").OK()
	var token enginetest.Result
	enginetest.Eventually(t, "the namespace has its account", func() bool { token = l.kubectl("create", "token", "default"); return token.Code == 0 })
	admin, _, _ := strings.Cut(l.ReadFile(filepath.Join(clusterDir(), "cluster", "pki", "admin.kubeconfig")), "      client-certificate-data")
	l.WriteFile(l.kubeconfig, admin+"      token: "+token.Line()+"\n")
	l.Lab = l.With("KUBECONFIG="+l.kubeconfig, "SANDBOX_HOST="+kube.Scheme+l.namespace, "SANDBOX_HELPER_IMAGE="+enginetest.Image, "SANDBOX_ALLOW_OPEN_NETWORK=true")
	return l
}

// kubectl acts as the cluster's administrator.
func (l lab) kubectl(args ...string) enginetest.Result {
	l.T.Helper()
	return l.Run("kubectl", append([]string{"--kubeconfig", os.Getenv("KUBECONFIG"), "--namespace", l.namespace}, args...)...)
}

func (l lab) cluster(action string, args ...string) enginetest.Result {
	l.T.Helper()
	return l.Run(clusterScript(), append([]string{action, clusterDir()}, args...)...)
}

// create gives the name of the sandbox's claim and pod.
func (l lab) create(flags ...string) string {
	l.T.Helper()
	var made struct{ ID string }
	l.Must(json.Unmarshal([]byte(l.CLI(append([]string{"create", l.Name, "--json", "--image", enginetest.Image}, flags...)...).OK().Stdout), &made))
	return made.ID + "-disk"
}

func (l lab) usedSeconds() float64 {
	l.T.Helper()
	var listed struct {
		Sandboxes []struct {
			Used float64 `json:"used_seconds"`
		}
	}
	l.Must(json.Unmarshal([]byte(l.CLI("ls", l.Name, "--json").OK().Stdout), &listed))
	return listed.Sandboxes[0].Used
}

func (l lab) hasNothingLeft() {
	l.T.Helper()
	for _, role := range []string{"sandbox", "workspace", "template", "disk", "part", "run", "gateway", "network"} {
		l.equal("what is left with the role "+role, l.kubectl("get", "configmaps,secrets,pvc,pods,services", "--output=name", "--selector=terraform-provider-sandbox/role="+role).OK().Stdout, "")
	}
}

func (l lab) equal(what, got, want string) {
	l.T.Helper()
	if got != want {
		l.T.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

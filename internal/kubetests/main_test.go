//go:build linux

package kubetests

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestMain(m *testing.M) {
	stop, err := enginetest.Start()
	if err == nil && enginetest.ClusterDir() == "" {
		err = errors.New("SANDBOX_TEST_CLUSTER is not set")
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "FAIL: these tests need a cluster of their own: %v\nRun them with `make test-kubernetes`, which starts one.\n", err)
		os.Exit(1)
	}
	defer stop()
	m.Run()
}

// lab is a namespace of its own, and a user who has only the documented Role there.
type lab struct {
	*enginetest.Lab
	kubeconfig string
}

// newLab takes a Pod Security level.
func newLab(t *testing.T, level string) lab {
	t.Helper()
	l := lab{Lab: enginetest.NewClusterLab(t)}
	l.kubeconfig = filepath.Join(l.Home, "kubeconfig")
	l.Kubectl("label", "namespace", l.Namespace, "pod-security.kubernetes.io/enforce="+level).OK()
	l.Kubectl("create", "--validate=false", "--filename", filepath.Join(enginetest.Repo(), "examples", "kubernetes-role.yaml")).OK()
	l.Kubectl("create", "rolebinding", "user", "--role=sandbox-user", "--serviceaccount="+l.Namespace+":default").OK()
	token := l.Kubectl("create", "token", "default").OK()
	admin, _, _ := strings.Cut(l.ReadFile(filepath.Join(enginetest.ClusterDir(), "cluster", "pki", "admin.kubeconfig")), "      client-certificate-data")
	l.WriteFile(l.kubeconfig, admin+"      token: "+token.Line()+"\n")
	l.Lab = l.With("KUBECONFIG=" + l.kubeconfig)
	return l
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
	l.equal("what is left", l.LeftInCluster(), "")
}

func (l lab) equal(what, got, want string) {
	l.T.Helper()
	if got != want {
		l.T.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

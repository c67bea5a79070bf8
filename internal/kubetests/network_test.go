//go:build linux

package kubetests

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// controlIP is where pods reach this process, which runs in the private cluster's network.
const controlIP = "10.96.0.1"

func TestAGatewayInAPodOfItsOwnHoldsTheRulesAndTheSecret(t *testing.T) {
	t.Parallel()
	l := newLab(t, "restricted")
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{"first-key": "first", "second-key": "second"}[r.Header.Get("Key")], " heard")
	}))
	t.Cleanup(api.Close)
	l.WriteFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})))
	// The cluster has no DNS, so the gateway goes through a proxy, which leads every name to that server.
	proxy := newProxy(t, controlIP, func(*http.Request) (net.Conn, error) { return net.Dial("tcp", api.Listener.Addr().String()) })
	l.With("CGO_ENABLED=0").Run("go", "build", "-C", filepath.Join(enginetest.Repo(), "internal/acceptance/testdata/get"), "-buildvcs=false", "-o", l.Path("programs/get")).OK()
	l.Lab = l.With("SANDBOX_EGRESS_PROXY="+proxy, "SANDBOX_EGRESS_CA_FILE="+l.Path("ca.pem"))
	l.Config(`
resource "sandbox" "lab" {
  name       = local.name
  image      = local.image
  mode       = "keep_alive"
  disposable = true
  source     = { directory = "programs" }
  egress     = { allow = ["example.com", "other.test"] }
}
resource "sandbox_secret" "key" {
  sandbox_id       = sandbox.lab.id
  env              = "KEY"
  hosts            = ["example.com"]
  value_wo         = "first-key"
  value_wo_version = 1
}`).Apply().OK()
	const get, getDirectly = "./get https://example.com", "env -u HTTPS_PROXY -u https_proxy ./get https://example.com"
	l.equal("the answer", l.Sh(l.Name, get), "first heard")
	l.equal("the answer to a program that knows no proxy", l.Sh(l.Name, getDirectly), "first heard")
	l.equal("the variable", l.Sh(l.Name, "echo $KEY"), l.Attr("sandbox_secret.key", "placeholder"))
	l.Kubectl("get", "pods,configmaps,pvc", "--selector=terraform-provider-sandbox/role!=supervisor", "--output=yaml").OK().Lacks("first-key")

	l.Edit(`, "other.test"`, "").Edit(`"first-key"`, `"second-key"`).Edit("version = 1", "version = 2").Apply().OK()
	l.CLI("exec", l.Name, "./get", "https://other.test").Fails("other.test:443 is not allowed")
	l.equal("the answer with a new key", l.Sh(l.Name, get), "second heard")

	gateway := l.ID("sandbox.lab") + "-gateway"
	stranger, err := net.Dial("tcp", net.JoinHostPort(l.addressOf(gateway), fmt.Sprint(wire.GatewayPort)))
	l.Must(err)
	defer stranger.Close()
	fmt.Fprintf(stranger, "%s\nGET %sexample.com HTTP/1.0\r\n\r\n", strings.Repeat("A", 26), wire.PortsPath)
	answer, _ := io.ReadAll(stranger)
	l.equal("the answer to a client that is not its sandbox", string(answer), "")
	id := l.ID("sandbox.lab")
	l.equal("the policies", l.allowed(), fmt.Sprintf("in: gateway %s, run %[1]s\nout: run %[1]s, gateway %[1]s\n", id))

	l.CLI("stop", l.Name).OK()
	l.Kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/"+gateway).OK()
	l.CLI("egress", l.Name).OK("other.test", "denied")
	l.CLI("start", l.Name).OK()
	l.Kubectl("delete", "pod", gateway).OK()
	l.equal("the answer through a new gateway", l.Sh(l.Name, get), "second heard")
	l.CLI("egress", l.Name).OK("other.test", "denied")
	l.Destroy().OK()
	l.hasNothingLeft()
}

func (l lab) addressOf(pod string) string {
	return l.Kubectl("get", "pod", pod, "--output=jsonpath={.status.podIP}").OK().Line()
}

// allowed gives, for each rule of the namespace's policies, the pods that it is for and those at the other end.
func (l lab) allowed() string {
	const pods = `{{index .podSelector.matchLabels "terraform-provider-sandbox/role"}} ` +
		`{{or (index .podSelector.matchLabels "terraform-provider-sandbox/id") (index .podSelector.matchLabels "terraform-provider-sandbox/network")}}`
	return l.Kubectl("get", "networkpolicies", "--output=go-template="+`{{define "pods"}}`+pods+`{{end}}{{range .items}}{{$own := .spec}}`+
		`{{range .spec.ingress}}in: {{template "pods" $own}}{{range .from}}, {{template "pods" .}}{{end}}{{"\n"}}{{end}}`+
		`{{range .spec.egress}}out: {{template "pods" $own}}{{range .to}}, {{template "pods" .}}{{end}}{{"\n"}}{{end}}{{end}}`).OK().Stdout
}

func TestSandboxesOnANetworkFindEachOtherByName(t *testing.T) {
	t.Parallel()
	l := newLab(t, "baseline")
	l.Config(`
resource "sandbox_network" "lab" {}
resource "sandbox" "lab" {
  for_each   = toset(["app", "db"])
  name       = "the-${each.key}"
  image      = local.image
  mode       = "keep_alive"
  disposable = true
  network    = sandbox_network.lab.name
  aliases    = [each.key]
  files      = { "/srv/who" = { content = each.key } }
  service    = ["httpd", "-f", "-p", "8080", "-h", "/srv"]
  ready      = { port = 8080 }
}`).Apply().OK()
	l.equal("the database's answer", l.Sh("the-app", "wget -qO- db:8080/who"), "db")
	l.equal("the application's answer", l.Sh("the-db", "wget -qO- the-app:8080/who"), "app")
	l.CLI("exec", "the-app", "wget", "-qO-", "nobody:8080").Fails("bad address")
	network := l.Kubectl("get", "pods", "--selector=terraform-provider-sandbox/isolated=true,terraform-provider-sandbox/role=run",
		`--output=jsonpath={.items[1].metadata.labels.terraform-provider-sandbox/network}`).OK().Line()
	l.equal("the policies", l.allowed(), fmt.Sprintf("in: run %s, run %[1]s\nout: run %[1]s, run %[1]s\n", network))

	// Its next pod has another address.
	l.CLI("stop", "the-db").OK()
	l.Apply().OK()
	l.equal("the database's answer after a stop", l.Sh("the-app", "wget -qO- db:8080/who"), "db")
	l.Destroy().OK()
	l.hasNothingLeft()
	enginetest.Eventually(t, "its policies have gone", func() bool { return l.allowed() == "" })
}

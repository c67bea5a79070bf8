package acceptance

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

// internet is an outside whose web server notes what it hears.
type internet struct {
	*enginetest.Outside
	*http.ServeMux
	mu    sync.Mutex
	heard []string
}

func newInternet(t *testing.T) (*lab, *internet) {
	t.Helper()
	needRoot(t)
	if enginetest.OnPodman() {
		t.Skip("this test gives its engine a DNS server with a flag of Docker's")
	}
	t.Parallel()
	web := &internet{Outside: enginetest.StartOutside(t), ServeMux: http.NewServeMux()}
	web.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "hello from %s, key %s\n", r.Host, r.Header.Get("Key"))
	})
	web.ServeWeb(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		web.hear(strings.TrimSpace(r.Host + " " + r.Header.Get("Key") + password))
		web.ServeHTTP(w, r)
	}))
	l := web.Lab(t)
	l.WriteFile("ca.pem", web.Authority)
	return l, web
}

func (i *internet) hear(what string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.heard = append(i.heard, what)
}

// hasHeard requires just these since the last time, in any number and order.
func (i *internet) hasHeard(t *testing.T, want ...string) {
	t.Helper()
	i.mu.Lock()
	defer i.mu.Unlock()
	got := slices.Compact(slices.Sorted(slices.Values(i.heard)))
	i.heard = nil
	equal(t, "what the outside has heard", strings.Join(got, "; "), strings.Join(want, "; "))
}

func inSandbox(l *lab, script string) result {
	l.T.Helper()
	return l.CLI("exec", l.Name, "--", "sh", "-c", script)
}

func egressConfig(egress string) string {
	return strings.Replace(scratchConfig, "# sandbox", "mode = \"keep_alive\"\negress = "+egress+"\n# sandbox", 1)
}

const noProxy = "unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY; "

func TestEgressFailsClosedAndComesBack(t *testing.T) {
	l, web := newInternet(t)
	const get = "wget -qO- http://api.test/"
	l.Config(egressConfig(`{ allow = ["api.test"] }`)).Apply().OK()
	gateway := l.ID("sandbox.lab") + "-gateway"
	// A plain exec brings nothing back.
	isClosed := func() {
		t.Helper()
		l.Docker("exec", l.Name, "sh", "-c", get).Fails("gateway is down")
		l.Docker("exec", l.Name, "sh", "-c", "touch /.sandbox-gateway/socket").Fails("Read-only")
		web.hasHeard(t)
	}
	comesBack := func() {
		t.Helper()
		inSandbox(l, get+"; "+noProxy+get).OK("hello from api.test")
		web.hasHeard(t, "api.test")
	}
	comesBack()
	l.Docker("kill", gateway).OK()
	isClosed()
	l.Plan().Exits(2)
	comesBack()
	l.Plan().OK()
	l.Docker("rm", "--force", gateway).OK()
	comesBack()

	web.Restart()
	l.Docker("start", l.Name).OK()
	isClosed()
	comesBack()
	l.CLI("stop", l.Name).OK()
	l.AwaitStop(gateway)
	l.CLI("egress", l.Name).OK("api.test:80 allowed")

	l.CLI("fork", l.Name, l.Name+"-fork").OK()
	equal(t, "the fork's answer", l.Sh(l.Name+"-fork", get), "hello from api.test, key ")
	l.CLI("rm", l.Name+"-fork", "--yes").OK()
	l.Destroy().OK()
	removed(t, l)
	none(t, "volumes of gateways", l.Owned("volume", "gateway"))

	// What a kill leaves of a sandbox whose record has gone.
	l.Apply().OK()
	id := l.ID("sandbox.lab")
	l.Docker("rm", "--force", l.Name, id+"-gateway").OK()
	l.Docker("volume", "rm", id+"-record").OK()
	l.CLI("gc").OK(id + "-vault")
	none(t, "volumes of gateways", l.Owned("volume", "gateway"))
}

func TestRulesChangeInPlaceAndAreReportedAndSuggested(t *testing.T) {
	l, web := newInternet(t)
	closed := make(chan struct{})
	web.ServeTCP(":5432", func(conn net.Conn) {
		web.hear("database")
		fmt.Fprintln(conn, "welcome")
		_, _ = io.Copy(io.Discard, conn)
		close(closed)
	})
	l.Config(egressConfig(`{ allow = ["https://api.test/v1"] }`)).Plan().Fails(`Write "api.test"`)
	l.Config(egressConfig(`{}`)).Edit("# sandbox", `network = "bridge"`).Plan().Fails("Egress needs a closed network")
	l.Config(egressConfig(`{ allow = ["db.test:5432"] }`)).Apply().OK()
	began := l.Inspect(l.Name).State.StartedAt
	held := l.Start(enginetest.Binary, "exec", l.Name, "--", "sh", "-c", "sleep 1000 | nc db.test 5432")
	enginetest.Eventually(t, "the database has answered", func() bool { return strings.Contains(held.Output(), "welcome") })
	for range 3 {
		inSandbox(l, "wget -qO- http://api.test/").Fails("403")
	}

	// The new rules are not known until the apply.
	l.Config(egressConfig(`{ deny = [terraform_data.rule.output], mode = "report" }`) + `resource "terraform_data" "rule" { input = "DB.test." }`)
	l.Apply().OK("1 added, 1 changed, 0 destroyed")
	<-closed
	equal(t, "when it started", l.Inspect(l.Name).State.StartedAt, began)
	web.Resolve("inside.test", enginetest.PrivateIP)
	inSandbox(l, "wget -qO- http://new.test/; wget -qO- http://inside.test/; "+noProxy+"wget -qO- http://direct.test/").OK("new.test", "403", "direct.test")
	web.hasHeard(t, "database", "direct.test", "new.test")
	l.CLI("egress", l.Name).OK("api.test:80 denied 3", "db.test:5432 allowed 1", "new.test:80 reported 1")
	equal(t, "the suggestion", l.CLI("egress", l.Name, "--suggest").OK().Stdout, "allow = [\n  \"api.test\",\n  \"direct.test\",\n  \"inside.test\",\n  \"new.test\",\n]\n")
	l.CLI("stop", l.Name).OK()
	l.Config(scratchConfig).Plan().Exits(2, "must be replaced")
	id := l.ID("sandbox.lab")
	l.Destroy().OK()
	l.CLI("journal", id, "--json").OK(`"kind":"egress_denied"`, `"host":"api.test","port":80`, `"count":3`)
}

func TestATemplateIsBuiltThroughItsOwnEgressAndAProxy(t *testing.T) {
	l, web := newInternet(t)
	web.ServeTCP(":3128", func(conn net.Conn) {
		in := bufio.NewReader(conn)
		request, _ := http.ReadRequest(in)
		web.hear(request.Method + " " + request.Host)
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		_, _ = http.ReadRequest(in)
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\nby proxy")
	})
	l.Config(`
provider "sandbox" { egress_proxy = "http://me:pr0xy-pass@proxy.test:3128" }
resource "sandbox_template" "tools" {
  image  = local.image
  egress = { allow = ["packages.test"] }
  setup  = ["wget -qO /tool http://packages.test/"]
}
resource "sandbox" "lab" {
  name        = local.name
  template_id = sandbox_template.tools.id
  disposable  = true
  egress      = { allow = ["api.test"] }
}`).Apply().OK()
	inSandbox(l, "cat /tool; wget -qO- http://api.test/; wget -qO- http://packages.test/").Fails("by proxyby proxy", "403")
	equal(t, "where the password is", inSandbox(l, "env | grep pr0xy-pas[s]; grep -rsl pr0xy-pas[s] /.sandbox*").Stdout, "")
	web.hasHeard(t, "CONNECT api.test:80", "CONNECT packages.test:80")
	l.Edit(`egress_proxy = "http://me:pr0xy-pass@proxy.test:3128"`, "").Apply().OK("0 added, 1 changed")
	inSandbox(l, "wget -qO- http://api.test/").OK("hello from api.test")
	l.Destroy().OK()
	none(t, "volumes of gateways", l.Owned("volume", "gateway"))
}

func TestExampleAgentUsesAKeyThatItNeverSees(t *testing.T) {
	l, web := newInternet(t)
	key := enginetest.Unique("real-key")
	web.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		web.hear(r.Header.Get("Authorization"))
		fmt.Fprint(w, "you sent ", r.Header.Get("Authorization"))
	})
	l = fromExample(l.With("SANDBOX_EGRESS_CA_FILE=ca.pem", "TF_LOG=trace", "TF_LOG_PATH=log"), "agent-egress", "name="+l.Name, "api=api.test", "api_key="+key)
	l.TF("plan", "-out=plan").OK()
	l.TF("apply", "plan").OK()
	web.hasHeard(t, "Bearer "+key, "api.test")
	answer := "you sent Bearer " + l.Attr("sandbox_secret.api", "placeholder")
	l.Plan().OK()
	l.Run("sh", "-c", "(docker export "+l.Name+"; docker inspect "+l.Name+"; docker cp "+l.Name+":/.sandbox -; "+enginetest.Terraform+" show -json plan) > seen").OK()
	l.Destroy().OK()
	equal(t, "the answer", l.ReadFile("out/answer.txt"), answer)
	l.Run("grep", "-rl", "--exclude-dir=.terraform", key, ".", l.Home).Exits(1)
}

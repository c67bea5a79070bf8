package acceptance

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestCoreSettingsReachTheSandboxAndImportGivesAnEmptyPlan(t *testing.T) {
	l := newLab(t)
	l.WriteFile("shared/input", "from the host")
	l.Config(`
resource "sandbox" "lab" {
  name        = local.name
  image       = local.image
  disposable  = true
  mode        = "keep_alive"
  warm_window = "90s"
  user        = "app"
  workdir     = "/srv/deep/work"
  env         = { GREETING = "it's $HOME; \"here\"" }
  labels      = { team = "a b" }
  mounts      = [{ source = "shared", target = "/mnt/shared" }]
  network     = "bridge"
  ports       = [{ internal = 9090, protocol = "udp" }, { internal = 8080 }]
  memory      = "256m"
  cpus        = 1.5
  cap_drop    = ["ALL"]
  files       = { "/srv/deep/work/conf/app.ini" = { content = "a=1\n", mode = "0600" } }
  triggers    = { version = "1" }
}
resource "sandbox_timebox" "lab" {
  sandbox_id = sandbox.lab.id
  budget     = "600s"
}
resource "sandbox_export" "conf" {
  sandbox_id  = sandbox.lab.id
  path        = "/srv/deep/work/conf"
  destination = "out"
  exclude     = ["*.tmp"]
}`)
	if !onDocker() {
		l.Edit(`mounts      = [{ source = "shared", target = "/mnt/shared" }]`, "").Edit(`files       = { `, `files = { "/mnt/shared/input" = { content = "from the host" }, `)
	}
	l.Apply().OK()
	id := l.ID("sandbox.lab")

	equal(t, "what a command sees", l.Sh(id, `echo "$(id -un) $PWD $GREETING $(cat /mnt/shared/input) $(stat -c '%U %a' conf conf/app.ini | xargs)"; touch mine`),
		`app /srv/deep/work it's $HOME; "here" from the host app 755 app 600`)
	equal(t, "the restrictions", l.Sh(id, `grep -E 'CapPrm|NoNewPrivs' /proc/self/status | xargs`), "CapPrm: 0000000000000000 NoNewPrivs: 1")
	var published string
	if onDocker() {
		equal(t, "the bounding set", l.Sh(id, `grep CapBnd /proc/self/status | xargs`), "CapBnd: 0000000000000000")
		l.CLI("exec", id, "--user=0", "--", "touch", "/mnt/shared/output").Fails("Read-only")
		equal(t, "the label", l.Inspect(l.Name).Config.Labels["team"], "a b")
		published = l.Docker("port", l.Name, "8080/tcp").OK("127.0.0.1:").Line()
	} else {
		published = l.Kubectl("get", "service", id, "--output=jsonpath={.spec.clusterIP}:8080").OK().Line()
	}
	if endpoints := l.Attr("sandbox.lab", "endpoints"); !strings.Contains(endpoints, `"8080/tcp":"`+published+`"`) {
		t.Fatalf("endpoints is %s, and the host publishes %s", endpoints, published)
	}

	l.Must(os.Remove(l.Path("terraform.tfstate")))
	l.TF("import", "sandbox.lab", id).OK()
	l.TF("import", "sandbox_timebox.lab", id).OK()
	l.TF("import", "sandbox_export.conf", id+":/srv/deep/work/conf").OK()
	l.Plan().OK()
	l.Destroy().OK()
	removed(t, l)
}

func TestOtherSpellingsOfAValueReplaceNothing(t *testing.T) {
	l := newLab(t)
	l.WriteFile("src/a", "a")
	config := `
resource "sandbox" "lab" {
  image    = %s
  mode     = "stopped"
  workdir  = %q
  memory   = %q
  cap_drop = %s
  network  = "bridge"
  ports    = %s
  source   = { directory = %q }
  %s
}`
	l.Config(fmt.Sprintf(config, "local.image", "/work", "512m", `["NET_RAW", "MKNOD"]`, `[{ internal = 1 }, { internal = 2 }]`, "src", "")).Apply().OK()
	before := l.Attr("sandbox.lab", "container_id")
	l.Config(fmt.Sprintf(config, `trimsuffix(local.image, ":latest")`, "/work/", "0.5GiB", `["cap_mknod", "net_raw"]`, `[{ internal = 2 }, { internal = 1, protocol = "tcp" }]`, "./src/",
		"env = {}\nlabels = { unset = null }\nwarm_window = \"120s\""))
	l.Apply().OK("0 added, 1 changed, 0 destroyed")
	equal(t, "the container", l.Inspect(l.ID("sandbox.lab")).ID, before)
	l.Plan().OK()
}

func TestDefaultSandboxHasItsImagesSettingsAndOnlyLoopback(t *testing.T) {
	l := newLab(t)
	image := l.Import(enginetest.ImageRoot, "USER 1000", "ENV FROM_IMAGE=yes", "WORKDIR /usr", "LABEL from=image", `ENTRYPOINT ["touch", "/tmp/entrypoint-ran"]`)
	l.Config(scratchConfig).Edit("local.image", fmt.Sprintf("%q", image)).Apply().OK()
	equal(t, "what a command sees", l.Sh(l.Name, `touch mine; echo $(id -u) $FROM_IMAGE $PWD $(ls /tmp)`), "1000 yes /workspace")
	equal(t, "a fetch from localhost", l.Sh(l.Name, `echo served > index.html; httpd -p 8080; wget -qO- http://localhost:8080/`), "served")
	equal(t, "the routes", l.Sh(l.Name, `tail -n +2 /proc/net/route`), "")

	// The tag moves.
	l.Docker("tag", l.Import(enginetest.ImageRoot, "ENV OTHER=1"), image).OK()
	l.Plan().OK()
}

func TestImageWithNoShellRunsCommandsAndExplainsScripts(t *testing.T) {
	l := newLab(t)
	binary, err := os.ReadFile(os.Getenv("SANDBOX_TEST_BUSYBOX"))
	l.Must(err)
	l.WriteFile("root/busybox", string(binary))
	image := l.Import([]byte(l.Run("sh", "-c", "chmod 755 root/busybox && tar -C root --owner=0 --group=0 -c .").OK().Stdout))
	l.Config(fmt.Sprintf(`
resource "sandbox" "lab" {
  image = %q
  user  = "4242"
}
resource "sandbox_exec" "work" {
  sandbox_id = sandbox.lab.id
  command    = ["/busybox", "tee", "made"]
  stdin      = "no shell"
}
resource "sandbox_export" "made" {
  sandbox_id  = sandbox_exec.work.sandbox_id
  path        = "/workspace/made"
  destination = "out"
}`, image)).Apply().OK()
	equal(t, "the export", l.ReadFile("out/made"), "no shell")
	l.CLI("exec", l.ID("sandbox.lab"), "--", "sh", "-c", "true").Exits(127, `cannot run "sh": no such program in the sandbox`)
	l.Destroy().OK()
}

func TestNamesakeContainerIsNeverTouched(t *testing.T) {
	l := newLab(t)
	namesake := func() enginetest.Container {
		l.Docker("run", "--detach", "--name", l.Name, "--pids-limit=64", "--network=none", "--label", enginetest.OwnerLabel+"="+l.Owner, enginetest.Image, "sleep", "600").OK()
		return l.Inspect(l.Name)
	}
	before := namesake()
	l.Config(scratchConfig).Apply().Fails("Name already taken", before.ID, "terraform import")
	equal(t, "the namesake", l.Inspect(l.Name).State, before.State)
	none(t, "records left by the failed creation", l.Owned("volume", "record"))

	// One that takes the name of a sandbox whose own container was removed.
	l.Docker("rm", "--force", l.Name).OK()
	l.Apply().OK()
	id := l.ID("sandbox.lab")
	l.Docker("rm", "--force", l.Name).OK()
	before = namesake()
	l.CLI("exec", l.Name, "--", "true").Exits(125, "Sandbox lost")
	l.Destroy().OK("Sandbox lost")
	equal(t, "the namesake", l.Inspect(l.Name).State, before.State)
	equal(t, "the lost events", len(l.Journal(id).Of("lost")), 1)
}

func TestTakenNameGivesTheHolderAndTheImportCommand(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig).Apply().OK()
	id := l.ID("sandbox.lab")
	other := l.Checkout().Config(scratchConfig)
	refusal := other.Apply().Fails("Name already taken", "terraform import sandbox.<name> "+id)
	equal(t, "the other state", len(other.State()), 0)
	other.Follow(refusal, "To remove it").OK()
	other.Apply().OK()
	if other.ID("sandbox.lab") == id {
		t.Fatal("an ID was reused")
	}
	l.Plan().Exits(2, "Sandbox is gone")
}

func TestLostSandboxIsReplacedAndARenamedContainerIsNotLost(t *testing.T) {
	l := newLab(t)
	l.Config(workConfig).Apply().OK()
	lost := l.ID("sandbox.lab")
	l.Docker("rm", "--force", l.Name).OK()
	equal(t, "the status", l.Ls(lost).Status, "lost")
	l.Apply().OK("Sandbox lost", "4 added, 0 changed, 4 destroyed", "Earlier export kept")
	if kinds := l.Journal(lost).Kinds(); !strings.HasSuffix(kinds, "lost removed") {
		t.Fatalf("the journal is: %s", kinds)
	}

	l.Docker("rename", l.Name, l.Name+"-renamed").OK()
	l.Plan().OK()
	l.Destroy().OK()
	removed(t, l)
}

func TestFailedCreationLeavesNothingOrAnExemptSandbox(t *testing.T) {
	l := newLab(t)
	base := strings.Replace(scratchConfig, "disposable = true", "", 1)
	for settings, message := range map[string]string{
		`user = "nobody-here"`:                          "User not found",
		`network = "${local.name}-absent"`:              "Network not found",
		`mounts = [{ source = "nope", target = "/m" }]`: "nope",
		`source = { directory = "nope" }`:               "is not a directory",
		`runtime = "no-such-runtime"`:                   "no-such-runtime",
	} {
		if enginetest.OnPodman() && (strings.HasPrefix(settings, "runtime") || strings.HasPrefix(settings, "mounts")) {
			continue // Podman ignores the one and makes the other.
		}
		l.Config(base).Edit("# sandbox", settings).Apply().Fails(message)
		equal(t, "the state after "+settings, len(l.State()), 0)
	}
	l.Config(base).Edit("local.image", "\"localhost/absent\"\npull = \"never\"").Apply().Fails("Image not found")
	removed(t, l)

	l.Config(base).Edit("# sandbox", `setup = ["echo trying; echo broken >&2; exit 9"]`).Apply().Fails("Setup failed", "exit code 9", "broken")
	equal(t, "running", l.Inspect(l.Name).State.Running, false)
	l.Edit("exit 9", "true").Apply().OK("1 added, 0 changed, 1 destroyed")
}

func TestCoreBadInputFailsAtValidateOnItsAttribute(t *testing.T) {
	l := newLab(t)
	const id = `sandbox_id = "sbx-0123456789abcdef"` + "\n"
	const image, export = `image = "x"` + "\n", id + `destination = "out"` + "\n"
	cases := []struct{ kind, rest, bad, message string }{
		{"sandbox", "", `image = "Not An Image"`, "not an image reference"},
		{"sandbox", image, `name = "has space"`, "not a valid name"},
		{"sandbox", image, `name = "sbx-0123456789abcdef"`, "could be taken for an ID"},
		{"sandbox", image, `warm_window = "5 minutes"`, `"5 minutes" is not a duration`},
		{"sandbox", image, `idle_timeout = "-1s"`, "is negative"},
		{"sandbox", image, `memory = "lots"`, "is not a size"},
		{"sandbox", image, `memory = "512"`, "Write it with a unit"},
		{"sandbox", image, `mode = "keepalive"`, "must be one of"},
		{"sandbox", image, `workdir = "work"`, `"work" is not absolute`},
		{"sandbox", image, `required_exports = ["/dev/shm/x"]`, "memory and not the sandbox's disk"},
		{"sandbox", image, `network = "host"`, "never shares the network"},
		{"sandbox", image, `ports = [{ internal = 80 }]`, "Ports need a network"},
		{"sandbox", image + "network = \"bridge\"\n", `ports = [{ internal = 70000 }]`, "between 1 and 65535"},
		{"sandbox", image, `mounts = [{ source = "a", target = "/.sandbox" }]`, "belongs to the provider"},
		{"sandbox", image, `files = { "/a" = { content = "", mode = "rwx" } }`, "not a file mode"},
		{"sandbox", image, `env = { "A=B" = "c" }`, "not a variable's name"},
		{"sandbox", image, `labels = { "terraform-provider-sandbox.id" = "c" }`, "which is the provider's"},
		{"sandbox", image, `source = { directory = "a", git_repository = "b" }`, "Invalid Attribute Combination"},
		{"sandbox_timebox", id, `budget = "10"`, `"10" is not a duration`},
		{"sandbox_timebox", id, `deadline = "tomorrow"`, "not an RFC 3339 time"},
		{"sandbox_timebox", "budget = \"1m\"\n", `sandbox_id = "lab"`, "not its name"},
		{"sandbox_exec", id, `command = []`, "at least 1"},
		{"sandbox_exec", id + "script = \"x\"\n", `timeout = "0s"`, "no time at all"},
		{"sandbox_export", export, `path = "results"`, `"results" is not absolute`},
		{"sandbox_export", export + "path = \"/a\"\n", `exclude = ["[a"]`, `"[a"`},
		{"sandbox_workspace", "", `expires_after = "1 month"`, `"1 month" is not a duration`},
	}
	var config strings.Builder
	for i, c := range cases {
		fmt.Fprintf(&config, "resource %q \"case%d\" {\n%s%s\n}\n", c.kind, i, c.rest, c.bad)
	}
	validated := l.Config(config.String()).TF("validate").Fails()
	for i, c := range cases {
		pointed := false
		for diagnostic := range strings.SplitSeq(validated.Output, "Error: ") {
			says := result{Output: diagnostic}.Says
			// Terraform shows the line of a top-level attribute. A nested one is named by its path.
			attribute, _, _ := strings.Cut(c.bad, " ")
			names := says(c.bad) || says(attribute+"[") || says(attribute+".")
			pointed = pointed || says(fmt.Sprintf(`.case%d,`, i)) && names && says(c.message)
		}
		if !pointed {
			t.Fatalf("no error points at %s with %q:\n%s", c.bad, c.message, validated.Output)
		}
	}
}

func TestCoreUnknownValuesAreAcceptedAndAnUnknownHostDialsNothing(t *testing.T) {
	skipOnCluster(t)
	l := newLab(t)
	host := l.Docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}").OK().Line()
	l.Config(fmt.Sprintf(`
resource "terraform_data" "later" {
  input = { host = %q, image = local.image, name = local.name, window = "1d", memory = "64m", network = "bridge", port = 80, path = "/etc/passwd" }
}
provider "sandbox" {
  host = terraform_data.later.output.host
}
locals {
  later = terraform_data.later.output
}
resource "sandbox" "lab" {
  name        = local.later.name
  image       = local.later.image
  warm_window = local.later.window
  memory      = local.later.memory
  network     = local.later.network
  ports       = [{ internal = local.later.port }]
  env         = { A = local.later.name }
}
resource "sandbox_export" "passwd" {
  sandbox_id  = sandbox.lab.id
  path        = local.later.path
  destination = local.later.name
}`, host))
	proxy := l.StartProxy()
	proxy.Inject(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { t.Errorf("the plan called %s", r.URL) })
	l.Via(proxy).Plan().Exits(2)
	l.Via(proxy).Apply().OK()
	l.Via(proxy).Destroy().OK()
}

func TestEngineThatIsDownIsAnErrorAndLeavesTheStateAlone(t *testing.T) {
	l := newLab(t)
	l.Config(workConfig).Apply().OK()
	before := fmt.Sprint(l.State())
	down := l.With("DOCKER_CONTEXT=", "DOCKER_HOST=unix://"+filepath.Join(l.Home, "absent.sock"))
	down.Apply().Fails("Engine not reachable", "absent.sock")
	down.Destroy("-refresh=false").Fails("Engine not reachable")
	down.CLI("ls").Exits(5, "absent.sock")

	proxy := l.StartProxy()
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/volumes/") {
			http.NotFound(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	l.Via(proxy).Apply().Fails("404")
	proxy.Inject(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	l.Via(proxy).With("SANDBOX_ENGINE_TIMEOUT=1s").Apply().Fails("did not answer for 1s")
	equal(t, "the state", fmt.Sprint(l.State()), before)
}

func TestSocketThatTheUserMayNotOpenSaysWhatToDo(t *testing.T) {
	l := newLab(t)
	dir, err := os.MkdirTemp("", "sbx-")
	l.Must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "docker.sock")
	listener, err := net.Listen("unix", socket)
	l.Must(err)
	defer listener.Close()
	l.Must(os.Chmod(socket, 0))
	l.Run("sh", "-ec", `cp "$0" "$1/provider" && chmod 755 "$1"`, enginetest.Binary, dir).OK()

	command := l.With("HOME="+dir, "DOCKER_CONFIG="+dir, "SANDBOX_JOURNAL_DIR=").Command(filepath.Join(dir, "provider"), "ls", "--host", "unix://"+socket)
	if command.Dir = dir; os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	enginetest.Spawn(t, command).Wait().Exits(5, "permission denied", "docker")
}

func TestSandboxAbsentFromAnotherEngineIsAnError(t *testing.T) {
	needRoot(t)
	l := newLab(t)
	l.Config(workConfig).Apply().OK()
	elsewhere := l.With("DOCKER_CONTEXT=", "DOCKER_HOST="+enginetest.StartEngine(t).Host)
	elsewhere.Apply().Fails("Different engine")
	elsewhere.Destroy("-refresh=false").Fails("Different engine")
	equal(t, "resources in the state", len(l.State()), 4)
}

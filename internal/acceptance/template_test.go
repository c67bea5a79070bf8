package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

const templateConfig = `
resource "sandbox_template" "course" {
  image      = local.image
  source     = { directory = "src" }
  setup_user = "root"
  setup      = ["echo installed > /usr/tool; echo setup >> log"]
  user       = "4321:4321"
  workdir    = "/course"
  env        = { A = "template", B = "template" }
  # template
}
resource "sandbox" "lab" {
  name        = local.name
  template_id = sandbox_template.course.id
  env         = { B = "sandbox" }
  disposable  = true
  # sandbox
}
`

func newTemplateLab(t *testing.T) *lab {
	t.Helper()
	l := newLab(t)
	l.WriteFile("src/main", "one\n")
	return l.Config(templateConfig)
}

// noCopies requires that nothing of any sandbox, template or snapshot is left.
func noCopies(t *testing.T, l *lab) {
	t.Helper()
	removed(t, l)
	none(t, "templates left", slices.Concat(l.Owned("volume", "template"), l.Owned("image", "snapshot")))
}

func TestCoreTemplateIsSetUpOnceAndKeepsNothingOfItsBuild(t *testing.T) {
	secret := enginetest.Unique("s3cr3t")
	l := newTemplateLab(t).With("TF_VAR_token=" + secret)
	l.WriteFile("token.tf", "variable \"token\" {\n  ephemeral = true\n}\n")
	l.Edit("# template", "network = \"bridge\"\nsecret_env_wo = { TOKEN = var.token }")
	l.Edit(`"echo installed`, `"echo using $TOKEN; test $${#TOKEN} -gt 9 && test -e /sys/class/net/eth0", "echo installed`)
	l.With("TF_LOG_PROVIDER=info").Apply().OK("running setup script 2 of 2", ": using ").Lacks(secret)
	l.Plan().OK()
	equal(t, "the sandbox's workdir", l.Attr("sandbox.lab", "workdir"), "/course")

	const look = `echo more >> log; touch ~/file; echo $PWD $HOME $A $B $(id -u) $(cat main log /usr/tool) $TOKEN`
	equal(t, "what the sandbox finds", l.Sh(l.Name, look), "/course "+courseHome()+" template sandbox 4321 one setup more installed")
	image := l.Attr("sandbox_template.course", "image_id")
	if onDocker() {
		l.CLI("exec", l.Name, "ls", "/sys/class/net").OK().Lacks("eth")
		savedImage(l, image).OK("installed").Lacks(secret, "/.sandbox-bin/supervisor", ".sandbox-bin/supervisor", "warm_window")
		l.Docker("history", "--no-trunc", image).OK().Lacks(secret, "supervisor")
		l.Docker("inspect", image, l.Name).OK().Lacks(secret)
	} else {
		l.Run("tar", "-c", l.VolumeOf(image)).OK("installed").Lacks(secret, ".sandbox-bin/supervisor", "warm_window")
		l.Kubectl("get", "pods,pvc", "--output=json").OK().Lacks(secret)
	}
	equal(t, "the secret is in the state", strings.Contains(l.ReadFile("terraform.tfstate"), secret), false)
	l.CLI("ls").OK(l.ID("sandbox_template.course"), "ready")

	l.Destroy().OK()
	noCopies(t, l)
}

func TestANewTemplateReplacesItsSandboxesThroughTheGuard(t *testing.T) {
	l := newTemplateLab(t)
	l.Edit("disposable  = true", "").Apply().OK()
	l.Sh(l.Name, "echo work > notes")
	l.WriteFile("src/main", "two\n")
	l.Plan().OK("Source has changed")

	l.Edit("# template", "rebuild_on_change = true")
	l.Follow(l.Apply().Fails(blocked, "no export"), "Export what matters").OK()
	l.Apply().OK("2 added, 0 changed, 2 destroyed")
	equal(t, "the export", l.ReadFile(l.Name+"-export/course/notes"), "work\n")
	holds(t, l, l.Name, "/course/main", "two\n")
	equal(t, "images", len(l.Owned("image", "snapshot")), 1)
}

// Terraform destroys a template's sandboxes before it builds the next, unless they too are created first, or left for later.
func TestAFailedBuildCostsNoSandbox(t *testing.T) {
	l := newTemplateLab(t)
	const first, onlyTemplate = "lifecycle { create_before_destroy = true }", "-target=sandbox_template.course"
	failsAndKeeps := func(args ...string) {
		t.Helper()
		id := l.ID("sandbox.lab")
		l.Sh(id, "echo work > notes")
		l.Edit("echo installed", "echo no such package; exit 1; echo installed")
		l.Apply(args...).Fails("Setup failed", "no such package", "Nothing was kept")
		equal(t, "the work", l.Sh(id, "cat notes"), "work")
		equal(t, "containers", len(l.Owned("container")), 1)
		equal(t, "templates", len(l.Owned("volume", "template")), 1)
		l.Edit("exit 1; ", "")
	}
	l.Edit("# template", first).Apply().OK()
	failsAndKeeps(onlyTemplate)
	l.Apply(onlyTemplate).OK("1 added, 0 changed, 1 destroyed")
	l.CLI("ls").OK("deleted, kept for its sandboxes")
	l.Edit("name        = local.name", "").Edit("# sandbox", first).Apply().OK("1 added, 0 changed, 1 destroyed")

	failsAndKeeps()
	l.Apply().OK("2 added, 0 changed, 2 destroyed")
	equal(t, "images", len(l.Owned("image", "snapshot")), 1)
}

func TestTwoRunsBuildARetainedTemplateOnce(t *testing.T) {
	l := newLab(t)
	const config = `
resource "sandbox_template" "course" {
  name   = local.name
  retain = true
  image  = local.image
  setup  = ["sleep 2"]
}`
	other := l.Checkout().Config(config)
	l.Config(config)
	slower := other.Start(enginetest.Terraform, "apply", "-auto-approve")
	l.Apply().OK()
	slower.Wait().OK()
	id, image := l.ID("sandbox_template.course"), l.Attr("sandbox_template.course", "image_id")
	equal(t, "the other run's image", other.Attr("sandbox_template.course", "image_id"), image)
	equal(t, "images", len(l.Owned("image", "snapshot")), 1)

	l.Destroy().OK()
	l.CLI("ls").OK(l.Name+" "+id, "retained")
	l.TF("import", "sandbox_template.course", id).OK()
	l.Plan().OK()
	l.Docker("rmi", image).OK()
	l.Apply().OK("Image is gone", "1 added, 0 changed, 1 destroyed")
	l.CLI("rm", id, "--yes").OK()
	noCopies(t, l)
	other.Plan().Exits(2, "Template is gone")
}

func TestTemplatesStartFromSandboxesAndOtherTemplates(t *testing.T) {
	l := newLab(t).Config(`
resource "sandbox" "draft" {
  image      = local.image
  mode       = "keep_alive"
  workdir    = "/draft"
  disposable = true
}
resource "sandbox_exec" "work" {
  sandbox_id = sandbox.draft.id
  script     = "echo draft > log"
}
resource "sandbox_template" "captured" {
  sandbox_id = sandbox_exec.work.sandbox_id
}
resource "sandbox_template" "extended" {
  template_id = sandbox_template.captured.id
  setup       = ["echo extended >> log"]
}
resource "sandbox" "lab" {
  name        = local.name
  template_id = sandbox_template.extended.id
  user        = "1000"
  on_stop     = "reclaim"
  workdir     = "/draft/"
  disposable  = true
}`)
	l.Apply().OK()
	equal(t, "the starts of the captured sandbox", len(l.Journal(l.ID("sandbox.draft")).Of("started")), 1)
	equal(t, "the log", l.Sh(l.Name, "echo mine >> log; xargs < log"), "draft extended mine")
	l.CLI("stop", l.Name).OK("reclaimed")
	equal(t, "the log after a cold start", l.Sh(l.Name, "xargs < log"), "draft extended")
	l.Edit(`workdir     = "/draft/"`, "").Apply().OK("0 added, 1 changed")
	l.Destroy().OK()
	noCopies(t, l)
}

func TestForkAndReset(t *testing.T) {
	l := newTemplateLab(t)
	l.Edit("disposable  = true", `mode = "keep_alive"`).Apply().OK()
	l.Sh(l.Name, "echo work > notes; rm main; touch /tmp/junk")
	twin := l.Name + "-twin"
	l.CLI("fork", l.Name, "not a name").Exits(2)
	l.CLI("fork", l.Name, twin).OK(twin)
	equal(t, "the fork", l.Sh(twin, "echo twin >> notes; echo $(ls) $(cat notes) $B $HOME"), "log notes work twin sandbox "+courseHome())
	holds(t, l, l.Name, "/course/notes", "work\n")

	l.Follow(l.CLI("reset", l.Name, "--keep-workdir").Exits(3, "no export"), "Export what matters").OK()
	l.CLI("reset", l.Name, "--keep-workdir").OK()
	equal(t, "what is kept", l.Sh(l.Name, "echo $(ls) $(ls /tmp) $(test -w notes && echo writable)"), "log notes writable")
	l.CLI("reset", l.Name).OK()
	equal(t, "a fresh disk", l.Sh(l.Name, "echo $(ls)"), "log main")
	l.Plan().OK()

	l.CLI("export", l.Name).OK()
	l.Destroy().OK()
	holds(t, l, twin, "/course/notes", "work\ntwin\n")
	l.Follow(l.CLI("rm", twin, "--yes").Exits(3), "Export what matters").OK()
	l.CLI("rm", twin, "--yes").OK()
	noCopies(t, l)
}

func TestAnImagesVolumeIsPartOfTheDisk(t *testing.T) {
	l := newWorkspaceLab(t)
	image := l.Import(enginetest.ImageRoot, "VOLUME /data")
	l.Edit("local.image", fmt.Sprintf("%q", image)).Edit("echo installed > /usr/tool", "echo rows > /data/table; touch /data/old").Apply().OK()
	l.Sh(l.Name, "echo more >> /data/table")
	l.Apply("-replace=sandbox.lab").OK()
	l.Sh(l.Name, "rm /data/old")
	const look, want = "echo $(ls /data) $(cat /data/table log)", "table rows more setup"

	l.CLI("fork", l.Name, l.Name+"-twin").OK()
	equal(t, "a fork", l.Sh(l.Name+"-twin", look), want)
	l.WriteFile("copy.tf", `
resource "sandbox_template" "copy" {
  sandbox_id = sandbox.lab.id
}
resource "sandbox" "copy" {
  template_id = sandbox_template.copy.id
  disposable  = true
}`)
	l.Apply("-replace=sandbox.lab").OK()
	equal(t, "the workspace's next sandbox", l.Sh(l.Name, look), want)
	equal(t, "a sandbox from a template", l.Sh(l.ID("sandbox.copy"), look), want)
}

func TestResetKeepsAWorkdirThatIsAVolumeOrALink(t *testing.T) {
	l := newLab(t)
	image := l.Import(enginetest.ImageRoot, "VOLUME /workspace")
	l.Config(scratchConfig).Edit("# sandbox", `setup = ["touch seed"]`).Apply().OK()
	const work, look = "rm seed; mkdir d; echo work > d/a; ln d/a b", "echo $(ls) $(cat b) $(stat -c %h b)"
	l.Sh(l.Name, work+"; cd /; mv /workspace /real; ln -s /real /workspace")
	l.CLI("reset", l.Name, "--keep-workdir").OK()
	equal(t, "what was behind a link", l.Sh(l.Name, look), "b d work 2")

	l.Edit("local.image", fmt.Sprintf("%q", image)).Apply().OK()
	l.Sh(l.Name, work)
	if reset := l.CLI("reset", l.Name, "--keep-workdir"); enginetest.OnPodman() {
		reset.Fails("Working directory cannot be kept")
	} else {
		reset.OK()
	}
	equal(t, "what was in a volume", l.Sh(l.Name, look), "b d work 2")
}

func TestSetupUserLeavesTheHostsFilesAndTheSystemAlone(t *testing.T) {
	l := newLab(t)
	l.WriteFile("host/file", "")
	owner := l.Run("stat", "-c", "%u", "host/file").OK().Line()
	l.Config(scratchConfig).Edit("# sandbox", `
user       = "4321"
setup_user = "root"
setup      = ["mkdir made; ln -s /etc/passwd made/link; ln -s /usr usr"]
mounts     = [{ source = "host", target = "/workspace/host", read_only = false }]
service    = ["sleep", "600"]
env        = { HOME = "/nowhere" }`).Apply().OK()
	equal(t, "no_new_privs of a command and the service", l.Sh(l.Name, "echo $(grep -h NoNewPrivs /proc/self/status $(grep -l '^Name:.sleep' /proc/*/status))"),
		"NoNewPrivs: 1 NoNewPrivs: 1")
	equal(t, "owners and HOME", l.Sh(l.Name, "echo $(stat -c %u made made/link /etc/passwd /usr) $HOME"), "4321 4321 0 0 /nowhere")
	equal(t, "the owner on the host", l.Run("stat", "-c", "%u", "host/file").OK().Line(), owner)
}

// savedImage prints all that an image holds. With containerd's image store, its layers are compressed.
func savedImage(l *lab, image string) enginetest.Result {
	return l.Run("sh", "-ec", `cd "$0"; docker save "$1" | tar -x; find . -type f -exec gzip -dcf {} +`, l.T.TempDir(), image)
}

// courseHome is that of a user whom the image lacks. Podman makes one up.
func courseHome() string {
	if enginetest.OnPodman() {
		return "/course"
	}
	return "/home/sandbox"
}

package acceptance

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

const workspaceConfig = `
resource "sandbox_workspace" "bench" {
  name = local.name
  # workspace
}
resource "sandbox" "lab" {
  name         = local.name
  image        = local.image
  disposable   = true
  mode         = "stopped"
  workspace_id = sandbox_workspace.bench.id
  source       = { directory = "src" }
  setup        = ["echo installed > /usr/tool; echo setup >> log"]
  # sandbox
}
`

func newWorkspaceLab(t *testing.T) *lab {
	t.Helper()
	l := newLab(t)
	l.WriteFile("src/main", "one")
	return l.Config(workspaceConfig)
}

func TestSourceDirectoryBelongsToTheUserAndAPlanWarnsOfChanges(t *testing.T) {
	l := newLab(t)
	l.WriteFile("src/bin/run.sh", "#!/bin/sh\necho ran > \"$(dirname \"$0\")/beside\"; cat bin/beside")
	l.WriteFile("src/.terraform/big", "left out")
	l.Run("sh", "-c", "chmod 700 src/bin/run.sh; ln -s /etc/hostname src/link; mkfifo src/fifo").OK()
	l.Config(scratchConfig).Edit("# sandbox", "user = \"1000\"\nsource = { directory = \"src\", exclude = [\".terraform\"] }").Apply().OK()
	equal(t, "what the user can do", l.Sh(l.Name, "bin/run.sh; readlink link; ls -A | xargs"), "ran\n/etc/hostname\nbin link")

	l.WriteFile("src/.terraform/big", "changed, and left out")
	l.Plan().OK().Lacks("Source has changed")
	l.WriteFile("src/new", "")
	l.Plan().OK("Source has changed")

	// An export is a source, which is how a lab is restored.
	l.CLI("export", l.Name, "/workspace", "--to", "out").OK()
	l.Edit(`directory = "src"`, `directory = "out/workspace"`).Apply().OK("1 added, 0 changed, 1 destroyed")
	holds(t, l, l.Name, "/workspace/bin/beside", "ran\n")
}

func TestCoreWorkspaceKeepsTheDiskAndNothingOfTheOldSandbox(t *testing.T) {
	l := newWorkspaceLab(t)
	image, fromImage := "localhost/"+enginetest.Unique("other")+":1", ""
	if onDocker() {
		image, fromImage = l.Import(enginetest.ImageRoot, "ENV FROM_IMAGE=yes", "LABEL from=image"), " yes"
	} else {
		l.Cluster("load", image, enginetest.ClusterDir()+"/root.tar").OK()
	}
	secret := enginetest.Unique("s3cr3t")
	old := fmt.Sprintf("env = { OLD = %[1]q }\nlabels = { old = %[1]q }\nfiles = { \"/root/token\" = { content = %[1]q } }", secret)
	l.Edit("local.image", fmt.Sprintf("%q", image)).Edit("# sandbox", old).Apply().OK()
	l.Sh(l.Name, "echo edited > main; echo cached > /var/cache; rm /bin/yes")

	l.Edit(old, "# sandbox").Apply().OK("1 added, 0 changed, 1 destroyed")
	equal(t, "what the next sandbox finds", l.Sh(l.Name, `echo $(cat main log /usr/tool /var/cache) $FROM_IMAGE $OLD $(ls /root) $(ls /bin | grep -cx yes)`), "edited setup installed cached"+fromImage+" 0")
	snapshots := l.Owned("image", "snapshot")
	equal(t, "snapshots", len(snapshots), 1)
	if onDocker() {
		equal(t, "the image's label", l.Inspect(l.Name).Config.Labels["from"], "image")
		savedImage(l, snapshots[0]).OK().Lacks(secret)
		l.Docker("inspect", l.Name).OK().Lacks(secret)
	} else {
		l.Run("tar", "-c", l.VolumeOf(path.Base(snapshots[0]))).OK("installed").Lacks(secret)
		l.Kubectl("get", "pods,pvc", "--output=json").OK().Lacks(secret)
	}

	// Another image keeps only the working directory, and a changed source is copied over it.
	l.WriteFile("src/main", "two")
	l.Edit(fmt.Sprintf("%q", image), "local.image").Apply().OK()
	equal(t, "what a sandbox of another image finds", l.Sh(l.Name, `echo $(cat main) $(cat log) $(ls /var | grep -cx cache)`), "two setup setup 0")

	l.Apply("-replace=sandbox.lab").OK()
	snapshots = l.Owned("image", "snapshot")
	equal(t, "snapshots", len(snapshots), 1)
	l.Destroy().OK()
	none(t, "objects left", slices.Concat(l.Owned("volume", "workdir"), l.Owned("volume", "workspace"), l.Owned("image", "snapshot")))
}

func TestRetainedWorkspaceIsImportedWithItsFiles(t *testing.T) {
	l := newWorkspaceLab(t)
	l.Edit("# workspace", "retain = true").Edit("# sandbox", `user = "app"`).Edit("echo installed > /usr/tool; ", "").Apply().OK()
	l.Sh(l.Name, "echo task one > notes")
	id := l.ID("sandbox_workspace.bench")
	l.Destroy().OK()
	l.CLI("ls").OK(l.Name + " " + id + " - in 30d")

	l.TF("import", "sandbox_workspace.bench", id).OK()
	l.Apply().OK("1 added, 0 changed, 0 destroyed")
	equal(t, "what the follow-up finds", l.Sh(l.Name, "echo two >> notes; cat notes log | xargs"), "task one two setup")
}

func TestGCFreesAnExpiredWorkspace(t *testing.T) {
	l := newWorkspaceLab(t)
	l.Edit("# workspace", `expires_after = "1s"`).Apply().OK()
	l.CLI("rm", l.Name, "--yes").OK()
	enginetest.Eventually(t, "the workspace has expired", func() bool { return l.CLI("ls", "--json").OK().Says(`"expired":true`) })
	l.CLI("gc").OK("removed workspace " + l.Name)
	none(t, "objects left", slices.Concat(l.Owned("volume", "workdir"), l.Owned("image", "snapshot")))
	l.Apply().OK("1 added, 0 changed")
}

func TestWorkspaceHoldsTheUnexportedWorkOfALostSandbox(t *testing.T) {
	l := newWorkspaceLab(t)
	l.Edit("# workspace", `expires_after = "1s"`).Edit("disposable   = true", "").Apply().OK()
	l.Sh(l.Name, "echo precious > notes; sleep 1")
	l.Docker("rm", "--force", l.Name).OK()
	l.CLI("gc").OK().Lacks("removed workspace", "removed sandbox")
	l.Apply().Fails("Sandbox lost", blocked, "no export")

	l.TF("state", "rm", "sandbox.lab").OK()
	l.Destroy().Fails(blocked, "holds the files of sandbox")
	l.Follow(l.CLI("rm", l.Name, "--yes").Exits(3), "Export what matters").OK()
	equal(t, "the export", l.ReadFile(l.Name+"-export/workspace/notes"), "precious\n")
	l.CLI("rm", l.Name, "--yes").OK()
	l.Destroy().OK()
	if left := strings.Join(l.Owned("volume"), " "); strings.Contains(left, "wsp-") {
		t.Fatalf("volumes are left: %s", left)
	}
}

func TestExportAboveAWorkspaceIsWholeOrRefused(t *testing.T) {
	l := newWorkspaceLab(t)
	l.Edit("# sandbox", `workdir = "/srv/work"`).Apply().OK()
	exported := l.CLI("export", l.Name, "/srv", "--to", "out")
	if enginetest.OnPodman() {
		exported.Fails(`"/srv/work" mounted in it`)
		return
	}
	exported.OK()
	equal(t, "the workspace's file", l.ReadFile("out/srv/work/main"), "one")

	// What survives a loss is still guarded, though its declaration can no longer be compared.
	l.Docker("rm", "--force", l.Name).OK()
	l.Follow(l.Destroy().Fails(blocked, "no export: /srv/work"), "Export it").OK()
	l.Destroy().OK()
}

func TestEphemeralSandboxIsReclaimedAtItsNextWakeAndKeepsItsWorkspace(t *testing.T) {
	l := newWorkspaceLab(t)
	l.Edit("# sandbox", `on_stop = "reclaim"`).Edit(`"stopped"`, `"keep_alive"`).Apply().OK()
	l.Sh(l.Name, "echo work > notes")
	// A stop that the provider has no part in, as an idle one is.
	l.Docker("stop", l.Name).OK()
	first := l.Inspect(l.Name).ID

	equal(t, "the files after a cold start", l.Sh(l.Name, "cat notes /usr/tool log | xargs"), "work installed setup")
	equal(t, "reclaims in the journal", len(l.Journal(l.Name).Of("reclaimed")), 1)
	if l.Inspect(l.Name).ID == first {
		t.Fatal("the wake kept the container")
	}
}

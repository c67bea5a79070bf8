//go:build linux

package kubetests

import (
	"fmt"
	"testing"

	"terraform-provider-sandbox/internal/objectstore/storetest"
)

func TestAStoppedSandboxExportsToGitAndABucketAndItsWorkspaceLivesOn(t *testing.T) {
	t.Parallel()
	l, store := newLab(t, "baseline"), storetest.Start(t)
	bucket := store.Bucket(t)
	l.WriteFile(l.Home+"/gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
	l.Lab = l.With(append(storetest.Env(bucket.LeastRights()), "GIT_CONFIG_GLOBAL="+l.Home+"/gitconfig")...)
	l.Run("sh", "-ec", "git init -qb main seed; cd seed; echo one > file; git add .; git commit -qm first; git clone -q --bare . ../remote.git").OK()
	l.Config(fmt.Sprintf(`
provider "sandbox" {
%s
}
resource "sandbox_workspace" "lab" { name = local.name }
resource "sandbox" "lab" {
  image        = local.image
  mode         = "stopped"
  workspace_id = sandbox_workspace.lab.id
  source       = { git_repository = "remote.git" }
  setup        = ["echo set up >> /opt/log"]
}
resource "sandbox_exec" "work" {
  sandbox_id = sandbox.lab.id
  script     = "echo ran >> /opt/log; cp /opt/log log"
}
resource "sandbox_export" "branch" {
  sandbox_id = sandbox_exec.work.sandbox_id
  path       = "/workspace"
  git        = { repository = "remote.git", branch = "task" }
}
resource "sandbox_export" "bucket" {
  sandbox_id  = sandbox_exec.work.sandbox_id
  path        = "/opt"
  destination = %q
}`, storetest.ProviderSetting(store.Endpoint), bucket.URL())).Apply().OK()
	l.Apply("-replace=sandbox.lab").OK()
	l.Destroy().OK()
	const want = "set up\nran\nran\n"
	l.equal("the branch", l.Run("git", "-C", "remote.git", "show", "task:file", "task:log").OK().Stdout, "one\n"+want)
	l.equal("the object", bucket.Unpack(bucket.URL("opt.tar.gz"))["log"], want)
	l.hasNothingLeft()
}

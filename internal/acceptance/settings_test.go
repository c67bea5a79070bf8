package acceptance

import (
	"net/http"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestTimeoutsEndACreateAndADeleteAndLoseNothing(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig).Edit("# sandbox", "setup = [\"sleep 600\"]\ntimeouts = { create = \"3s\", delete = \"3s\" }")
	l.Apply().Fails("Timed out", "raise timeouts.create").Lacks("Correct the script")
	l.Edit("sleep 600", "mkdir d; echo work > d/a").Edit(`create = "3s"`, `create = "5m"`).Apply().OK()
	l.CLI("export", l.Name, "/workspace/d", "--to", "out").OK()

	l.TF("plan", "-destroy", "-out=saved").OK()
	proxy := l.StartProxy()
	proxy.Inject(onCopy(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }))
	l.Via(proxy).TF("apply", "saved").Fails("raise timeouts.delete")
	holds(t, l, l.Name, "/workspace/d/a", "work\n")

	l.Edit(`delete = "3s"`, `delete = "5m"`).Apply().OK("0 destroyed")
	l.Destroy().OK()
	removed(t, l)
}

func TestNamedNetworkIsJoinedAndARemovedLimitReplacesTheSandbox(t *testing.T) {
	l := newLab(t)
	network := enginetest.Unique("net")
	l.Config(scratchConfig).Edit("# sandbox", "mode = \"stopped\"\ncpus = 1\nmemory = \"64m\"\nnetwork = \""+network+"\"")
	l.Apply().Fails(network)
	removed(t, l)

	l.Docker("network", "create", "--internal", network).OK()
	t.Cleanup(func() { l.Purge(); _ = l.Command("docker", "network", "rm", network).Run() })
	l.Apply().OK()
	l.Docker("inspect", "--format", "{{range $name, $_ := .NetworkSettings.Networks}}{{$name}}{{end}}", l.Name).OK(network)
	equal(t, "the interfaces", l.Sh(l.Name, "ls /sys/class/net | grep -c '^eth'"), "1")

	l.Edit("cpus = 1", "").Plan().Exits(2, "must be replaced")
	l.Edit(`memory = "64m"`, "cpus = 1").Apply().OK("1 added, 0 changed, 1 destroyed")
	equal(t, "the memory limit", l.Inspect(l.Name).HostConfig.Memory, 0)
}

package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestCoreReadyIsAwaitedAtCreationAndAtEachWake(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig).Edit("# sandbox", `
  mode    = "auto"
  service = ["sh", "-c", "rm -f up; echo warming up; sleep 1; httpd -p 8080; sleep 1; echo > up; sleep 1000"]
  ready   = { port = 8080, http_path = "/absent", timeout = "3s" }`)
	l.Apply().Fails("Sandbox not ready", "GET /absent gave status 404", "warming up")
	removed(t, l)
	l.Edit(`"/absent", timeout = "3s"`, `"/up"`).Apply().OK()
	holds(t, l, l.Name, "/workspace/up", "\n")
	l.Edit(`port = 8080, http_path = "/up"`, `command = ["wget", "-qO-", "http://127.0.0.1:8080/up"]`).Apply().OK("0 added, 1 changed")
	l.CLI("stop", l.Name).OK()
	l.Sh(l.Name, "wget -qO- http://127.0.0.1:8080/up")

	// A service that has failed is not waited for.
	l.Edit("sleep 1; httpd", "exit 3; httpd").Edit(`up"] }`, `up"], timeout = "1h" }`).Apply().Fails("its service has failed", "warming up")
}

func TestAServiceIsRestartedAsItsSettingSays(t *testing.T) {
	l := newLab(t)
	l.Config(scratchConfig).Edit("# sandbox", `
  mode            = "keep_alive"
  service         = ["sh", "-c", "echo >> runs; test $(wc -l < runs) -ge 3"]
  service_restart = "on_failure"`).Apply().OK()
	exits := func() string { return l.CLI("journal", l.Name).OK().Stdout }
	enginetest.Eventually(t, "it has succeeded", func() bool { return strings.Contains(exits(), "succeeded") })
	equal(t, "the restarts", strings.Count(exits(), "restarting"), 2)
	l.CLI("stop", l.Name).OK()
	l.Edit("on_failure", "always").Apply().OK("0 added, 1 changed")
	enginetest.Eventually(t, "it has run again after a success", func() bool { return number(t, l.Sh(l.Name, "wc -l < runs")) > 5 })
}

func TestTheImagesEntrypointRunsOnRequest(t *testing.T) {
	l := newLab(t)
	image := l.Import(enginetest.ImageRoot, `ENTRYPOINT ["sh", "-c", "echo $PWD $0 > /tmp/ran; sleep 1000"]`, `CMD ["own"]`, "WORKDIR /var")
	l.Config(scratchConfig).Edit("# sandbox", "run_entrypoint = true").Apply().Fails("No entrypoint")
	l.Config(scratchConfig + fmt.Sprintf(`resource "sandbox_template" "t" { image = %q }`, image))
	l.Edit("image      = local.image", "template_id = sandbox_template.t.id")
	l.Edit("# sandbox", "run_entrypoint = true\nready = { command = [\"test\", \"-s\", \"/tmp/ran\"] }\n# sandbox").Apply().OK()
	holds(t, l, l.Name, "/tmp/ran", "/var own\n")
	l.Edit("template_id = sandbox_template.t.id", fmt.Sprintf("image = %q", image)).Edit("# sandbox", `service = ["other"]`).Apply().OK()
	holds(t, l, l.Name, "/tmp/ran", "/var other\n")
}

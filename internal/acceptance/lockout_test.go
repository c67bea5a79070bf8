package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestUserGetsInWhateverACommandDidToTheDisk(t *testing.T) {
	t.Parallel()
	damages := []string{
		"rm -rf /workspace /tmp /.sandbox-logs /etc/passwd /etc/group /etc/hosts /bin",
		"for p in /workspace /tmp /.sandbox-logs /etc/passwd /etc/group /bin; do rm -rf $p; echo mine > $p; done",
		"rm /etc/passwd /etc/group /etc/hosts; mkdir /etc/passwd /etc/group /etc/hosts; rm -r /workspace; ln -s workspace /workspace",
		"chmod 000 /workspace /tmp /.sandbox-logs /etc/passwd /etc/group /etc/hosts /etc / /bin",
	}
	for user, uid := range map[string]string{"root": "0", "app:app": "1000"} {
		t.Run(user, func(t *testing.T) {
			l := newLab(t)
			l.Config(scratchConfig).Edit("# sandbox", fmt.Sprintf("user = %q\nmode = \"keep_alive\"", user)).Apply().OK()
			l.CLI("exec", l.Name, "--user=0", "--", "sh", "-c", "echo work > /var/work").OK()
			for i, damage := range damages {
				if enginetest.OnPodman() { // which can look neither at a loop of links nor into a container that has lost its user
					damage = strings.NewReplacer("/etc/passwd", "/etc/a", "/etc/group", "/etc/b", "; ln -s workspace /workspace", "").Replace(damage)
				}
				for _, stop := range []bool{false, true} {
					t.Logf("%s (then a stop: %t)", damage, stop)
					l.CLI("exec", l.Name, "--user=0", "--", "sh", "-c", damage+"; true").OK()
					if stop {
						l.CLI("stop", l.Name).OK()
					}
					out := fmt.Sprintf("out-%d-%t", i, stop)
					l.CLI("export", l.Name, "/var/work", "--to", out).OK()
					equal(t, "the export", l.ReadFile(out+"/work"), "work\n")
					equal(t, "who gets in, and where", l.Sh(l.Name, "echo $(id -u) $PWD"), uid+" /workspace")
				}
			}
			l.CLI("exec", l.Name, "--user=0", "--", "sh", "-c", "rm -rf /workspace /bin").OK()
			openWindow(t, l, "attach", l.Name, "--", "sh", "-c", "echo in $PWD").types("", "in /workspace")
			holds(t, l, l.Name, "/workspace.edited-1", "mine\n")
			job := l.CLI("exec", l.Name, "--detach", "--", "echo", "logged").OK().Line()
			l.CLI("logs", l.Name, job, "--follow").OK("logged")
		})
	}
}

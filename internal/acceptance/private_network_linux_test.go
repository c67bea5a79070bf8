package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestExampleTwoServicesReachEachOtherAndNothingElse(t *testing.T) {
	l, web := newInternet(t)
	// Stand-ins for the database's image and its two client programs.
	l.WriteFile("root/bin/pg_isready", "#!/bin/sh\nwget -qO- http://127.0.0.1:5432/ >/dev/null")
	l.WriteFile("root/bin/psql", "#!/bin/sh\nwget -qO- http://$PGHOST:5432/")
	l.WriteFile("root/var/index.html", "one row")
	l.WriteFile("root.tar", string(enginetest.ImageRoot))
	host(l, "chmod +x root/bin/*; tar -rf root.tar -C root bin/pg_isready bin/psql var/index.html")
	image := l.Import([]byte(l.ReadFile("root.tar")), `ENTRYPOINT ["httpd", "-f"]`, `CMD ["-p", "5432"]`, "WORKDIR /var")
	l = fromExample(l, "two-services", "name="+l.Name).With("TF_VAR_image=" + image)
	l.Apply().OK("one row")
	l.Plan().OK()
	app := l.Name + "-app"
	equal(t, "the answer by name", l.Sh(app, "wget -qO- http://"+l.Name+"-db:5432/"), "one row")

	// The first address of the network would be the engine's host.
	first := l.Sh(app, `awk '/-app|^[0-9]+\./ { a = $1 } END { sub(/[0-9]+$/, "1", a); print a }' /etc/hosts`)
	attempts := fmt.Sprintf("for host in %s %s api.test; do timeout 1 wget -qO- http://$host/; done; true", enginetest.PublicIP, first)
	l.Sh(app, attempts)
	web.hasHeard(t)
	none(t, "lookups outside", web.Queries())

	// A network of the same name that has a way out is not joined.
	l.CLI("stop", app).OK()
	l.CLI("stop", l.Name+"-db").OK()
	l.Docker("network", "rm", l.Name).OK()
	l.Docker("network", "create", l.Name).OK()
	l.CLI("start", app).Fails("has no sandbox_network")
	l.Docker("network", "rm", l.Name).OK()
	l.Apply("-target=sandbox_network.app").OK("1 added")
	l.CLI("start", l.Name+"-db").OK()
	equal(t, "the answer by alias", l.Sh(app, "psql"), "one row")

	l.Edit("# egress = ", "egress = ").Edit("api.example.com", "api.test").Apply().OK()
	equal(t, "the answers with egress", l.Sh(app, "psql; "+attempts), "one rowhello from api.test, key ")
	web.hasHeard(t, "api.test")
	l.TF("state", "rm", "sandbox_network.app").OK()
	l.TF("import", "sandbox_network.app", l.Name).OK()
	l.Plan().OK()
	l.Destroy().OK()
	none(t, "networks", l.Owned("network"))
}

package main

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

func init() { benchmarks = append(benchmarks, benchmark{"egress", 7, egressBesideBridge}) }

func egressBesideBridge(r *run) []row {
	outside, chunk := enginetest.StartOutside(r), make([]byte, mebibyte)
	size := r.sizes.download
	outside.ServeWeb(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/large" {
			_, _ = io.WriteString(w, request.Header.Get("Key"))
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(size*mebibyte))
		for range size {
			_, _ = w.Write(chunk)
		}
	}))
	ours := outside.Lab(r).With("SANDBOX_EGRESS_CA_FILE=ca.pem")
	from := fmt.Sprintf("image = %q\nfiles = { \"/ca.pem\" = { content = file(\"ca.pem\") } }\n", ours.Debian())
	ours.Config(runningSandbox(from+`egress = { allow = ["api.test", "keyed.test"] }`) + `
resource "sandbox_secret" "key" {
  sandbox_id       = sandbox.lab.id
  env              = "KEY"
  hosts            = ["keyed.test"]
  value_wo         = "the-real-value"
  value_wo_version = 1
}`)
	bridge := outside.Lab(r).Config(runningSandbox(from + `network = "bridge"`))
	for _, l := range []*enginetest.Lab{ours, bridge} {
		l.WriteFile("ca.pem", outside.Authority)
		l.Apply().OK()
		// Both sides load a bundle of the same size.
		l.Sh(l.Name, `cat /ca.pem ${SANDBOX_CA_FILE:-/ca.pem} > /roots.pem`)
	}
	// fetch gives the median time of n transfers, each on a connection of its own, as curl measures it.
	fetch := func(l *enginetest.Lab, url string, n int) func() time.Duration {
		return func() time.Duration {
			var times []time.Duration
			script := fmt.Sprintf(`for i in $(seq %d); do curl -fsS --cacert /roots.pem -H "Key: $KEY" -o /dev/null -w '%%{time_total}s ' %s || exit; done`, n, url)
			for field := range strings.FieldsSeq(l.Sh(l.Name, script)) {
				took, err := time.ParseDuration(field)
				l.Must(err)
				times = append(times, took)
			}
			return median(times)
		}
	}
	compare := func(url string, n int) pairs { return r.inTurn(fetch(ours, url, n), fetch(bridge, url, n)) }
	start := func(l *enginetest.Lab) func() time.Duration {
		return func() time.Duration {
			l.CLI("stop", l.Name).OK()
			enginetest.Eventually(r, "nothing of it runs", func() bool {
				return l.Docker("ps", "--quiet", "--filter", "label="+enginetest.OwnerLabel+"="+l.Owner).OK().Line() == ""
			})
			return timed(func() { l.CLI("start", l.Name).OK() })
		}
	}
	const peer = "on `bridge`"
	rows := []row{
		compare("https://api.test/large", 1).row(fmt.Sprintf("download of %d MiB over HTTPS, with `egress`", size), peer, 2),
		compare("https://api.test/", 50).addedRow("a new HTTPS connection, with `egress`", peer, 2*time.Millisecond),
		compare("https://keyed.test/", 50).addedRow("the same, with a secret", peer, 5*time.Millisecond),
		r.inTurn(start(ours), start(bridge)).row("a start, with `egress`", peer, 1.5),
	}
	fetch(ours, "https://keyed.test/", 1)()
	return append(rows, memoryRow("memory of an idle gateway", r.gatewayMemory(ours), 15, 1))
}

// gatewayMemory reads /proc in a container that shares the gateway's processes, since the engine's may not be this machine's.
func (r *run) gatewayMemory(l *enginetest.Lab) float64 {
	line := l.Docker("run", "--rm", "--network=none", "--pid=container:"+l.ID("sandbox.lab")+"-gateway", enginetest.Image, "grep", "VmRSS", "/proc/1/status").OK().Line()
	var kibibytes float64
	_, err := fmt.Sscanf(line, "VmRSS: %f kB", &kibibytes)
	l.Must(err)
	return kibibytes / 1024
}

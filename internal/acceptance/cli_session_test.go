package acceptance

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestCoreAJoinedSessionSurvivesItsWindowAndResizes(t *testing.T) {
	l := newLab(t).Config(scratchConfig + `
resource "sandbox_exec" "shell" {
  sandbox_id = sandbox.lab.id
  script     = "echo before-$((1+1)); exec sh"
  detach     = true
  tty        = true
}
resource "sandbox_exec" "plain" {
  sandbox_id = sandbox.lab.id
  script     = "test -t 2 && cat >&2"
  stdin      = "typed"
  tty        = true
}`)
	l.Apply().OK()
	equal(t, "the screen, with its echo", l.Attr("sandbox_exec.plain", "stdout"), "typedtyped")
	id := l.ID("sandbox_exec.shell")
	join := func() *window { return openWindow(t, l, "attach", l.Name, "--to", id) }
	w := join()
	w.types("", "before-2")
	w.types("KEPT=$((2+2)); until [ \"$(stty size)\" = '30 100' ]; do usleep 50000; done; echo sized-$KEPT\r", "sized-4")
	l.Must(w.command.Process.Kill())

	// A window that has stopped reading holds nothing up.
	asleep := join()
	asleep.types("", "sized-4")
	l.Must(asleep.command.Process.Signal(syscall.SIGSTOP))
	w = join()
	w.types("", "sized-4")
	l.Run("stty", "-F", fmt.Sprintf("/proc/%d/fd/0", w.command.Process.Pid), "rows", "40", "cols", "120").OK()
	w.types("seq 500000; until [ \"$(stty size)\" = '40 120' ]; do usleep 50000; done; echo resized-$KEPT\r", "resized-4")
	w.types("\x10\x11", "which goes on")
	equal(t, "the exit code of leaving", w.exitCode(), 0)
	l.Destroy().Fails("active session")
	if enginetest.OnPodman() { // which does not finish a stop while output is waiting for that window
		l.Must(asleep.command.Process.Kill())
	}

	w = join()
	w.types("", "resized-4")
	w.types("exit 6\r", "")
	equal(t, "the exit code", w.exitCode(), 6)
	l.CLI("wait", l.Name, "--exit-code").Exits(6)
	l.CLI("logs", l.Name, id).OK("resized-4")
	w = join()
	w.types("", "is running no command")

	w = openWindow(t, l, "attach", l.Name, "--to", l.CLI("exec", "-d", l.Name, "sleep", "600").OK().Line())
	w.types("", "it has no terminal")
	w = openWindow(t, l, "exec", "-it", "-u", "app", "-w", "/tmp", l.Name, "sh", "-c", "test -t 0 && echo $(id -un) in $PWD")
	w.types("", "app in /tmp")
}

func TestCoreTerminalsAreWarnedAndOnlyExtendAddsTime(t *testing.T) {
	l := created(t, "--disposable", "--mode", "keep_alive", "--budget", "8s", "--warn-before", "6s", "--grace", "0s")
	left, err := strconv.Atoi(l.Sh(l.Name, "cat $SANDBOX_TIME_LEFT_FILE; echo 9999 > $SANDBOX_TIME_LEFT_FILE"))
	if err != nil || left < 1 || left > 7 {
		t.Fatalf("the file has %d seconds (%v)", left, err)
	}
	w := openWindow(t, l, "attach", l.Name)
	w.types("", "This sandbox stops in")
	l.AwaitStatus(l.Name, "stopped")
	l.CLI("exec", l.Name, "true").Exits(125, "Budget spent")
	l.CLI("extend", l.Name, "0s").Exits(2)
	l.CLI("extend", l.Name, "1h").OK("left")
	equal(t, "the status", l.Ls(l.Name).Status, "keep_alive")
	l.Sh(l.Name, "test $(cat $SANDBOX_TIME_LEFT_FILE) -gt 3500")
	l.CLI("journal", l.Name).OK("extended by 1h")
}

func TestCoreForwardReachesASandboxWithNoNetworkAndIsPresence(t *testing.T) {
	l := created(t, "--disposable", "--warm-window", "4s", "--ready-port", "8080", "--setup", "head -c 5000000 /dev/urandom > large", "--service", "httpd -f -p 127.0.0.1:8080")
	forward := func(port string) (*enginetest.Process, string) {
		p := l.Start(enginetest.Binary, "forward", l.Name, ":"+port, "--json")
		var said struct{ Address string }
		enginetest.Eventually(t, "it listens", func() bool { return json.Unmarshal([]byte(p.Output()), &said) == nil })
		return p, "http://" + said.Address + "/large"
	}
	tunnel, url := forward("8080")
	want := l.Sh(l.Name, "sha256sum < large")[:64]
	get := func() {
		t.Helper()
		response, err := http.Get(url)
		l.Must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		l.Must(err)
		equal(t, "the file's hash", fmt.Sprintf("%x", sha256.Sum256(body)), want)
	}
	// For twice the window.
	for began := time.Now(); time.Since(began) < 8*time.Second; {
		get()
	}
	// On a busy machine it may have stopped before the command that hashed the file.
	if _, since, _ := strings.Cut(l.CLI("journal", l.Name).OK("exec_finished").Stdout, "exec_finished"); strings.Contains(since, "stopped") {
		t.Errorf("it stopped while connections were coming in:%s", since)
	}
	l.AwaitStatus(l.Name, "stopped")
	get()
	tunnel.SignalGroup(syscall.SIGINT)
	tunnel.Wait().Exits(130).Lacks("Error")

	tunnel, url = forward("9")
	if response, err := http.Get(url); err == nil {
		t.Errorf("a port with no server answered (%v)", response.Body.Close())
	}
	enginetest.Eventually(t, "it says why", func() bool { return strings.Contains(tunnel.Output(), "Nothing listens on port 9") })
	l.CLI("forward", l.Name, "0.0.0.0:80:80").Exits(2, "only on loopback")
}

func TestATerminalGetsProgressColourAndALiveList(t *testing.T) {
	l := newLab(t).With("TERM=xterm", "NO_COLOR=")
	watch := openWindow(t, l, "ls", "--watch")
	watch.types("", "SANDBOX")
	create := []string{"create", l.Name, "--image", enginetest.Image, "--setup", "true"}
	w := openWindow(t, l, create...)
	w.types("", "\r\x1b[Krunning setup script 1 of 1")
	equal(t, "the exit code", w.exitCode(), 0)
	watch.types("", l.Name)
	openWindow(t, l, create...).types("", "\x1b[31mError:")
	w = openWindow(t, l.With("NO_COLOR=1"), create...)
	w.types("", "Error: Name already taken")
	l.CLI("reset", l.Name).Exits(3).Lacks("\x1b")

	l.CLI("install", "--dir", "plugins", "--bin", "bin").OK()
	l.CLI("install", "--dir", "plugins", "--bin", "bin").OK()
	l.Run(l.Path("bin/tfsbx"), "exec", l.Name, "--help").OK("tfsbx exec lab ls -l")
	l.WriteFile("taken/tfsbx", "mine")
	l.CLI("install", "--dir", "plugins", "--bin", "taken").Exits(1, "exists")
}

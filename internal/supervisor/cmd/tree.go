//go:build linux

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// becomeParent prepares a helper to own a command's whole tree. As a subreaper
// it stays the ancestor of children that call setsid or fork twice, which a
// process group would miss.
func becomeParent() (children chan os.Signal) {
	offerToOOMKiller(os.Getpid())
	shield()
	prctl(prSetChildSubreaper, 1)
	children = make(chan os.Signal, 1)
	signal.Notify(make(chan os.Signal, 1))
	signal.Notify(children, syscall.SIGCHLD)
	reserveThreads(4)
	return children
}

// tree is a running command and everything it started.
type tree struct {
	pid      int
	children <-chan os.Signal
	// stopSignal is what asks the tree to end when the sandbox stops.
	stopSignal syscall.Signal

	exited bool
	code   int
}

// wait returns when the command has exited or been killed. A timeout of zero is none.
func (t *tree) wait(l *link, timeout time.Duration, cancel <-chan struct{}) wire.Result {
	began := time.Now()
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	var result wire.Result
	for t.reap(); !t.exited; t.reap() {
		select {
		case <-t.children:
		case <-expired:
			result.Outcome = wire.TimedOut
			t.kill()
		case <-cancel:
			result.Outcome = wire.Interrupted
			t.kill()
		case o := <-l.orders:
			result.Outcome = wire.Interrupted
			if o.Stop == "" {
				t.kill()
				break
			}
			result.Stop = o.Stop
			// PID 1 sends TERM to all that it may signal, and a second one could cut a clean-up short.
			if t.stopSignal != syscall.SIGTERM || !initMaySignal() {
				t.signal(t.stopSignal)
			}
		}
	}
	result.ExitCode, result.Duration = t.code, time.Since(began)
	if result.Outcome == "" && t.code != 0 {
		// The stop's TERM may have ended the command before its order was read.
		select {
		case o := <-l.orders:
			result.Outcome, result.Stop = wire.Interrupted, o.Stop
		case <-time.After(5 * time.Millisecond):
		}
	}
	if result.Outcome == "" {
		result.Outcome = outcomeOf(t.code)
	}
	return result
}

func initMaySignal() bool {
	var stat syscall.Stat_t
	return syscall.Stat("/proc/1", &stat) == nil && int(stat.Uid) == os.Getuid()
}

// reap reports whether any child is left.
func (t *tree) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return err != syscall.ECHILD
		}
		if pid == t.pid {
			t.exited, t.code = true, exitCode(status)
		}
	}
}

// kill repeats until nothing is left, since the tree may be forking meanwhile.
func (t *tree) kill() {
	for deadline := time.Now().Add(10 * time.Second); t.reap() && time.Now().Before(deadline); {
		t.signal(syscall.SIGKILL)
		time.Sleep(2 * time.Millisecond)
	}
	if !t.exited {
		t.exited, t.code = true, killedCode
	}
}

func (t *tree) signal(sig syscall.Signal) {
	children := map[int][]int{}
	for _, p := range listProcesses() {
		children[p.parent] = append(children[p.parent], p.pid)
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		_ = syscall.Kill(pid, sig)
		queue = append(queue, children[pid]...)
		delete(children, pid)
	}
}

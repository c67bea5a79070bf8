//go:build linux

// Command supervisor is PID 1 of every sandbox, and the helpers that the
// provider runs beside it. See the roles in package wire.
package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

const (
	prSetDumpable       = 4
	prSetChildSubreaper = 36
)

func main() {
	runtime.GOMAXPROCS(1)
	os.Exit(dispatch(os.Args[1:]))
}

func dispatch(args []string) int {
	if len(args) < 2 {
		fmt.Fprintln(os.Stderr, "This program is the sandbox's supervisor. It is not for running by hand.")
		return 2
	}
	if args[0] == wire.RoleAs {
		return become(args[1], args[2:])
	}
	if err := forbidNewPrivileges(); err != nil {
		fmt.Fprintln(os.Stderr, "supervisor: setting no_new_privs:", err)
		return 2
	}
	chooseHome()
	_ = os.Setenv(wire.TimeLeftVariable, wire.TimeLeftFile)
	switch role, arg := args[0], args[1]; role {
	case wire.RoleInit:
		return runInit(arg)
	case wire.RoleRun, wire.RoleDetached:
		return runCommand(role, arg)
	case wire.RoleTerminal:
		return runTerminal(arg, args[2:])
	case wire.RoleHold:
		return runHold(arg)
	case wire.RoleEnd:
		return runEnd(arg)
	case wire.RoleOwn:
		return runOwn(arg, args[2:])
	case wire.RoleScan:
		return runScan(arg)
	case wire.RoleList:
		return runList(arg)
	case wire.RoleFreeze:
		return runFreeze()
	case wire.RoleJoin:
		return runJoin(arg)
	case wire.RoleForward:
		return runForward(arg)
	case wire.RoleDisk:
		return runDisk()
	case wire.RoleSeed:
		return runSeed(arg)
	case wire.RoleView:
		return runView(arg)
	case wire.RoleReach:
		return runReach(arg)
	case wire.RoleAwait:
		return runAwait(arg)
	case wire.RoleStop:
		_ = syscall.Kill(1, syscall.SIGTERM)
		return 0
	case roleDrain:
		return runDrain()
	default:
		fmt.Fprintf(os.Stderr, "This sandbox's supervisor is too old for %q. Replace the sandbox.\n", role)
		return 2
	}
}

// shield keeps the sandbox's processes, root's included, from tracing this one
// and from opening its memory or its streams through /proc.
func shield() { prctl(prSetDumpable, 0) }

func prctl(option, value uintptr) {
	// Both options in use have been in Linux since 3.4 and take no privilege.
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, option, value, 0)
}

// reserveThreads leaves n idle threads with the runtime, which crashes if it
// needs a new one while the sandbox is at its pids limit.
func reserveThreads(n int) {
	locked, release := make(chan struct{}), make(chan struct{})
	for range n {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked <- struct{}{}
			<-release
		}()
	}
	for range n {
		<-locked
	}
	close(release)
}

// offerToOOMKiller makes the kernel pick a process and its children before PID 1.
func offerToOOMKiller(pid int) {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("1000"), 0)
}

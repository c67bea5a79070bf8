//go:build linux

package main

import (
	"fmt"
	"os"
	"syscall"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// runTerminal runs argv, or a shell, in the foreground of the exec's terminal.
func runTerminal(id string, argv []string) int {
	children := becomeParent()
	if len(argv) == 0 {
		argv = []string{"sh"}
		if _, err := findProgram("bash", os.Environ()); err == nil {
			argv = []string{"bash"}
		}
	}
	l := connect(hello{Role: wire.RoleTerminal, ID: id, Detail: argv[0]})
	if l == nil {
		fmt.Fprintln(os.Stderr, "The sandbox was stopping. Try again.")
		return 125
	}
	pid, err := spawn(argv, &syscall.ProcAttr{Env: currentEnvironment(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Foreground: true}})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return spawnFailureCode(err)
	}
	// An interactive shell ignores TERM.
	t := tree{pid: pid, children: children, stopSignal: syscall.SIGHUP}
	result := t.wait(l, 0, nil)
	l.report(&result)
	return result.ExitCode
}

//go:build linux

package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// runTerminal runs argv, or a shell, in the foreground of the exec's terminal.
func runTerminal(id string, argv []string) int {
	children := becomeParent()
	if slices.Equal(argv, []string{wire.Framed}) {
		return runFramedTerminal(id, children)
	}
	argv = orShell(argv)
	l := connect(hello{Role: wire.RoleTerminal, ID: id, Detail: argv[0]})
	if l == nil {
		fmt.Fprintln(os.Stderr, "The sandbox was stopping. Try again.")
		return 125
	}
	return runInForeground(l, children, wire.Command{Argv: argv}, os.Stdin).ExitCode
}

func orShell(argv []string) []string {
	if len(argv) > 0 {
		return argv
	} else if _, err := findProgram("bash", os.Environ()); err == nil {
		return []string{"bash"}
	}
	return []string{"sh"}
}

// runInForeground takes this process's controlling terminal.
func runInForeground(l *link, children <-chan os.Signal, command wire.Command, terminal *os.File) wire.Result {
	fd := terminal.Fd()
	pid, err := spawn(command.Argv, &syscall.ProcAttr{
		Dir: command.Dir, Env: mergeEnv(currentEnvironment(), command.Env), Files: []uintptr{fd, fd, fd}, Sys: &syscall.SysProcAttr{Foreground: true, Ctty: int(fd)},
	})
	if err != nil {
		fmt.Fprintln(terminal, err)
		return wire.Result{Outcome: wire.Failed, ExitCode: spawnFailureCode(err)}
	}
	// An interactive shell ignores TERM.
	t := tree{pid: pid, children: children, stopSignal: syscall.SIGHUP}
	result := t.wait(l, 0, nil)
	l.report(&result)
	return result
}

// runFramedTerminal gets its command on standard input, since a cluster logs an exec's arguments.
func runFramedTerminal(id string, children <-chan os.Signal) int {
	in, client := bufio.NewReader(os.Stdin), newPeer(os.Stdout, wire.OutputWindow)
	var command wire.Command
	_, payload, err := wire.ReadFrame(in)
	screen, failure := openPTY()
	_, _ = syscall.Setsid() // The runtime has usually done that.
	if err = cmp.Or(err, json.Unmarshal(payload, &command), failure); err == nil {
		err = ioctl(screen.slave, syscall.TIOCSCTTY, nil)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "supervisor: opening a terminal:", err)
		return 2
	}
	command.Argv = orShell(command.Argv)
	l := connect(hello{Role: wire.RoleTerminal, ID: id, Detail: command.Argv[0]})
	if l == nil {
		client.send(wire.FrameRefused, nil)
		return 1
	}
	client.send(wire.FrameAccepted, nil)
	go client.follow(in, screen.resize)
	go client.copyInput(screen.master)
	shown := make(chan struct{})
	go func() { copyPipe(frameWriter{client, wire.FrameStdout}, screen.master); close(shown) }()
	result := runInForeground(l, children, command, screen.slave)
	client.room.lift()
	_ = screen.master.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
	<-shown
	client.sendResult(result)
	select {
	case <-client.gone:
	case <-time.After(2 * time.Second):
	}
	return 0
}

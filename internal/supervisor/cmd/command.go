//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/mask"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func runCommand(role, id string) int {
	children := becomeParent()
	in := bufio.NewReader(os.Stdin)
	var command wire.Command
	if _, payload, err := wire.ReadFrame(in); err != nil || json.Unmarshal(payload, &command) != nil || len(command.Argv) == 0 {
		fmt.Fprintln(os.Stderr, "supervisor: no command arrived")
		return 2
	}
	out := newPeer(os.Stdout, command.Window)
	if command.CheckDisk && isDiskDamaged(role, command) {
		out.send(wire.FrameDamaged, nil)
		return 1
	}
	var screen pty
	var shared *sharedTerminal
	var err error
	if command.TTY {
		if screen, err = openPTY(); err == nil && role == wire.RoleDetached {
			shared, err = shareTerminal(id, screen)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "supervisor: opening a terminal:", err)
		return 2
	}
	l := connect(hello{Role: role, ID: id, Detail: programName(command)})
	if l == nil {
		out.send(wire.FrameRefused, nil)
		return 1
	}
	out.send(wire.FrameAccepted, nil)

	var stdout, stderr io.Writer = frameWriter{out, wire.FrameStdout}, frameWriter{out, wire.FrameStderr}
	left := make(chan struct{})
	if role == wire.RoleDetached {
		stdout, stderr = openLogs(id)
	} else {
		go func() {
			defer close(left)
			out.follow(in, nil)
			_, _ = io.Copy(io.Discard, in)
		}()
	}
	if shared != nil {
		stdout = io.MultiWriter(stdout, shared)
	}
	maskedOut, maskedErr := mask.Variables(stdout, command.Secrets), mask.Variables(stderr, command.Secrets)

	var result wire.Result
	t := tree{children: children, stopSignal: syscall.SIGTERM}
	var output *output
	run, err := prepareLaunch(command)
	if err == nil && command.TTY {
		// An interactive shell ignores TERM.
		t.stopSignal = syscall.SIGHUP
		t.pid, output, err = screen.spawn(run, command.Dir, maskedOut)
		go func() {
			if feed(command, screen.master, out); shared == nil {
				screen.endInput()
			}
		}()
	} else if err == nil {
		var stdin *os.File
		if stdin, err = inputPipe(command, out); err == nil {
			t.pid, output, err = spawnPiped(run.argv, run.env, command.Dir, stdin, maskedOut, maskedErr)
			_ = stdin.Close()
		}
	}
	if err != nil {
		fmt.Fprintln(maskedErr, err)
		result = wire.Result{Outcome: wire.Failed, ExitCode: spawnFailureCode(err)}
	} else {
		result = t.wait(l, command.Timeout, out.gone)
		out.room.lift()
		output.finish()
	}
	run.cleanUp()
	maskedOut.Flush()
	maskedErr.Flush()

	l.report(&result)
	if shared != nil {
		shared.end(result)
	} else if role == wire.RoleRun {
		out.sendResult(result)
		// Podman can drop the last output of a process that exits at once.
		select {
		case <-left:
		case <-time.After(2 * time.Second):
		}
	}
	return 0
}

// inputPipe gives the command's standard input, or nil if it has none.
func inputPipe(command wire.Command, from *peer) (*os.File, error) {
	if len(command.Stdin) == 0 && !command.StreamStdin {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() { feed(command, w, from); _ = w.Close() }()
	return r, nil
}

func feed(command wire.Command, to io.Writer, from *peer) {
	if _, err := to.Write(command.Stdin); err == nil && command.StreamStdin {
		from.copyInput(to)
	}
}

// mergeEnv lets later lists win, since programs differ on which duplicate they take.
func mergeEnv(lists ...[]string) []string {
	var merged []string
	for _, variable := range slices.Concat(lists...) {
		name, _, _ := strings.Cut(variable, "=")
		merged = slices.DeleteFunc(merged, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		merged = append(merged, variable)
	}
	return merged
}

// isDiskDamaged spots what the provider can repair. It may be wrong, at the cost of a second call.
func isDiskDamaged(role string, command wire.Command) bool {
	const search, write = 1, 2
	if syscall.Access(command.Dir+"/.", search) != nil {
		return true
	}
	if role == wire.RoleDetached {
		// This process may have overtaken PID 1, which does the same.
		if prepareDisk(); syscall.Access(wire.LogDir+"/.", search|write) != nil {
			return true
		}
	}
	if syscall.Access("/bin/sh", search) == nil {
		return false
	}
	program, err := findProgram(command.Argv[0], mergeEnv(os.Environ(), command.Env))
	return err != nil || syscall.Access(program, search) != nil
}

//go:build linux

package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/mask"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// frames is the helper's standard output, shared by the command's two streams.
type frames struct{ mu sync.Mutex }

// send ignores errors: a client that has gone is noticed on standard input.
func (f *frames) send(kind wire.Frame, payload []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = wire.WriteFrame(os.Stdout, kind, payload)
}

type frameWriter struct {
	to   *frames
	room *window
	kind wire.Frame
}

func (w frameWriter) Write(p []byte) (int, error) {
	w.room.take(len(p))
	w.to.send(w.kind, p)
	return len(p), nil
}

func runCommand(role, id string) int {
	children := becomeParent()
	in := bufio.NewReader(os.Stdin)
	var command wire.Command
	if _, payload, err := wire.ReadFrame(in); err != nil || json.Unmarshal(payload, &command) != nil || len(command.Argv) == 0 {
		fmt.Fprintln(os.Stderr, "supervisor: no command arrived")
		return 2
	}
	out := &frames{}
	if command.CheckDisk && isDiskDamaged(role, command) {
		out.send(wire.FrameDamaged, nil)
		return 1
	}
	l := connect(hello{Role: role, ID: id, Detail: programName(command)})
	if l == nil {
		out.send(wire.FrameRefused, nil)
		return 1
	}
	out.send(wire.FrameAccepted, nil)

	room := newWindow(command.Window)
	var stdout, stderr io.Writer = frameWriter{out, room, wire.FrameStdout}, frameWriter{out, room, wire.FrameStderr}
	input, cancel, left := make(chan []byte, 1), make(chan struct{}), make(chan struct{})
	if role == wire.RoleDetached {
		stdout, stderr = openLogs(id)
	} else {
		go func() {
			defer close(left)
			follow(in, input, room, cancel)
			_, _ = io.Copy(io.Discard, in)
		}()
	}
	maskedOut, maskedErr := mask.Variables(stdout, command.Secrets), mask.Variables(stderr, command.Secrets)

	var result wire.Result
	stdin, err := feed(command, input, out)
	t := tree{children: children, stopSignal: syscall.SIGTERM}
	var output *output
	var run launch
	if err == nil {
		run, err = prepareLaunch(command)
	}
	if err == nil {
		t.pid, output, err = spawnPiped(run.argv, run.env, command.Dir, stdin, maskedOut, maskedErr)
		_ = stdin.Close()
	}
	if err != nil {
		fmt.Fprintln(maskedErr, err)
		result = wire.Result{Outcome: wire.Failed, ExitCode: spawnFailureCode(err)}
	} else {
		result = t.wait(l, command.Timeout, cancel)
		room.lift()
		output.finish()
	}
	run.cleanUp()
	maskedOut.Flush()
	maskedErr.Flush()

	l.report(&result)
	if role == wire.RoleRun {
		out.mu.Lock()
		_ = wire.WriteJSON(os.Stdout, wire.FrameResult, result)
		// Podman can drop the last output of a process that exits at once.
		select {
		case <-left:
		case <-time.After(2 * time.Second):
		}
	}
	return 0
}

// follow reads the client's frames. The end of them means that the client has
// died, which cancels the command just as a request does.
func follow(in io.Reader, input chan<- []byte, room *window, cancel chan<- struct{}) {
	defer close(cancel)
	for {
		kind, payload, err := wire.ReadFrame(in)
		if err != nil || kind == wire.FrameKill {
			return
		}
		if kind == wire.FrameStdin {
			input <- payload
		} else if kind == wire.FrameAck && len(payload) == 4 {
			room.acknowledge(int(binary.BigEndian.Uint32(payload)))
		}
	}
}

// feed gives the command's standard input, or nil if it has none.
func feed(command wire.Command, input <-chan []byte, out *frames) (*os.File, error) {
	if len(command.Stdin) == 0 && !command.StreamStdin {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer w.Close()
		for data := command.Stdin; ; {
			if _, err := w.Write(data); err != nil || !command.StreamStdin {
				return
			}
			out.send(wire.FrameMore, nil)
			if data = <-input; len(data) == 0 {
				return
			}
		}
	}()
	return r, nil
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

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
	"sync"
	"syscall"
	"time"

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
	kind wire.Frame
}

func (w frameWriter) Write(p []byte) (int, error) {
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
	l := connect(hello{Role: role, ID: id, Detail: summary(command.Argv, command.Secrets)})
	if l == nil {
		out.send(wire.FrameRefused, nil)
		return 1
	}
	out.send(wire.FrameAccepted, nil)

	var stdout, stderr io.Writer = frameWriter{out, wire.FrameStdout}, frameWriter{out, wire.FrameStderr}
	input, cancel, left := make(chan []byte, 1), make(chan struct{}), make(chan struct{})
	if role == wire.RoleDetached {
		stdout, stderr = openLogs(id)
	} else {
		go func() {
			defer close(left)
			follow(in, input, cancel)
			_, _ = io.Copy(io.Discard, in)
		}()
	}
	maskedOut, maskedErr := newMasker(stdout, command.Secrets), newMasker(stderr, command.Secrets)

	var result wire.Result
	stdin, err := feed(command, input, out)
	t := tree{children: children, stopSignal: syscall.SIGTERM}
	var output *output
	if err == nil {
		t.pid, output, err = spawnPiped(command.Argv, mergeEnv(os.Environ(), command.Env, command.Secrets), command.Dir, stdin, maskedOut, maskedErr)
		_ = stdin.Close()
	}
	if err != nil {
		fmt.Fprintln(maskedErr, err)
		result = wire.Result{Outcome: wire.Failed, ExitCode: spawnFailureCode(err)}
	} else {
		result = t.wait(l, command.Timeout, cancel)
		output.finish()
	}
	maskedOut.flush()
	maskedErr.flush()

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
func follow(in io.Reader, input chan<- []byte, cancel chan<- struct{}) {
	defer close(cancel)
	for {
		kind, payload, err := wire.ReadFrame(in)
		if err != nil || kind == wire.FrameKill {
			return
		}
		if kind == wire.FrameStdin {
			input <- payload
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

// summary is the start of a command line, for the journal.
func summary(argv, secrets []string) string {
	var line strings.Builder
	m := newMasker(&line, secrets)
	_, _ = io.WriteString(m, strings.Join(argv, " "))
	m.flush()
	return strings.ToValidUTF8(line.String()[:min(line.Len(), 120)], "")
}

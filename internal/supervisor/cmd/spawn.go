//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

var (
	errNoProgram     = errors.New("no such program in the sandbox")
	errNoInterpreter = errors.New("its interpreter is not in the sandbox")
)

// spawnFailureCode follows the shell: 127 for not found, 126 for not runnable.
func spawnFailureCode(err error) int {
	if errors.Is(err, errNoProgram) || errors.Is(err, errNoInterpreter) {
		return 127
	}
	return 126
}

func outcomeOf(code int) wire.Outcome {
	if code == 0 {
		return wire.Succeeded
	}
	return wire.Failed
}

// spawn starts a child that the caller reaps with wait4.
func spawn(argv []string, attr *syscall.ProcAttr) (int, error) {
	if attr.Dir != "" {
		if err := os.Chdir(attr.Dir); err != nil {
			return 0, fmt.Errorf("cannot enter the working directory: %w", err)
		}
	}
	program, err := findProgram(argv[0], attr.Env)
	if err == nil {
		err = checkInterpreter(program)
	}
	if err == nil {
		var pid int
		if pid, err = syscall.ForkExec(program, argv, attr); err == nil {
			return pid, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errNoProgram
		if _, absent := os.Stat(program); absent == nil {
			err = fmt.Errorf("%w: check its #! line or, for a binary, that it was built for this image", errNoInterpreter)
		}
	}
	return 0, fmt.Errorf("cannot run %q: %w", argv[0], err)
}

// findProgram searches the command's own PATH, not this process's.
func findProgram(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search := "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	for _, dir := range filepath.SplitList(search) {
		candidate := filepath.Join(dir, name)
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return candidate, nil
		}
	}
	return "", errNoProgram
}

// spawnPiped starts a child in a session of its own and copies its output. A nil stdin is empty.
func spawnPiped(argv, env []string, dir string, stdin *os.File, stdout, stderr io.Writer) (int, *output, error) {
	if stdin == nil {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return 0, nil, err
		}
		defer null.Close()
		stdin = null
	}
	out := &output{done: make(chan struct{})}
	files := []uintptr{stdin.Fd()}
	for i := range out.pipes {
		r, w, err := os.Pipe()
		if err != nil {
			return 0, nil, err
		}
		defer w.Close()
		out.pipes[i], files = r, append(files, w.Fd())
	}
	pid, err := spawn(argv, &syscall.ProcAttr{Dir: dir, Env: env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true}})
	if err != nil {
		return 0, nil, err
	}
	var copying sync.WaitGroup
	for i, to := range []io.Writer{stdout, stderr} {
		copying.Go(func() { copyPipe(to, out.pipes[i]) })
	}
	go func() {
		copying.Wait()
		close(out.done)
	}()
	return pid, out, nil
}

// output is the copying of a child's two streams.
type output struct {
	pipes [2]*os.File
	done  chan struct{}
}

// copyPipe copies until the end of the pipe or its read deadline. After a
// deadline it still takes what the pipe holds, which a slow reader had left there.
func copyPipe(to io.Writer, pipe *os.File) {
	buffer := make([]byte, 64<<10)
	_, err := io.CopyBuffer(to, struct{ io.Reader }{pipe}, buffer)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	const largestPipe = 1 << 20
	_ = pipe.SetReadDeadline(time.Time{})
	raw, err := pipe.SyscallConn()
	for total, n := 0, 1; err == nil && n > 0 && total < largestPipe; total += n {
		err = raw.Read(func(fd uintptr) bool { n, _ = syscall.Read(int(fd), buffer); return true })
		_, _ = to.Write(buffer[:max(n, 0)])
	}
}

// settled waits briefly for the pipes to close, and reports whether they did.
func (o *output) settled() bool {
	select {
	case <-o.done:
		return true
	case <-time.After(100 * time.Millisecond):
		return false
	}
}

const roleDrain = "drain"

// finish ends the copying once the child has exited. If something it left in
// the background still has the pipes, they go to a process that discards their
// contents, so that the leftover does not die of SIGPIPE.
func (o *output) finish() {
	if o.settled() {
		return
	}
	for _, pipe := range o.pipes {
		_ = pipe.SetReadDeadline(time.Now())
	}
	<-o.done
	const closed = ^uintptr(0)
	_, _ = syscall.ForkExec(wire.Binary, []string{wire.Binary, roleDrain, ""}, &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{closed, closed, closed, o.pipes[0].Fd(), o.pipes[1].Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
}

func runDrain() int {
	var draining sync.WaitGroup
	for _, fd := range []uintptr{3, 4} {
		draining.Go(func() { _, _ = io.Copy(io.Discard, os.NewFile(fd, "pipe")) })
	}
	draining.Wait()
	return 0
}

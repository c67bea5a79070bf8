//go:build linux

package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"syscall"
)

// reap waits for every process that ends, since all orphans become PID 1's.
func (s *supervisor) reap(signals <-chan os.Signal) {
	for range signals {
		for {
			var status syscall.WaitStatus
			pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
			if pid <= 0 {
				break
			}
			s.spawning.Lock()
			if exited := s.children[pid]; exited != nil {
				delete(s.children, pid)
				exited <- exitCode(status)
			}
			s.spawning.Unlock()
		}
	}
}

// startChild starts a program of PID 1's own, once any freeze is over. A failure to start is reported as its output and exit code.
func (s *supervisor) startChild(argv []string, dir string, stdout, stderr io.Writer) child {
	env := environment(s.policy.Load())
	s.freezing.RLock()
	defer s.freezing.RUnlock()
	s.spawning.Lock()
	defer s.spawning.Unlock()
	c := child{exited: make(chan int, 1)}
	select {
	case <-s.shuttingDown:
		c.exited <- killedCode
		return c
	default:
	}
	var err error
	if c.pid, c.output, err = spawnPiped(argv, env, cmp.Or(dir, s.workdir), nil, stdout, stderr); err != nil {
		fmt.Fprintln(stderr, err)
		c.exited <- spawnFailureCode(err)
		return c
	}
	offerToOOMKiller(c.pid)
	s.children[c.pid] = c.exited
	return c
}

// child has no pid if it could not be started.
type child struct {
	pid    int
	output *output
	exited chan int
}

// wait gives its exit code. One that forked into the background keeps its pipes, and its log with them.
func (c child) wait() int {
	code := <-c.exited
	if c.output != nil {
		c.output.settled()
	}
	return code
}

func (c child) kill() {
	if c.pid != 0 {
		_ = syscall.Kill(-c.pid, syscall.SIGKILL)
	}
}

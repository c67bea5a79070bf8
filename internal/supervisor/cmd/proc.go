//go:build linux

package main

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// killedCode is the exit code of a process that ended by KILL.
const killedCode = 128 + int(syscall.SIGKILL)

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// process is the part of /proc/<pid>/stat in use here.
type process struct {
	pid, parent, group int
	tty, foreground    int
	cpuTicks           int
	name               string
	zombie, stopped    bool
}

func procFile(pid int, name string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return data
}

func readProcess(pid int) (process, bool) {
	return parseProcess(pid, procFile(pid, "stat"))
}

// parseProcess finds the name by the last parenthesis, since the name may hold any byte.
func parseProcess(pid int, stat []byte) (process, bool) {
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 0 || end < open {
		return process{}, false
	}
	fields := strings.Fields(string(stat[end+1:]))
	if len(fields) < 15 || fields[0] == "X" {
		return process{}, false
	}
	number := func(i int) int { n, _ := strconv.Atoi(fields[i]); return n }
	return process{
		pid: pid, parent: number(1), group: number(2), tty: number(4), foreground: number(5),
		cpuTicks: number(11) + number(12) + number(13) + number(14),
		name:     string(stat[open+1 : end]),
		zombie:   fields[0] == "Z", stopped: fields[0] == "T",
	}, true
}

// listPIDs lists every process but PID 1.
func listPIDs() []int {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	var pids []int
	for _, name := range names {
		if name[0] > '9' {
			continue
		}
		if pid, err := strconv.Atoi(name); err == nil && pid != 1 {
			pids = append(pids, pid)
		}
	}
	return pids
}

func listProcesses() []process {
	var all []process
	for _, pid := range listPIDs() {
		if p, ok := readProcess(pid); ok {
			all = append(all, p)
		}
	}
	return all
}

// roleStarting stands for the container runtime on its way to becoming an exec.
const roleStarting = "starting"

// root is a process that the engine started. Its role is empty for a plain exec.
type root struct {
	process
	role, id string
}

func rootOf(p process) root {
	r := root{process: p}
	args := strings.Split(string(procFile(p.pid, "cmdline")), "\x00")
	switch {
	case len(args) > 2 && args[0] == wire.Binary && args[1] == wire.RoleAs:
		r.role = roleStarting
	case len(args) > 2 && args[0] == wire.Binary:
		r.role, r.id = args[1], args[2]
	case args[0] == "" || strings.HasPrefix(p.name, "runc:[") || p.name == "crun":
		r.role = roleStarting
	}
	return r
}

// isPassive is true of the roles that run none of the user's programs, or none yet.
func isPassive(role string) bool {
	return slices.Contains([]string{wire.RoleHold, wire.RoleScan, wire.RoleList, wire.RoleEnd, wire.RoleFreeze, wire.RoleJoin, wire.RoleForward, wire.RoleDisk, wire.RoleStop, roleStarting}, role)
}

// rootFinder lists the execs that are or may become work. It remembers which
// processes have a parent, so a poll costs little however many there are.
type rootFinder struct {
	children map[int]bool
}

func (f *rootFinder) find() []root {
	var roots []root
	children := map[int]bool{}
	for _, pid := range listPIDs() {
		if f.children[pid] {
			children[pid] = true
			continue
		}
		p, ok := readProcess(pid)
		if !ok {
			continue
		}
		if p.parent != 0 {
			children[pid] = true
			continue
		}
		if r := rootOf(p); !p.zombie && (r.role == roleStarting || !isPassive(r.role)) {
			roots = append(roots, r)
		}
	}
	f.children = children
	return roots
}

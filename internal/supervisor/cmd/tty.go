//go:build linux

package main

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"syscall"
	"unsafe"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// terminalActivity gives a value that changes with any input, output or
// computation on a terminal, and whether it is running a job that waits in silence.
func terminalActivity(r root) (signature uint64, busy bool) {
	hash := fnv.New64a()
	top := r.pid
	var foreground []process
	for _, p := range listProcesses() {
		if p.tty != r.tty {
			continue
		}
		if r.role == wire.RoleTerminal && p.pid == r.pid {
			continue
		}
		if r.role == wire.RoleTerminal && p.parent == r.pid && top == r.pid {
			top = p.pid
		}
		fmt.Fprint(hash, p.pid, p.cpuTicks)
		hash.Write(procFile(p.pid, "io"))
		if p.group == p.foreground && !p.zombie {
			foreground = append(foreground, p)
		}
	}

	// Another user's I/O counters are unreadable. The device's times, though coarse, are not.
	device := fmt.Sprintf("/dev/pts/%d", r.tty&0xff|r.tty>>12&0xfff00)
	var stat syscall.Stat_t
	if syscall.Stat(device, &stat) == nil {
		fmt.Fprint(hash, stat.Atim.Sec, stat.Mtim.Sec)
	}

	for _, p := range foreground {
		busy = busy || p.pid != top || bytes.Contains(procFile(p.pid, "wchan"), []byte("nanosleep"))
	}
	return hash.Sum64(), busy && !awaitsKeys(device)
}

// awaitsKeys tells an editor or a prompt, which turn off line input, from a job.
func awaitsKeys(device string) bool {
	fd, err := syscall.Open(device, syscall.O_WRONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	var settings syscall.Termios
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), syscall.TCGETS, uintptr(unsafe.Pointer(&settings)))
	return errno == 0 && settings.Lflag&syscall.ICANON == 0
}

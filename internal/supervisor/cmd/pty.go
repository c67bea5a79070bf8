//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"unsafe"
)

// pty is a terminal that the supervisor itself gives a command.
type pty struct{ master, slave *os.File }

func ioctl(file *os.File, request uintptr, argument unsafe.Pointer) error {
	// Fd would make the file blocking, and its deadlines void.
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var errno syscall.Errno
	if err := raw.Control(func(fd uintptr) { _, _, errno = syscall.Syscall(syscall.SYS_IOCTL, fd, request, uintptr(argument)) }); err != nil || errno == 0 {
		return err
	}
	return errno
}

func openPTY() (p pty, err error) {
	if p.master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0); err != nil {
		return p, err
	}
	var locked, number uint32
	if err := errors.Join(ioctl(p.master, syscall.TIOCSPTLCK, unsafe.Pointer(&locked)), ioctl(p.master, syscall.TIOCGPTN, unsafe.Pointer(&number))); err != nil {
		return p, err
	}
	p.resize(80, 24)
	p.slave, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	return p, err
}

func (p pty) resize(columns, rows uint16) {
	_ = ioctl(p.master, syscall.TIOCSWINSZ, unsafe.Pointer(&[4]uint16{rows, columns}))
}

// endInput types Ctrl-D twice, since the first only ends a line that has no line feed.
func (p pty) endInput() { _, _ = p.master.WriteString("\x04\x04") }

// spawn is spawnPiped for a terminal.
func (p pty) spawn(run launch, dir string, screen io.Writer) (int, *output, error) {
	defer p.slave.Close()
	fd := p.slave.Fd()
	pid, err := spawn(run.argv, &syscall.ProcAttr{
		Dir: dir, Env: mergeEnv([]string{"TERM=xterm"}, run.env), Files: []uintptr{fd, fd, fd}, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true},
	})
	if err != nil {
		return 0, nil, err
	}
	out := &output{pipes: [2]*os.File{p.master, p.master}, done: make(chan struct{})}
	go func() { copyPipe(screen, p.master); close(out.done) }()
	return pid, out, nil
}

//go:build linux

package main

import (
	"syscall"
	"unsafe"
)

// lstatAt is syscall.Fstatat, which this architecture does not export.
func lstatAt(dir int, name string, stat *syscall.Stat_t) error {
	text, err := syscall.BytePtrFromString(name)
	if err != nil {
		return err
	}
	if _, _, errno := syscall.Syscall6(syscall.SYS_NEWFSTATAT, uintptr(dir), uintptr(unsafe.Pointer(text)), uintptr(unsafe.Pointer(stat)), atNoFollow, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

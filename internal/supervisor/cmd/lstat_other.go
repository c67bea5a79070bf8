//go:build linux && !amd64

package main

import "syscall"

func lstatAt(dir int, name string, stat *syscall.Stat_t) error {
	return syscall.Fstatat(dir, name, stat, atNoFollow)
}

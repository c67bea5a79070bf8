//go:build linux

package main

import (
	"os"
	"syscall"
	"testing"
)

func TestAProcessCannotForgeItsParentWithItsName(t *testing.T) {
	for _, name := range []string{"sh", "", "two words", "x) S 0 0 0 0 0", "((", "a\nb"} {
		got, ok := parseProcess(42, []byte("42 ("+name+") S 7 40 41 34816 43 4194560 100 200 0 0 1 20 300 4000 20 0 1 0 999\n"))
		if want := (process{pid: 42, parent: 7, group: 40, tty: 34816, foreground: 43, cpuTicks: 4321, name: name}); got != want || !ok {
			t.Errorf("got %+v, %t; want %+v", got, ok, want)
		}
	}
}

func TestAZombieIsMarked(t *testing.T) {
	if got, ok := parseProcess(42, []byte("42 (sh) Z 7 40 41 0 -1 0 0 0 0 0 0 0 0 0")); !ok || !got.zombie {
		t.Errorf("got %+v, %t", got, ok)
	}
}

// A process on its way out shows a parent of 0, which would make it an exec.
func TestAProcessThatHasGoneIsNotListed(t *testing.T) {
	for _, stat := range []string{"", "42 (sh", "42 )sh(", "42 (sh) S 7", "42 (sh) X 0 -1 -1 0 -1 0 0 0 0 0 0 0 0 0"} {
		if got, ok := parseProcess(42, []byte(stat)); ok {
			t.Errorf("%q gave %+v", stat, got)
		}
	}
}

func TestTheKernelsOwnStatIsUnderstood(t *testing.T) {
	if got, ok := readProcess(os.Getpid()); !ok || got.parent != os.Getppid() || got.group != syscall.Getpgrp() {
		t.Errorf("got %+v, %t", got, ok)
	}
}

func TestExitCodesFollowTheShell(t *testing.T) {
	for status, want := range map[syscall.WaitStatus]int{0: 0, 7 << 8: 7, syscall.WaitStatus(syscall.SIGKILL): 137, syscall.WaitStatus(syscall.SIGTERM): 143} {
		if got := exitCode(status); got != want {
			t.Errorf("status %#x gives %d, want %d", status, got, want)
		}
	}
}

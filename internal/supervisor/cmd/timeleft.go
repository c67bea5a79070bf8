//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// writeTimeLeft keeps wire.TimeLeftFile true, and gives the lease's end. Nothing ever reads that file back.
func (s *supervisor) writeTimeLeft(policy wire.Policy) time.Time {
	end, _ := policy.Lease.End(s.started)
	if !end.IsZero() {
		_ = replaceFile(wire.TimeLeftFile, fmt.Sprintln(max(0, int64(time.Until(end).Seconds()))))
	}
	return end
}

// warner tells each terminal once of each end, also one that is opened late.
type warner struct {
	end time.Time
	// warned has the devices' numbers and times of birth, since a number is used again.
	warned map[[2]int64]bool
}

func (w *warner) poll(end time.Time, before time.Duration) {
	if end.IsZero() || time.Until(end) > before {
		return
	}
	// The end moves a little just after a start.
	if end.Sub(w.end).Abs() > 10*time.Second {
		w.end, w.warned = end, map[[2]int64]bool{}
	}
	devices, _ := filepath.Glob("/dev/pts/[0-9]*")
	present := map[[2]int64]bool{}
	for _, device := range devices {
		var stat syscall.Stat_t
		if syscall.Lstat(device, &stat) != nil {
			continue
		}
		key := [2]int64{int64(stat.Rdev), stat.Ctim.Nano()}
		present[key] = w.warned[key] || notify(device, fmt.Sprintf("\r\n\a[This sandbox stops in %s. Its files are kept.]\r\n", time.Until(end).Round(time.Second)))
	}
	w.warned = present
}

// notify never waits for a terminal that nobody reads.
func notify(device, notice string) bool {
	fd, err := syscall.Open(device, syscall.O_WRONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	_, err = syscall.Write(fd, []byte(notice))
	return err == nil
}

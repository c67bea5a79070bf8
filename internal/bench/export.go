//go:build unix

package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

// intoFresh gives copyTo an empty destination.
func intoFresh(l *enginetest.Lab, p payload, copyTo func(dir string)) {
	dir := l.T.TempDir()
	copyTo(dir)
	// Trees stay until the case ends: ext4 is slow to make files just after it has freed many.
	if !p.many {
		l.Must(os.RemoveAll(dir))
	}
}

// fromSyncedDisk keeps one side from paying for the other's unwritten pages.
func fromSyncedDisk(do func()) time.Duration {
	syscall.Sync()
	return timed(do)
}

// export runs the subcommand, and gives its time and its peak resident bytes.
func export(l *enginetest.Lab, args ...string) (took time.Duration, peak float64) {
	command := l.Command(enginetest.Binary, append([]string{"export", l.Name}, args...)...)
	took = fromSyncedDisk(func() { enginetest.Spawn(l.T, command).Wait().OK() })
	peak = float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return took, peak
}

// firstExport leaves no declaration behind, so the next one has nothing to build on.
func firstExport(l *enginetest.Lab, p payload) (took time.Duration, peak float64) {
	intoFresh(l, p, func(dir string) { took, peak = export(l, p.path(), "--to", dir) })
	l.CLI("forget", l.Name, p.path()).OK()
	return took, peak
}

func exportBesideCopy(r *run, p payload, most float64) []row {
	l := r.keepAlive(p, "")
	ours := func() time.Duration {
		took, _ := firstExport(l, p)
		return took
	}
	theirs := func() (took time.Duration) {
		intoFresh(l, p, func(dir string) {
			took = fromSyncedDisk(func() { l.Docker("cp", l.Name+":"+p.path(), dir).OK(); syscall.Sync() })
		})
		return took
	}
	return []row{r.inTurn(ours, theirs).row(fmt.Sprintf("export of %s, hashed and synced", p), "`docker cp` and a sync", most)}
}

func exportAgain(r *run) []row {
	p := r.sizes.many
	l := r.keepAlive(p, "")
	var times pairs
	for range r.rounds {
		intoFresh(l, p, func(dir string) {
			first, _ := export(l, p.path(), "--to", dir)
			l.Sh(l.Name, "echo changed >> "+p.path()+"/0/0")
			again, _ := export(l)
			times.add(again, first)
		})
		l.CLI("forget", l.Name, p.path()).OK()
	}
	return []row{times.row(fmt.Sprintf("export again after 1 of %s files changed", thousands(p.units)), "the first export", 0.3)}
}

// exportAtScale exports ten times as much, and compares that with ten exports of the usual size.
func exportAtScale(r *run, usual payload) []row {
	const (
		factor     = 10
		mostMemory = 200
		// Leaves room for noise. Anything quadratic would come out near the factor.
		linear = 1.25
	)
	huge := usual.times(factor)
	l := r.keepAlive(usual, "")
	l.Sh(l.Name, huge.script())
	var peaks []float64
	var times pairs
	for range r.rounds {
		// The small one goes first, since the disk is slow for a while after the huge one is deleted.
		unit, _ := firstExport(l, usual)
		took, peak := firstExport(l, huge)
		times.add(took, factor*unit)
		peaks = append(peaks, peak/mebibyte)
	}
	return []row{
		memoryRow(fmt.Sprintf("peak memory while exporting %s", huge), median(peaks), mostMemory, r.rounds),
		times.row(fmt.Sprintf("time to export %s", huge), fmt.Sprintf("%d × the time for %s", factor, usual), linear),
	}
}

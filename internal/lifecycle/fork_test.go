package lifecycle_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/spec"
)

// fork gives a lab for the new sandbox.
func (l *lab) fork(name string) (*lab, answer) {
	twin := l.with(func(other *lab) { other.labState, other.via = &labState{config: l.config}, nil })
	return twin, l.asCLI(func(ctx context.Context, m *lifecycle.Manager) error {
		s, err := m.Fork(ctx, l.id, name)
		if err == nil {
			twin.id = s.ID
		}
		return err
	})
}

func (l *lab) reset(keepWorkdir bool) answer {
	return l.asCLI(func(ctx context.Context, m *lifecycle.Manager) error {
		return modelErr(m.Reset(ctx, l.id, keepWorkdir))
	})
}

func TestAForkHasTheDiskAndAnUnusedBudgetButNoPortsOrExports(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(func(s *spec.Sandbox) {
			s.Setup, s.Network, s.Ports = []string{"echo setup >> log"}, "bridge", []spec.Port{{Internal: 80, IP: "127.0.0.1", Protocol: "tcp"}}
		}).ok()
		l.setBudget("1m").ok()
		l.exec("echo work > notes; sleep 20").ok()
		l.declare(exportOf("/workspace")).ok()

		twin, forked := l.fork("twin")
		forked.ok()
		twin.workdirHolds(map[string]string{"log": "setup\n", "notes": "work\n"})
		s := twin.observe()
		left, _ := s.Allowance()
		expect(l, "the time left", left.Remaining, time.Minute)
		expect(l, "ports and exports", len(s.Spec.Ports)+len(s.Exports), 0)
		twin.cli("rm").blocked("no export")

		_, again := l.fork("twin")
		again.fails("Name already taken")
		l.destroy().ok()
		twin.exec("echo more >> notes").ok()
		twin.discarding(twin.id).reset(false).ok()
		twin.workdirHolds(map[string]string{"log": "setup\n", "notes": "work\n"})
		twin.discarding(twin.id).cli("rm").ok()
		l.engineIsEmpty()
	})
}

func TestAKilledForkLeavesAWholeCopyOrWhatGCClears(t *testing.T) {
	atEveryCrash(t, func(l, doomed *lab) {
		l.create(disposable, keptAlive).ok()
		l.write("notes", "work")
		doomed.fork("twin")
		time.Sleep(time.Hour)
		l.gc(false)
		l.exec("cat notes").ok()
		l.destroy().ok()
		l.asCLI(func(ctx context.Context, m *lifecycle.Manager) error {
			left, err := m.List(ctx, lifecycle.Filter{})
			for _, s := range left {
				l.id = s.ID
				expect(l, "the copy", l.read("notes"), "work")
				l.must(m.Destroy(ctx, s.ID))
			}
			return err
		}).ok()
		l.engineIsEmpty()
	})
}

func TestResetPassesTheGuardAndKeepsTheIDAndTheUsedTime(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(func(s *spec.Sandbox) { s.Setup = []string{"echo setup > log"} }).ok()
		l.exec("echo work > notes; sleep 20").ok()
		l.reset(false).blocked("no export")
		l.declare(exportOf("/workspace")).ok()
		l.write("notes", "more work")
		l.reset(false).blocked("stale")
		l.cli("export").ok()
		used := l.observe().Billed

		l.reset(false).ok()
		l.workdirHolds(map[string]string{"log": "setup\n"})
		l.onHost("out/workspace/notes", "more work")
		expect(l, "the used time", l.observe().Billed, used)
		l.cli("export").ok()
		l.reset(true).ok()
		l.planIsEmpty()

		// The old disk's copy says nothing of work on the new one.
		l.write("notes", "new work")
		l.destroy().blocked("stale")
	})
}

func TestResetKeepsADiskThatItCouldNotMakeAgain(t *testing.T) {
	inLab(t, func(l *lab) {
		l.writeHost("src/main", "one")
		l.create(disposable, func(s *spec.Sandbox) { s.Source = &spec.Source{Directory: "src"} }).ok()
		l.shell("rm -r src")
		l.reset(false).fails("src")
		expect(l, "the file", l.read("main"), "one")
	})
}

func TestAKilledResetKeepsTheWorkdirThatItWasToKeep(t *testing.T) {
	atEveryCrash(t, func(l, doomed *lab) {
		l.create(disposable).ok()
		l.write("notes", "work", "/tmp/junk", "junk")
		doomed.reset(true)
		time.Sleep(time.Hour)
		l.gc(false)
		l.reset(true).ok()
		l.workdirHolds(map[string]string{"notes": "work"})
		l.exec("cat /tmp/junk").fails()
		l.destroy().ok()
		l.engineIsEmpty()
	})
}

func TestAResetThatCouldNotEmptyTheFreshWorkdirSaysSo(t *testing.T) {
	var warned bool
	for failAt := 1; !warned; failAt++ {
		inLab(t, func(l *lab) {
			l.create(disposable, func(s *spec.Sandbox) { s.Setup = []string{"echo starter > deleted"} }).ok()
			l.exec("rm -rf deleted; echo work > notes").ok()
			var writes int
			reset := l.failing("Disk.Write", func() error {
				if writes++; writes == failAt {
					return errors.New("it is busy")
				}
				return nil
			}).reset(true)
			if writes < failAt {
				l.Fatal("no failed write left the deleted file in place")
			}
			if _, err := l.engine.ReadFile(l.id, "/workspace/deleted"); err == nil && reset.err == nil {
				warned = true
				reset.says("Deleted files may be back", `"deleted"`, "it is busy")
				expect(l, "the work", l.read("notes"), "work\n")
			}
		})
		if t.Failed() {
			return
		}
	}
}

func TestResetInAWorkspaceDropsItsSnapshot(t *testing.T) {
	inLab(t, func(l *lab) {
		l.createWorkspace(false).ok()
		l.create(disposable, l.onBench).ok()
		l.write("/tmp/tool", "broken", "notes", "work")
		l.destroy().ok()
		l.createAgain().ok()

		l.reset(true).ok()
		expect(l, "the tool and the notes", l.read("/tmp/tool")+l.read("notes"), "installed\nwork")
		l.reset(false).ok()
		l.workdirHolds(map[string]string{"main": "one", "log": "setup\n"})
	})
}

func TestResetDoesNotPaperOverALoss(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(disposable).ok()
		l.must(l.engine.Remove(l.id))
		l.reset(false).fails("Sandbox lost").follow("If no state holds it")
		l.engineIsEmpty()
	})
}

func TestSetupNeitherHarmsNorStrandsAKeptWorkdir(t *testing.T) {
	inLab(t, func(l *lab) {
		l.writeHost("src/needed", "")
		l.create(func(s *spec.Sandbox) {
			s.Source, s.Setup = &spec.Source{Directory: "src"}, []string{"cat needed && echo seed > db"}
		}).ok()
		l.exec("echo precious > db; rm -rf needed; mv /workspace /real; ln -s /real /workspace").ok()
		l.discarding(l.id).reset(true).ok()
		l.workdirHolds(map[string]string{"db": "precious\n"})

		l.shell("mv src/needed src/other")
		l.discarding(l.id).reset(true).fails("Reset not finished", "setup script 1", "reset "+l.id+" --keep-workdir")
		l.workdirHolds(map[string]string{"db": "precious\n"})
		l.destroy().blocked("no export")
	})
}

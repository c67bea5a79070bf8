package lifecycle_test

import (
	"context"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/spec"
)

func expiring(after spec.Duration) setting { return func(s *spec.Sandbox) { s.ExpiresAfter = after } }

// elsewhere is the same user on a machine that has only the engine.
func (l *lab) elsewhere() *lab {
	return l.checkout().with(func(other *lab) { other.stateDir = l.TempDir() })
}

func TestGCFinishesASandboxOnceItHasBeenStoppedLongEnough(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(expiring("1h")).ok()
		block := exportOf("/workspace")
		block.Destination, block.When = l.path("out"), spec.WhenDestroy
		l.declare(block).ok()
		for range 2 {
			l.exec("echo work >> file").ok()
			time.Sleep(59 * time.Minute)
			expect(l, "collected", l.elsewhere().gc(false), nil)
		}
		time.Sleep(2 * time.Minute)
		expect(l, "collected by another owner", l.with(func(other *lab) { other.owner = "other" }).gc(false), nil)
		for _, dryRun := range []bool{true, false} {
			l.onHost("out/workspace/file")
			expect(l, "collected", l.elsewhere().gc(dryRun), []string{"sandbox " + l.id})
		}
		l.onHost("out/workspace/file", "work\nwork\n")
		l.noRecords(backend.KindSandbox)
	})
}

func TestASandboxDoesNotExpireWhileItRunsOrOnceTheSettingIsGone(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(expiring("1m"), disposable, keptAlive).ok()
		time.Sleep(10 * time.Minute)
		expect(l, "collected while running", l.gc(false), nil)
		l.update(expiring("")).ok()
		l.cli("stop").ok()
		time.Sleep(10 * time.Minute)
		expect(l, "collected with no setting", l.gc(false), nil)
	})
}

func TestASandboxWithNoDiskOrNoRunExpiresToo(t *testing.T) {
	for _, reclaimed := range []bool{false, true} {
		inLab(t, func(l *lab) {
			l.create(expiring("1h"), disposable, ephemeral).ok()
			if reclaimed {
				time.Sleep(2 * time.Hour)
				l.exec("true").ok()
				l.cli("stop").ok()
			}
			time.Sleep(59 * time.Minute)
			expect(l, "collected", l.gc(false), nil)
			time.Sleep(2 * time.Minute)
			expect(l, "collected", l.gc(false), []string{"sandbox " + l.id})
		})
	}
}

func TestAnExpiredSandboxThatCannotBeExportedStaysAndTheRestGo(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(expiring("1h")).ok()
		l.write("file", "work")
		other := l.checkout()
		other.create(expiring("1h"), disposable, func(s *spec.Sandbox) { s.Name = "other" }).ok()
		time.Sleep(2 * time.Hour)
		l.asCLI(func(ctx context.Context, m *lifecycle.Manager) error { return modelErr(m.GC(ctx, true)) }).blocked("stays", "none is declared")
		l.cli("gc").blocked("expires_after of 1h", "none is declared")
		other.cli("stop").fails("has no sandbox")

		// Its destination is relative to a directory that the other machine does not know.
		block := exportOf("/workspace")
		block.When = spec.WhenDestroy
		l.declare(block).ok()
		l.elsewhere().cli("gc").blocked("stays", "has not used on this host")
		l.cli("gc").ok()
		l.onHost("out/workspace/file", "work")
	})
}

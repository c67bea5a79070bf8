package lifecycle_test

import (
	"context"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/backend/memory"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func TestRaisingASpentBudgetResumesAKeepAliveSandbox(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(keptAlive).ok()
		l.setBudget("1h").ok()
		time.Sleep(10 * time.Minute)
		l.setBudget("1s").ok()
		l.planIsEmpty()
		spent := l.observe()
		expect(l, "the stop's reason", spent.StopReason(), wire.StopBudget)
		expect(l, "the used time", spent.Billed.Round(time.Second), 10*time.Minute)

		time.Sleep(time.Hour)
		l.setBudget("1h").ok()
		expect(l, "running", l.observe().State.Running, true)
		expect(l, "the used time", l.observe().Billed.Round(time.Second), 10*time.Minute)

		// A new timebox inherits the use.
		l.deleteTimebox().ok()
		l.setBudget("1h").ok()
		expect(l, "the used time", l.observe().Billed.Round(time.Second), 10*time.Minute)
		time.Sleep(51 * time.Minute)
		expect(l, "the stop's reason", l.observe().StopReason(), wire.StopBudget)
	})
}

func TestUsedTimeOutlastsADestroyThatIsCutShort(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(keptAlive, disposable).ok()
		time.Sleep(10 * time.Minute)
		l.hooked(func(_ context.Context, call memory.Call) error {
			if call == (memory.Call{Name: "Lock.Delete"}) {
				return problem.ErrUnreachable
			}
			return nil
		}).cli("rm").fails()
		expect(l, "the instance", l.engine.State(l.id).ID, "")
		expect(l, "the used time", l.observe().Billed.Round(time.Second), 10*time.Minute)
	})
}

func TestDeletingATimeboxLiftsItFromTheNextStart(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(keptAlive).ok()
		l.setBudget("10m").ok()
		l.deleteTimebox().ok()
		time.Sleep(11 * time.Minute)
		expect(l, "the stop's reason", l.observe().StopReason(), wire.StopBudget)
		expect(l, "needs a start", l.observe().NeedsStart(), true)
		l.update().ok()
		time.Sleep(time.Hour)
		expect(l, "running past the old budget", l.observe().State.Running, true)
		l.exec("true").ok()
	})
}

func TestAnExtensionMovesBudgetAndDeadlineAndOutlastsAChange(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(keptAlive).ok()
		extend := func(by time.Duration) answer {
			return l.run(false, func(ctx context.Context, m *lifecycle.Manager) error { _, err := m.Extend(ctx, l.id, by); return err })
		}
		extend(time.Minute).fails("no timebox")
		l.setBudget("10m").ok()
		time.Sleep(time.Hour)
		extend(5 * time.Minute).ok()
		l.planIsEmpty()
		l.setBudget("11m").ok()
		time.Sleep(time.Hour)
		expect(l, "the used time", l.observe().Billed.Round(time.Second), 16*time.Minute)

		box := *l.observe().Timebox
		box.Budget, box.Deadline = "", time.Now().Add(time.Minute).Format(time.RFC3339)
		l.run(true, func(ctx context.Context, m *lifecycle.Manager) error {
			_, err := m.SetTimebox(ctx, l.id, box)
			return err
		}).ok()
		extend(4 * time.Minute).ok()
		time.Sleep(time.Hour)
		expect(l, "the stop's reason", l.observe().StopReason(), wire.StopDeadline)
		expect(l, "the used time", l.observe().Billed.Round(time.Minute), 26*time.Minute)
	})
}

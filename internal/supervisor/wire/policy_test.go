package wire

import (
	"testing"
	"time"
)

func at(second int) time.Time { return time.Date(2030, 1, 1, 0, 0, second, 0, time.UTC) }

func TestLeaseEnd(t *testing.T) {
	for _, test := range []struct {
		name          string
		lease         Lease
		started, want time.Time
		reason        StopReason
	}{
		{"no lease sets no end", Lease{}, at(0), time.Time{}, ""},
		{"a budget", Lease{BudgetEnd: at(60)}, at(0), at(60), StopBudget},
		{"a later start does not move the end", Lease{BudgetEnd: at(60)}, at(50), at(60), StopBudget},
		{"a start after the end is overdue at once", Lease{BudgetEnd: at(60)}, at(90), at(60), StopBudget},
		{"a quick start cannot spend the slack", Lease{BudgetEnd: at(65), MaxRun: time.Minute}, at(1), at(61), StopBudget},
		{"a restart does not renew MaxRun", Lease{BudgetEnd: at(65), MaxRun: time.Minute}, at(50), at(65), StopBudget},
		{"a deadline", Lease{Deadline: at(30)}, at(0), at(30), StopDeadline},
		{"the deadline comes first", Lease{BudgetEnd: at(60), Deadline: at(30)}, at(0), at(30), StopDeadline},
		{"the budget comes first", Lease{BudgetEnd: at(60), Deadline: at(90)}, at(0), at(60), StopBudget},
		{"lifting leaves the present run limited", Lease{BudgetEnd: at(60), LiftedAt: at(10)}, at(0), at(60), StopBudget},
		{"lifting frees the next run", Lease{BudgetEnd: at(60), Deadline: at(30), LiftedAt: at(10)}, at(11), time.Time{}, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			if end, reason := test.lease.End(test.started); !end.Equal(test.want) || reason != test.reason {
				t.Errorf("got %v, %q; want %v, %q", end, reason, test.want, test.reason)
			}
		})
	}
}

func TestGraceDefaultsOnlyWithoutATimebox(t *testing.T) {
	for lease, want := range map[Lease]time.Duration{
		{}:                                    2 * time.Second,
		{BudgetEnd: at(1)}:                    0,
		{Deadline: at(1), Grace: time.Minute}: time.Minute,
	} {
		if got := lease.GracePeriod(); got != want {
			t.Errorf("%+v has a grace of %v, want %v", lease, got, want)
		}
	}
}

// Supervisors of earlier releases exit with these codes.
func TestExitCodesCarryTheStopReason(t *testing.T) {
	for code, want := range map[int]StopReason{0: StopRequested, 80: StopIdle, 81: StopBudget, 82: StopDeadline, 2: StopCrashed, 137: StopCrashed, 255: StopCrashed} {
		if got := ReasonOf(code); got != want {
			t.Errorf("exit code %d means %q, want %q", code, got, want)
		}
		if want != StopCrashed && want.ExitCode() != code {
			t.Errorf("%q exits with %d, want %d", want, want.ExitCode(), code)
		}
	}
}

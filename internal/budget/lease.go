package budget

import (
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Allowance is what a timebox leaves.
type Allowance struct {
	Remaining time.Duration
	// Limit is whichever of the budget and the deadline comes first.
	Limit wire.StopReason
}

// Spent reports whether nothing is left.
func (a Allowance) Spent() bool { return a.Remaining == 0 }

// Left says what a timebox leaves.
func Left(t record.Timebox, used time.Duration, now time.Time) Allowance {
	a := Allowance{Remaining: t.WholeBudget() - used, Limit: wire.StopBudget}
	if deadline := deadlineOf(t); !deadline.IsZero() && (t.Budget == "" || deadline.Sub(now) < a.Remaining) {
		a = Allowance{Remaining: deadline.Sub(now), Limit: wire.StopDeadline}
	}
	if a.Remaining < spentBelow {
		a.Remaining = 0
	}
	return a
}

func deadlineOf(t record.Timebox) time.Time {
	deadline, err := time.Parse(time.RFC3339, t.Deadline)
	if err != nil {
		return time.Time{}
	}
	return deadline.Add(t.Extended).UTC()
}

// leaseFor turns a timebox into times on the engine's clock, for a run that begins at start.
func leaseFor(t record.Timebox, booked time.Duration, start time.Time) wire.Lease {
	lease := wire.Lease{Deadline: deadlineOf(t), Grace: t.Grace.Value()}
	if t.Budget != "" {
		lease.BudgetEnd = start.Add(t.WholeBudget() - booked)
	}
	return lease
}

// Arm sets the limit for the run that is going, or else for one that begins now.
func Arm(s *record.Sandbox, c backend.State, now time.Time) {
	if s.Timebox == nil || !s.Lease.LiftedAt.IsZero() {
		return
	}
	if c.Running {
		now = c.StartedAt
	}
	s.Lease = leaseFor(*s.Timebox, s.Used, now)
}

// ArmForStart sets the limit that must be in force before a start, and ends a timebox that was lifted.
// It reports whether Arm must follow, once the real time of the start is known.
func ArmForStart(s *record.Sandbox, now time.Time) (provisional bool) {
	if !s.Lease.LiftedAt.IsZero() {
		s.Timebox, s.Lease = nil, wire.Lease{}
	}
	if Arm(s, backend.State{}, now); s.Lease.BudgetEnd.IsZero() {
		return false
	}
	// Allow for the start itself. MaxRun keeps the allowance from being spent.
	s.Lease.MaxRun, s.Lease.BudgetEnd = s.Timebox.WholeBudget()-s.Used, s.Lease.BudgetEnd.Add(StartSlack)
	return true
}

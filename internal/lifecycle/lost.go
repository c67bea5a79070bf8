package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
)

// wasBeingRemoved tells a destroy that was cut short between the instance and the record from a loss.
func (m *Manager) wasBeingRemoved(s *sandbox.Sandbox) bool { return m.removalEvent(s) != nil }

// removalEvent is the last that such a destroy wrote in the journal on this host, or nil.
func (m *Manager) removalEvent(s *sandbox.Sandbox) *record.Event {
	if s.Status() != sandbox.Lost {
		return nil
	}
	events, _ := hoststate.LoadJournal(m.options.JournalDir, s.ID)
	if n := len(events); n > 0 && events[n-1].Kind == record.Removed {
		return &events[n-1]
	}
	return nil
}

// confirmLoss is an error for a sandbox that seems lost, unless the back end would show its instance if it had it.
func (m *Manager) confirmLoss(ctx context.Context, s *sandbox.Sandbox) error {
	if s.Instance != nil || s.Status() != sandbox.Lost {
		return nil
	}
	err := m.backend.ConfirmLost(ctx, s.Sandbox)
	if !errors.As(err, new(backend.HiddenError)) {
		return err
	}
	if slices.Contains(m.options.Discarded, s.ID) || s.Storage == "" && m.wasBeingRemoved(s) {
		return nil
	}
	return problem.New("Sandbox may be hidden",
		"The engine does not show the container of sandbox %s, so nothing was changed. %v\n\n"+
			"If the sandbox is gone for good, give it up with any work in it:\n  %s=%s %s",
		s.Label(), err, guard.DiscardVariable, s.ID, m.commandLine("rm", s.ID, "--yes"))
}

func (m *Manager) lostProblem(s *sandbox.Sandbox) *problem.Problem {
	fate := "Its files are lost, but for what was exported."
	if s.Disk.Workdir != "" {
		fate = fmt.Sprintf("Its workspace still has %s, which can be exported and is still guarded. Its other files are lost.", s.Spec.Workdir)
	}
	return problem.New("Sandbox lost",
		"The container or claim of sandbox %s was removed outside the provider, as `docker rm`, `docker system prune` and `kubectl delete pvc` do. %s\n\n"+
			"The next apply replaces it. If no state holds it:\n  %s", s.Label(), fate, m.commandLine("rm", s.ID, "--yes"))
}

// reportLoss warns of a lost sandbox, and journals the loss the first time.
func (tx *txn) reportLoss(ctx context.Context) error {
	if tx.Status() != sandbox.Lost || tx.m.wasBeingRemoved(tx.Sandbox) {
		return nil
	}
	problem.Warn(ctx, tx.m.lostProblem(tx.Sandbox))
	if _, known := tx.Journal.Last(record.Lost, ""); known {
		return nil
	}
	tx.note(record.Event{Kind: record.Lost})
	// The record has the event, and Destroy insists on the file.
	_ = tx.m.saveJournal(tx.ID, tx.Journal.Events)
	return tx.save(ctx)
}

package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/output"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// RefreshDetached gives a detached command's result so far, and adds its new output to its log file.
func (m *Manager) RefreshDetached(ctx context.Context, id, commandID, logFile string) (record.FinishedCommand, error) {
	var s *sandbox.Sandbox
	result := wire.Result{Outcome: wire.Interrupted, ExitCode: sandbox.UnknownExitCode}
	// The event of its end arrives a moment after the end itself.
	err := poll.Until(ctx, 50*time.Millisecond, time.Second, func() (known bool, err error) {
		if s, err = m.Observe(ctx, id); err != nil {
			return false, err
		}
		if final, ended := s.ResultOf(commandID); ended {
			result, known = final, true
		} else if s.IsRunning(commandID) {
			result, known = wire.Result{Outcome: wire.Running}, true
		}
		return known || !s.State.Running, nil
	})
	if err != nil && !errors.Is(err, poll.ErrGaveUp) {
		return record.FinishedCommand{}, err
	}
	return output.Collect(ctx, s, m.hostPaths, commandID, logFile, result)
}

// CheckDetached refuses while a detached command runs.
func (m *Manager) CheckDetached(ctx context.Context, id, commandID string) error {
	s, err := m.Observe(ctx, id)
	if err != nil || !s.IsRunning(commandID) {
		return err
	}
	refusal := guard.SessionRefusal(s.Sandbox, []backend.Session{{ID: commandID, Detached: true}}, m.removalAdvice(s))
	refusal.Detail += "\n\nWith on_destroy = \"kill\" applied to the sandbox_exec, a destroy ends the command by itself."
	return refusal
}

// KillDetached ends a detached command with all that it started, and reports whether it was still running.
func (m *Manager) KillDetached(ctx context.Context, id, commandID string) (killed bool, err error) {
	_, err = m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		if killed = tx.IsRunning(commandID); !killed {
			return nil
		}
		err := poll.Until(ctx, 20*time.Millisecond, 15*time.Second, func() (bool, error) {
			// This fails if the sandbox stops meanwhile, which ends the command as well.
			if err := tx.Instance.Kill(ctx, commandID); problem.Interrupted(ctx, err) {
				return false, err
			}
			err := tx.refresh(ctx)
			return !tx.IsRunning(commandID), err
		})
		if errors.Is(err, poll.ErrGaveUp) {
			return problem.New("Command did not end", "The command %s in sandbox %s is still running. End it with the sandbox:\n  %s",
				commandID, tx.Label(), m.commandLine("stop", id))
		}
		return err
	})
	return killed, err
}

// Wait returns once nothing that counts as work is running in a sandbox.
func (m *Manager) Wait(ctx context.Context, id string) (s *sandbox.Sandbox, err error) {
	err = poll.Until(ctx, 250*time.Millisecond, poll.Forever, func() (idle bool, err error) {
		s, err = m.Observe(ctx, id)
		return err == nil && len(s.Sessions) == 0, err
	})
	return s, err
}

// LastDetached gives the result of the detached command that began last, in a sandbox whose work has ended.
func (m *Manager) LastDetached(ctx context.Context, s *sandbox.Sandbox) (wire.Result, error) {
	for _, command := range slices.Backward(s.Commands()) {
		if command.Detached {
			finished, err := m.RefreshDetached(ctx, s.ID, command.ID, "")
			return wire.Result{Outcome: finished.Outcome, ExitCode: finished.ExitCode}, err
		}
	}
	return wire.Result{}, cmp.Or(m.checkSupervisor(s, "wait --exit-code"),
		error(problem.New("No detached command", "The journal of sandbox %s has no detached command, so there is no exit code to give.", s.Label())))
}

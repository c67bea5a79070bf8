package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
)

// startAwake wakes a sandbox and starts something in it, again if the sandbox was just stopping or needed repair.
func (m *Manager) startAwake(ctx context.Context, wake wakeFunc, c *Command, start func(s *sandbox.Sandbox, checkDisk bool) error) (*sandbox.Sandbox, error) {
	const mostRefusals, mostAttempts = 3, 30
	for attempt, refusals, checkDisk := 1, 0, true; ; attempt++ {
		s, err := wake(ctx)
		if err != nil {
			return nil, err
		}
		cause := start(s, checkDisk)
		if cause == nil {
			return s, nil
		} else if problem.Interrupted(ctx, cause) {
			return nil, cause
		}
		refused := errors.Is(cause, backend.ErrDamaged) || !m.metAStop(ctx, s, cause)
		// After a cut the command may be running.
		if checkDisk && refused && !errors.Is(cause, backend.ErrCut) {
			if checkDisk = false; disk.Repair(ctx, s) || errors.Is(cause, backend.ErrDamaged) {
				continue
			}
		}
		if c.User != "" {
			cause = fmt.Errorf("as user %q: %w", c.User, cause)
		}
		if err := m.awaitStop(ctx, s, c.ID, cause); err != nil {
			return nil, err
		}
		// It has refused the command, and has only then stopped, as an idle sandbox does.
		if refused {
			refusals++
		}
		if refusals >= mostRefusals {
			return nil, m.commandRefused(s, cause)
		} else if attempt >= mostAttempts {
			return nil, fmt.Errorf("sandbox %s stops as soon as it starts (%w). Check its memory limit, its runtime and `%s`",
				s.Label(), cause, s.State.LogCommand)
		}
	}
}

// metAStop reports whether a start failed because the run that s was in had ended. A runtime has many words for that,
// so this looks at the sandbox, which must be done at once: one that refuses a command soon stops for being idle.
func (m *Manager) metAStop(ctx context.Context, s *sandbox.Sandbox, cause error) bool {
	if errors.Is(cause, backend.ErrStopping) || errors.Is(cause, backend.ErrNotRunning) {
		return true
	}
	now, err := m.observeUnlocked(ctx, s.ID)
	return err == nil && (now.Exiting || !now.InRun(s.State.StartedAt))
}

// awaitStop explains a command that was not accepted. It returns nil once the run that
// s was in has ended without having started the command, which makes it safe to try again.
func (m *Manager) awaitStop(ctx context.Context, s *sandbox.Sandbox, commandID string, cause error) error {
	if problem.Interrupted(ctx, cause) {
		return cause
	}
	// A sandbox that shows no sign of stopping gets less time.
	signDue := time.Now().Add(2 * time.Second)
	err := poll.Until(ctx, 25*time.Millisecond, s.Lease.GracePeriod()+10*time.Second, func() (bool, error) {
		asked := time.Now()
		now, err := m.observeUnlocked(ctx, s.ID)
		if err != nil {
			return false, err
		}
		_, began := now.Journal.Last(record.ExecStarted, commandID)
		switch {
		case began && commandID != "":
			return false, poll.ErrGaveUp
		// An export may have paused it, and waking waits for that.
		case !now.InRun(s.State.StartedAt) || errors.Is(cause, backend.ErrNotRunning):
			return true, nil
		case !now.Exiting && !errors.Is(cause, backend.ErrStopping) && asked.After(signDue):
			return false, poll.ErrGaveUp
		}
		return false, nil
	})
	if errors.Is(err, poll.ErrGaveUp) {
		return m.commandRefused(s, cause)
	} else if errors.Is(err, backend.ErrNotFound) {
		return nil
	}
	return err
}

func (m *Manager) commandRefused(s *sandbox.Sandbox, cause error) error {
	return problem.New("Command did not start", "Starting a process in sandbox %s failed: %v\n\n"+
		"Check that the image has the user, and that the sandbox is not at its pids_limit or memory limit. To end all its processes:\n  %s",
		s.Label(), cause, m.commandLine("stop", s.ID))
}

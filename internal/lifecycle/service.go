package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/output"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

// awaitProbe is awaitReady for a sandbox that another run started. Once its probe has failed, users are let in to see why.
func (m *Manager) awaitProbe(ctx context.Context, s *sandbox.Sandbox) error {
	if _, ended := s.Readiness(); ended {
		return nil
	}
	return m.awaitReady(ctx, s)
}

// awaitReady gives the outcome of the present run's probe, which may have ended already.
func (m *Manager) awaitReady(ctx context.Context, s *sandbox.Sandbox) error {
	outcome, ended := s.Readiness()
	if s.Spec.Ready == nil || !s.State.Running || outcome.Kind == record.Ready {
		return nil
	} else if ended {
		return notReady(s, outcome)
	}
	problem.Step(ctx, "waiting for "+s.Label()+" to be ready")
	// The supervisor keeps the time. This is for one that has hung, or whose word has left a long journal.
	const slack = 20 * time.Second
	patience := s.State.StartedAt.Add(s.Spec.Ready.Timeout.Value() + slack).Sub(s.Now)
	if patience <= 0 {
		return nil
	}
	var now *sandbox.Sandbox
	err := poll.Until(ctx, 50*time.Millisecond, patience, func() (ended bool, err error) {
		if now, err = m.observeUnlocked(ctx, s.ID); err != nil {
			return false, err
		}
		outcome, ended = now.Readiness()
		return ended || !now.State.Running, nil
	})
	switch {
	case errors.Is(err, poll.ErrGaveUp):
		outcome.Reason = "its supervisor has not answered"
	case err != nil || outcome.Kind == record.Ready:
		return err
	case outcome.Kind == "":
		outcome.Reason = fmt.Sprintf("it stopped (%s)", now.StopReason())
	}
	return notReady(s, outcome)
}

func notReady(s *sandbox.Sandbox, outcome record.Event) error {
	return problem.New("Sandbox not ready", "Sandbox %s did not become ready: %s.%s\n\nCorrect the service or the check, or raise ready.timeout, which is %s.",
		s.Label(), text.Line(outcome.Reason), output.Quote("the service's output", outcome.Detail), s.Spec.Ready.Timeout).At("ready")
}

// checkSupervisor refuses what a sandbox of an earlier release cannot do.
func (m *Manager) checkSupervisor(s *sandbox.Sandbox, what string) error {
	if !s.HasDisk() || s.Disk.Supervisor >= wire.Generation {
		return nil
	}
	return problem.New("Sandbox is too old", "Sandbox %s was made by an earlier release, and keeps that release's supervisor, which lacks %s. "+
		"Replace it, or give it a fresh disk with its working directory:\n  %s", s.Label(), what, m.commandLine("reset", s.ID, "--keep-workdir"))
}

// checkService waits for a sandbox that has just started to be ready. With no such check,
// it gives the service a moment to fail, so that the run that started it can say so.
func (m *Manager) checkService(ctx context.Context, s *sandbox.Sandbox) error {
	if s.Spec.Ready != nil {
		return m.awaitReady(ctx, s)
	}
	if len(s.Service()) == 0 || !s.State.Running || poll.Sleep(ctx, 300*time.Millisecond-s.Now.Sub(s.State.StartedAt)) != nil {
		return nil
	}
	if again, err := m.Observe(ctx, s.ID); err == nil {
		m.warnOfService(ctx, again)
	}
	return nil
}

// warnOfService reports a service that has exited in the latest run.
func (m *Manager) warnOfService(ctx context.Context, s *sandbox.Sandbox) {
	exit, exited := s.Journal.Last(record.ServiceExited, "")
	if started, _ := s.Journal.Last(record.Started, ""); exited && exit.ExitCode != nil && !exit.Time.Before(started.Time) {
		next := "The sandbox stays, and the service runs again at its next start."
		if exit.Reason == wire.ReasonRestarting {
			if s.Now.Sub(exit.Time) > time.Minute {
				return // It has been up since.
			}
			next = "It is started again after each such exit."
		}
		problem.Warn(ctx, problem.New("Service exited",
			"The service of sandbox %s exited with code %d. %s%s\n\n"+
				"For all its output:\n  %s",
			s.Label(), *exit.ExitCode, next, output.Quote("its output", exit.Detail), m.commandLine("logs", s.ID)).At("service"))
	}
}

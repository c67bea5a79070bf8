package sandbox

import (
	"math"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// UnknownExitCode is that of a process ended by KILL, which is what happens to a command that loses its client.
const UnknownExitCode = 137

// ResultOf finds how a command ended. One that was running when the sandbox crashed has no event of its own.
func (s *Sandbox) ResultOf(id string) (wire.Result, bool) {
	if event, ok := s.Journal.Last(record.ExecFinished, id); ok && event.ExitCode != nil && event.DurationSeconds != nil {
		duration := time.Duration(math.Round(*event.DurationSeconds*1000)) * time.Millisecond
		return wire.Result{Outcome: wire.Outcome(event.Status), ExitCode: *event.ExitCode, Duration: duration, Stop: wire.StopReason(event.Reason)}, true
	}
	started, known := s.Journal.Last(record.ExecStarted, id)
	stopped, _ := s.Journal.Last(record.Stopped, "")
	if known && stopped.Time.After(started.Time) {
		return wire.Result{Outcome: wire.Interrupted, ExitCode: UnknownExitCode, Duration: stopped.Time.Sub(started.Time), Stop: wire.StopReason(stopped.Reason)}, true
	}
	return wire.Result{}, false
}

// IsRunning reports whether a command is at work.
func (s *Sandbox) IsRunning(commandID string) bool {
	return slices.ContainsFunc(s.Sessions, func(session backend.Session) bool { return session.ID == commandID })
}

// MayLog reports whether more output may come from the service or a command, or from any if source is empty.
func (s *Sandbox) MayLog(source string) bool {
	if spec.IsCommandID(source) {
		return s.IsRunning(source)
	}
	return s.State.Running && len(s.Spec.Service) > 0 || slices.ContainsFunc(s.Sessions, func(session backend.Session) bool { return session.Detached })
}

// WithoutFinished drops the wrappers of commands that have ended, which outlive them by a moment.
func (s *Sandbox) WithoutFinished(sessions []backend.Session) []backend.Session {
	return slices.DeleteFunc(sessions, func(session backend.Session) bool {
		_, finished := s.Journal.Last(record.ExecFinished, session.ID)
		return session.ID != "" && finished
	})
}

// OpenCommands gives the commands of the present run whose end the supervisor has not reported.
func (s *Sandbox) OpenCommands() (open []string) {
	finished := map[string]bool{}
	for _, event := range slices.Backward(s.Journal.Events) {
		switch {
		case event.Kind == record.Started || event.Kind == record.Stopped:
			return open
		case event.Kind == record.ExecFinished:
			finished[event.ID] = true
		case event.Kind == record.ExecStarted && !finished[event.ID]:
			open = append(open, event.ID)
		}
	}
	return open
}

// Command is one that the journal knows of.
type Command struct {
	ID, Program string
	Detached    bool
	StartedAt   time.Time
	// Result has the outcome wire.Running until it has ended.
	Result wire.Result
}

// Commands gives them in the order in which they began.
func (s *Sandbox) Commands() (commands []Command) {
	for _, event := range s.Journal.Events {
		if event.Kind == record.ExecStarted {
			result, ended := s.ResultOf(event.ID)
			if !ended {
				result.Outcome = wire.Running
			}
			commands = append(commands, Command{event.ID, event.Detail, event.Reason == wire.ReasonDetached, event.Time, result})
		}
	}
	return commands
}

package memory

import (
	"context"
	"slices"
	"sort"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/supervisor/idle"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const (
	// pollInterval is how late an idle stop may be, as with the real supervisor.
	pollInterval = 500 * time.Millisecond

	killedCode, terminatedCode = 137, 143
)

// machine is an instance on the engine, and its supervisor.
type machine struct {
	engine                 *Engine
	name, storage, workdir string
	network                string
	record                 *stored
	firstPolicy            wire.Policy
	root                   *node
	image                  string
	volumes, env           []string

	state  backend.State
	events []wire.Event
	// The rest is of the present run.
	facts     idle.Facts
	visited   time.Time
	polled    time.Time
	probed    bool
	processes []*process
	freeze    *freeze
}

type freeze struct {
	client *Client
	cancel context.CancelCauseFunc
	ended  bool
}

func (m *machine) policy() wire.Policy {
	if m.record.policy != nil {
		return *m.record.policy
	}
	return m.firstPolicy
}

func (m *machine) emit(event wire.Event) {
	event.Time, event.Run = m.engine.now(), m.state.StartedAt
	if last := len(m.events) - 1; event.Kind == wire.Beat && m.events[last].Kind == wire.Beat {
		m.events = m.events[:last]
	}
	m.events = append(m.events, event)
}

// beat stands for all the beats so far, of which only the last is of use.
func (m *machine) beat() {
	if m.state.Running {
		m.emit(wire.Event{Kind: wire.Beat})
	}
}

func (m *machine) start() error {
	if m.state.Running {
		return nil
	} else if err := m.checkMounts(); err != nil {
		return err
	}
	now := m.engine.now()
	m.state = backend.State{ID: m.state.ID, Running: true, StartedAt: now, FinishedAt: m.state.FinishedAt}
	m.facts, m.visited, m.polled, m.probed = idle.Facts{Started: now}, time.Time{}, now, false
	m.emit(wire.Event{Kind: wire.Started})
	_, _ = m.root.mkdirAll(m.workdir, now)
	_, _ = m.root.mkdirAll(wire.LogDir, now)
	if argv := m.policy().Service; len(argv) > 0 {
		m.spawn(nil, roleService, wire.ServiceLog, wire.Command{Argv: argv, Dir: m.workdir})
	}
	return nil
}

// stop takes no grace period, since every command here ends at TERM.
func (m *machine) stop(reason wire.StopReason) {
	if !m.state.Running {
		return
	}
	for _, p := range slices.Clone(m.processes) {
		p.finish(wire.Result{Outcome: wire.Interrupted, ExitCode: terminatedCode, Stop: reason})
	}
	stopped := wire.Event{Kind: wire.Stopped, Reason: string(reason), Fingerprints: map[string]string{}}
	for _, path := range m.policy().Watch {
		if sum := m.root.fingerprint(path); sum != "" {
			stopped.Fingerprints[path] = sum
		}
	}
	m.emit(stopped)
	m.exit(reason.ExitCode())
}

func (m *machine) crash() {
	if m.beat(); m.state.Running {
		m.exit(killedCode)
	}
}

func (m *machine) exit(code int) {
	for _, p := range m.processes {
		p.ended = true
	}
	if m.freeze != nil {
		m.freeze.cancel(backend.ErrThawed)
	}
	m.processes, m.freeze = nil, nil
	m.engine.endGateway(m.record.ref.ID)
	m.state.Running, m.state.ExitCode, m.state.FinishedAt = false, code, m.engine.now()
}

// supervise does all that is due, and gives the times at which more will be. Some may be zero.
func (m *machine) supervise() (due []time.Time) {
	if !m.state.Running {
		return nil
	}
	policy, now := m.policy(), time.Now()
	end, reason := policy.Lease.End(m.state.StartedAt)
	if !end.IsZero() && !now.Before(end) {
		m.stop(reason)
		return nil
	}
	if f := m.freeze; f != nil && !f.ended && !f.client.isSilent() {
		return []time.Time{end}
	} else if f != nil {
		f.cancel(backend.ErrThawed)
		m.freeze, m.polled = nil, now
	}
	for _, p := range slices.Clone(m.processes) {
		due = append(due, p.advance()...)
	}
	due = append(due, m.probe(policy.Ready, now))
	if !policy.VisitAt.Equal(m.visited) && now.Sub(policy.VisitAt) < policy.WarmWindow+10*time.Second {
		m.visited, m.facts.LastVisit = policy.VisitAt, now
	}
	if !m.state.Running {
		return nil
	}
	return append(due, end, m.stopIfIdle(policy, now))
}

// probe takes a sandbox for ready once it has the file /ready. It gives the time at which it would give up.
func (m *machine) probe(p *wire.Probe, now time.Time) time.Time {
	if p == nil || m.probed {
		return time.Time{}
	}
	end := m.state.StartedAt.Add(p.Timeout)
	if _, err := m.root.find("/ready", true); err == nil {
		m.emit(wire.Event{Kind: wire.Ready})
	} else if now.Before(end) {
		return end
	} else {
		m.emit(wire.Event{Kind: wire.NotReady, Reason: "there is no /ready"})
	}
	m.probed, m.facts.Started = true, now
	return time.Time{}
}

// stopIfIdle gives the first poll at which it would stop. Going straight there makes a long sleep cheap.
func (m *machine) stopIfIdle(policy wire.Policy, now time.Time) time.Time {
	m.facts.Working = slices.ContainsFunc(m.processes, (*process).isWork) || policy.Ready != nil && !m.probed
	m.facts.Held = slices.ContainsFunc(m.processes, func(p *process) bool { return p.role == wire.RoleHold })
	poll := func(n int) time.Time { return m.polled.Add(time.Duration(n+1) * pollInterval) }
	if !now.Before(poll(0)) {
		if m.polled = now; idle.ShouldStop(policy, m.facts, now) {
			m.stop(wire.StopIdle)
			return time.Time{}
		}
	}
	const never = 1 << 30
	if n := sort.Search(never, func(n int) bool { return idle.ShouldStop(policy, m.facts, poll(n)) }); n < never {
		return poll(n)
	}
	return time.Time{}
}

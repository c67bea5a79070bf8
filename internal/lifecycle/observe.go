package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Find turns an ID or a name into an ID.
func (m *Manager) Find(ctx context.Context, ref string) (string, error) {
	if spec.IsSandboxID(ref) {
		return ref, nil
	}
	var found []backend.Record
	var err error
	if spec.ValidateName(ref) == nil {
		found, err = m.backend.ListRecords(ctx, backend.Ref{Kind: backend.KindSandbox, Name: ref})
	}
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", m.gone(fmt.Sprintf("named %q", ref))
	case len(found) > 1:
		return "", problem.New("Ambiguous name", "%s and %s are both named %q. Use an ID.", found[0].Ref().ID, found[1].Ref().ID, ref)
	}
	return found[0].Ref().ID, nil
}

func (m *Manager) gone(which string) error {
	return m.options.CommandLine.Gone(m.backend.Host(), "sandbox", which)
}

func (m *Manager) findRecord(ctx context.Context, id string) (backend.Record, error) {
	if !spec.IsSandboxID(id) {
		return nil, problem.New("Not a sandbox ID",
			"%q is not a sandbox's ID, which looks like sbx-7f3a9c21d04e58b6. Use the sandbox's id attribute.", id)
	}
	r, err := m.backend.FindRecord(ctx, backend.KindSandbox, id)
	if errors.Is(err, backend.ErrNotFound) {
		err = m.gone(id)
	}
	return r, err
}

// Exists is problem.ErrGone for a sandbox that is gone, and costs one quick call.
func (m *Manager) Exists(ctx context.Context, id string) error {
	_, err := m.findRecord(ctx, id)
	return err
}

// Observe looks at a sandbox without starting or billing it. It takes the
// lock only to confirm what another run's work could also explain.
func (m *Manager) Observe(ctx context.Context, id string) (*sandbox.Sandbox, error) {
	r, err := m.findRecord(ctx, id)
	if err != nil {
		return nil, err
	}
	s, err := m.read(ctx, r, m.backend.Inspect, r.Get)
	if isSettled(s, err) && (!errors.Is(err, problem.ErrUnreachable) || !isLocked(ctx, r)) {
		return s, err
	}
	return m.withRecordLock(ctx, r, func(context.Context, *txn) error { return nil })
}

// observeOwn is Observe for a run that means to change the sandbox.
func (m *Manager) observeOwn(ctx context.Context, id string) (*sandbox.Sandbox, error) {
	s, err := m.Observe(ctx, id)
	if err != nil {
		return nil, err
	}
	return s, backend.Ref{ID: s.ID, Name: s.Spec.Name, Owner: s.Owner}.CheckOwner(m.options.Owner)
}

// Glance is Observe for a listing. In place of waiting for another run, it gives a sandbox whose state is Busy.
func (m *Manager) Glance(ctx context.Context, id string) (*sandbox.Sandbox, error) {
	r, err := m.findRecord(ctx, id)
	if err != nil {
		return nil, err
	}
	s, err := m.read(ctx, r, m.backend.Glance, r.Get)
	if isSettled(s, err) {
		return s, err
	} else if s == nil || !isLocked(ctx, r) {
		return m.Observe(ctx, id)
	}
	if s.State.Busy = true; s.Status() == sandbox.Lost {
		// That run is removing it.
		s.Disk.State = record.DiskReclaimed
	}
	return s, nil
}

// isSettled is false of what a run that has the lock shows in passing: a pause, or an instance that has gone.
func isSettled(s *sandbox.Sandbox, err error) bool {
	if err != nil {
		return !errors.Is(err, backend.ErrNotFound)
	}
	return !s.State.Paused && s.Status() != sandbox.Lost
}

func isLocked(ctx context.Context, r backend.Record) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	locked, _ := r.IsLocked(ctx)
	return locked
}

// observeUnlocked never takes the lock, so its caller may have it.
func (m *Manager) observeUnlocked(ctx context.Context, id string) (*sandbox.Sandbox, error) {
	r, err := m.backend.FindRecord(ctx, backend.KindSandbox, id)
	if err != nil {
		return nil, err
	}
	return m.read(ctx, r, m.backend.Inspect, r.Get)
}

type (
	inspectFunc func(context.Context, backend.Record) (backend.Instance, error)
	getFunc     func(context.Context) ([]byte, error)
)

func (m *Manager) read(ctx context.Context, r backend.Record, inspect inspectFunc, get getFunc) (*sandbox.Sandbox, error) {
	instance, err := inspect(ctx, r)
	if err != nil {
		return nil, err
	}
	document, err := get(ctx)
	if err != nil {
		return nil, err
	}
	ref, s := r.Ref(), &sandbox.Sandbox{}
	if len(document) == 0 {
		s.Sandbox = &record.Sandbox{ID: ref.ID, Owner: ref.Owner, Spec: spec.Sandbox{Name: ref.Name}, Disk: record.Disk{State: record.DiskPreparing}}
	} else if s.Sandbox, err = record.Unmarshal[record.Sandbox](document); err != nil {
		return nil, fmt.Errorf("reading the record of sandbox %s: %w", ref.ID, err)
	}
	return s, m.catchUp(ctx, s, instance)
}

// catchUp brings a sandbox's used time, journal and sessions up to date with its instance.
func (m *Manager) catchUp(ctx context.Context, s *sandbox.Sandbox, instance backend.Instance) error {
	info, err := m.backend.Info(ctx)
	if err != nil {
		return err
	}
	s.Instance, s.State, s.Exiting, s.Sessions = instance, backend.State{}, false, nil
	s.Billed, s.Now, s.BackendID = s.Used, info.Now(), info.ID
	if instance == nil {
		// A destroy books the last runs in the journal alone.
		if removal := m.removalEvent(s); removal != nil && removal.UsedSeconds != nil {
			s.Billed = max(s.Billed, time.Duration(*removal.UsedSeconds*float64(time.Second)).Round(time.Millisecond))
		}
		return nil
	}
	if s.State, s.Storage = instance.State(), info.Storage; s.State.Busy {
		s.Billed += budget.Estimate(s.Sandbox, s.State, s.Now)
	}
	if !s.Readable() || !s.HasRun() {
		return nil
	}
	events, err := instance.Events(ctx, budget.Unbooked(s.Sandbox))
	if err != nil {
		return err
	}
	running := budget.RecordUsage(s.Sandbox, s.State, events, s.Now)
	if s.Billed = s.Used + running; !s.State.Running {
		return nil
	}
	var idleTerminals int
	if n := len(events); n > 0 {
		last := events[n-1]
		idleTerminals, s.Exiting = last.IdleTerminals, last.Kind == wire.Stopped && last.Time.After(s.State.StartedAt)
	}
	sessions, err := instance.Sessions(ctx, s.OpenCommands(), idleTerminals)
	s.Sessions = s.WithoutFinished(sessions)
	return err
}

// Refresh observes a sandbox for Terraform, and warns of what its user should know.
// source is as the state has it, with any credentials that the record leaves out.
func (m *Manager) Refresh(ctx context.Context, id string, source *spec.Source) (*sandbox.Sandbox, error) {
	s, err := m.Observe(ctx, id)
	if err != nil {
		return nil, err
	}
	_, _ = m.remember(id, spec.Sandbox{Source: source}) // a refresh needs no store
	m.warnOfService(ctx, s)
	m.warnOfSource(ctx, s)
	if s.Status() == sandbox.Lost && (backend.Ref{Owner: s.Owner}).CheckOwner(m.options.Owner) == nil {
		return m.withLock(ctx, id, func(ctx context.Context, tx *txn) error { return tx.reportLoss(ctx) })
	}
	return s, nil
}

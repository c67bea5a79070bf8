package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/workspace"
)

// Filter chooses sandboxes. A field that is empty matches all.
type Filter struct {
	Owner  string
	Labels map[string]string
	Status sandbox.Status
}

func (f Filter) matches(s *sandbox.Sandbox) bool {
	for key, want := range f.Labels {
		if have, ok := s.Spec.Labels[key]; !ok || have != want {
			return false
		}
	}
	return f.Status == "" || s.Status() == f.Status
}

// List observes the sandboxes that match, in order of name. Only for Terraform does it wait for other runs.
func (m *Manager) List(ctx context.Context, filter Filter) ([]*sandbox.Sandbox, error) {
	observe := m.Glance
	if m.options.Terraform {
		observe = m.Observe
	}
	found, err := observeAll(ctx, m, backend.Ref{Kind: backend.KindSandbox, Owner: filter.Owner}, observe)
	return slices.DeleteFunc(found, func(s *sandbox.Sandbox) bool { return !filter.matches(s) }), err
}

// ListWorkspaces observes the workspaces of an owner, or all, in order of name.
func (m *Manager) ListWorkspaces(ctx context.Context, owner string) ([]*workspace.Workspace, error) {
	return observeAll(ctx, m, backend.Ref{Kind: backend.KindWorkspace, Owner: owner}, m.Workspaces.Observe)
}

// ListTemplates observes the templates of an owner, or all, in order of name. It includes deleted ones that sandboxes still need.
func (m *Manager) ListTemplates(ctx context.Context, owner string) ([]*record.Template, error) {
	return observeAll(ctx, m, backend.Ref{Kind: backend.KindTemplate, Owner: owner}, m.Templates.ObserveAny)
}

// observeAll warns of an object that it cannot read, so that one bad record does not hide the rest.
func observeAll[T sandbox.Sandbox | workspace.Workspace | record.Template](
	ctx context.Context, m *Manager, like backend.Ref, observe func(context.Context, string) (*T, error),
) ([]*T, error) {
	records, err := m.backend.ListRecords(ctx, like)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(records, func(a, b backend.Record) int { return cmp.Compare(a.Ref().Name, b.Ref().Name) })
	found, failures := make([]*T, len(records)), make([]error, len(records))
	var group errgroup.Group
	group.SetLimit(8)
	for i, r := range records {
		group.Go(func() error {
			if found[i], failures[i] = observe(ctx, r.Ref().ID); failures[i] != nil {
				found[i] = nil
			}
			return nil
		})
	}
	_ = group.Wait()
	for i, err := range failures {
		if ref := records[i].Ref(); problem.Interrupted(ctx, err) {
			return nil, err
		} else if err != nil && !errors.Is(err, problem.ErrGone) {
			problem.Warn(ctx, problem.New("Left out of the list", "%s could not be read: %w", spec.Label(ref.Name, ref.ID), err))
		}
	}
	return slices.DeleteFunc(found, func(item *T) bool { return item == nil }), nil
}

// History gives a sandbox's journal: from the back end while it exists, and afterwards from this host.
func (m *Manager) History(ctx context.Context, ref string) ([]record.Event, error) {
	id, err := m.Find(ctx, ref)
	if errors.Is(err, problem.ErrGone) {
		id = hoststate.FindJournal(m.options.JournalDir, ref)
	} else if err == nil {
		var s *sandbox.Sandbox
		if s, err = m.Observe(ctx, id); err == nil {
			return m.wholeJournal(ctx, s)
		}
	}
	if !errors.Is(err, problem.ErrGone) {
		return nil, err
	}
	events, err := hoststate.LoadJournal(m.options.JournalDir, id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New("Journal not found", "The engine at %s has no sandbox %q, and %s has no journal of one. "+
			"Check the ID, and set journal_dir or SANDBOX_JOURNAL_DIR as the run that removed it had it.",
			m.backend.Host(), ref, m.options.JournalDir).Because(problem.ErrGone)
	}
	return events, err
}

// Names lists the sandboxes' names in one quick call.
func (m *Manager) Names(ctx context.Context) (names []string, err error) {
	records, err := m.backend.ListRecords(ctx, backend.Ref{Kind: backend.KindSandbox})
	for _, r := range records {
		if name := r.Ref().Name; spec.IsSandboxID(name) || spec.ValidateName(name) == nil {
			names = append(names, name)
		}
	}
	return names, err
}

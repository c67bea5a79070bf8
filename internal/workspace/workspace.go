// Package workspace keeps a working directory, and a snapshot of the rest of a disk, from one sandbox to the next.
package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// Workspace is a workspace as it was observed.
type Workspace struct {
	*record.Workspace
	// Occupant names the sandbox that is in it, if one is.
	Occupant string
	Now      time.Time
	// unwritten says that its creation has not got as far as a record.
	unwritten bool
}

// ExpiresAt is when it expires, if no sandbox is in it then.
func (w *Workspace) ExpiresAt() time.Time { return w.LastUsed.Add(w.ExpiresAfter.Value()) }

// Expired reports whether the next sandbox starts from its source.
func (w *Workspace) Expired() bool { return w.Occupant == "" && w.Now.After(w.ExpiresAt()) }

func (w *Workspace) label() string { return spec.Label(w.Name, w.ID) }

// Spec is a workspace's configuration.
type Spec struct {
	Name         string
	ExpiresAfter spec.Duration
	Retain       bool
	DiskSize     spec.Size
}

// Store acts on the workspaces of a back end.
type Store struct {
	Backend     backend.Backend
	Owner       string
	CommandLine problem.CommandLine
	// Discarded has the IDs that the user has given up.
	Discarded []string
}

// ID follows from the owner and the name, which lets the back end keep names unique.
func (s Store) ID(name string) string {
	return fmt.Sprintf("wsp-%.8x", sha256.Sum256([]byte(s.Owner+"\x00"+name)))
}

// Observe looks at a workspace, and waits for no other run.
func (s Store) Observe(ctx context.Context, id string) (*Workspace, error) {
	r, err := s.Backend.FindRecord(ctx, backend.KindWorkspace, id)
	if err != nil {
		return nil, s.explain(id, err)
	}
	return s.read(ctx, r.Ref(), r.Get)
}

// Create makes a workspace, or picks up a retained one of the same name and owner.
func (s Store) Create(ctx context.Context, config Spec) (*Workspace, error) {
	config.Name = cmp.Or(config.Name, spec.NewID("workspace"))
	id := s.ID(config.Name)
	if _, err := s.Backend.CreateRecord(ctx, backend.Ref{Kind: backend.KindWorkspace, ID: id, Name: config.Name}); err != nil {
		return nil, err
	}
	return s.change(ctx, id, func(ctx context.Context, w *txn) error {
		if w.Claimed {
			return problem.New("Name already taken",
				"Workspace %s is already named %q, and a state holds it. Choose another name, destroy it there with retain = true, or import it:\n"+
					"  terraform import sandbox_workspace.<name> %[1]s", id, config.Name).At("name")
		}
		if w.unwritten || w.Expired() {
			w.Contents, w.LastUsed = record.Contents{}, w.Now
		}
		return w.configure(ctx, config)
	})
}

// Update changes a workspace's settings. It is not a use, so the clock runs on.
func (s Store) Update(ctx context.Context, id string, config Spec) (*Workspace, error) {
	return s.change(ctx, id, func(ctx context.Context, w *txn) error { return w.configure(ctx, config) })
}

func (w *txn) configure(ctx context.Context, config Spec) error {
	w.Claimed, w.ExpiresAfter, w.Retain, w.DiskSize = true, config.ExpiresAfter, config.Retain, config.DiskSize
	return w.save(ctx)
}

// Destroy removes a workspace or, if it is retained, leaves it for another to pick up.
func (s Store) Destroy(ctx context.Context, id string) error {
	_, err := s.change(ctx, id, func(ctx context.Context, w *txn) error {
		if w.Retain {
			w.Claimed = false
			return w.save(ctx)
		}
		if w.Occupant != "" {
			return problem.New("Destroy blocked",
				"Workspace %s holds the files of sandbox %s. Destroy that sandbox first or, if no state holds it:\n  %s",
				w.label(), w.Occupant, s.CommandLine.Spell("rm", w.Sandbox, "--yes")).Because(guard.ErrBlocked)
		}
		return w.empty(ctx, true)
	})
	return err
}

// Collect frees a workspace that has expired, or else what killed runs have left of it.
func (s Store) Collect(ctx context.Context, id string, dryRun bool) (collected []backend.Collected, err error) {
	_, err = s.change(ctx, id, func(ctx context.Context, w *txn) (err error) {
		if w.Occupant != "" || w.unwritten && w.Now.Sub(w.LastUsed) < time.Minute {
			return nil
		}
		if w.Expired() && (!w.Claimed || w.Contents.Workdir != "") {
			if !dryRun {
				// One that a state holds stays, empty.
				err = w.empty(ctx, !w.Claimed)
			}
			if err == nil {
				collected = append(collected, backend.Collected{Kind: "workspace", Name: w.Name})
			}
			return err
		}
		left, err := w.deleteUnusedParts(ctx, dryRun)
		for _, name := range left {
			collected = append(collected, backend.Collected{Kind: "workspace leftover", Name: name})
		}
		return err
	})
	return collected, err
}

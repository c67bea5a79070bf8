package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

// collector is one run of GC.
type collector struct {
	*Manager
	dryRun    bool
	collected []backend.Collected
	failures  []error
	// unseen says that a sandbox could not be looked at, so what seems unused may be its.
	unseen bool
}

// GC removes expired sandboxes, reclaims ephemeral disks, frees expired workspaces and deleted templates, and clears
// what killed runs left. It touches only objects with exactly this manager's owner, and goes on past a failure.
func (m *Manager) GC(ctx context.Context, dryRun bool) ([]backend.Collected, error) {
	c := &collector{Manager: m, dryRun: dryRun}
	err := c.sweep(ctx, m.backend.SweepLocks)
	if err == nil {
		err = c.each(ctx, backend.KindSandbox, c.sandbox)
	}
	if err == nil {
		err = c.each(ctx, backend.KindWorkspace, c.workspace)
	}
	if err == nil && !c.unseen {
		err = c.each(ctx, backend.KindTemplate, c.template)
	}
	if err == nil && !c.unseen {
		err = c.sweep(ctx, m.backend.SweepShared)
	}
	if err == nil {
		var left []string
		left, err = m.host().SweepTemp(dryRun)
		c.report(temporaryFile, slices.Concat(left,
			hoststate.SweepPartial(m.options.JournalDir, dryRun), hoststate.SweepPartial(m.options.StateDir, dryRun))...)
	}
	return c.collected, cmp.Or(err, errors.Join(c.failures...))
}

const temporaryFile = "temporary file"

func (c *collector) report(kind string, names ...string) {
	for _, name := range names {
		c.collected = append(c.collected, backend.Collected{Kind: kind, Name: name})
	}
}

// fail passes over whatever is in use or already gone.
func (c *collector) fail(name string, err error) {
	passed := []error{problem.ErrGone, backend.ErrNotFound, backend.ErrInUse, backend.ErrRanAgain}
	if err != nil && !slices.ContainsFunc(passed, func(kind error) bool { return errors.Is(err, kind) }) {
		c.failures = append(c.failures, fmt.Errorf("%s: %w", name, err))
	}
}

func (c *collector) sweep(ctx context.Context, sweep func(context.Context, bool) ([]backend.Collected, error)) error {
	collected, err := sweep(ctx, c.dryRun)
	if c.collected = append(c.collected, collected...); problem.Interrupted(ctx, err) {
		return err
	}
	c.failures = append(c.failures, err)
	return nil
}

func (c *collector) each(ctx context.Context, kind backend.Kind, collect func(context.Context, backend.Ref) error) error {
	records, err := c.backend.ListRecords(ctx, backend.Ref{Kind: kind, Owner: c.Owner()})
	for _, r := range records {
		if ref := r.Ref(); ref.Owner == c.Owner() {
			c.fail(ref.ID, collect(ctx, ref))
		}
	}
	return err
}

// isBusy reports whether a live run has the lock. A dry run has only reported the locks of dead ones.
func (c *collector) isBusy(ctx context.Context, r backend.Record) bool {
	isItsLock := func(item backend.Collected) bool { return strings.HasPrefix(item.Name, r.Ref().ID+"-lock") }
	return isLocked(ctx, r) && (!c.dryRun || !slices.ContainsFunc(c.collected, isItsLock))
}

func (c *collector) workspace(ctx context.Context, ref backend.Ref) error {
	collected, err := c.Workspaces.Collect(ctx, ref.ID, c.dryRun)
	c.collected = append(c.collected, collected...)
	return err
}

func (c *collector) template(ctx context.Context, ref backend.Ref) error {
	// A build may take an hour, and gc does not wait for it.
	r, err := c.backend.FindRecord(ctx, ref.Kind, ref.ID)
	if err != nil || c.isBusy(ctx, r) {
		return err
	}
	removed, err := c.Templates.Collect(ctx, ref.ID, c.dryRun)
	if removed {
		c.report("template", ref.ID)
	}
	return err
}

func (c *collector) sandbox(ctx context.Context, ref backend.Ref) error {
	s, err := c.Observe(ctx, ref.ID)
	if err != nil {
		c.unseen = c.unseen || !errors.Is(err, problem.ErrGone)
		return err
	}
	// A creation can take its lock only once its record exists, so it gets time for that.
	const headStart = 5 * time.Second
	if s.Base.ID == "" && s.Instance == nil {
		if err := poll.Sleep(ctx, headStart-max(0, s.Now.Sub(ref.Created))); err != nil {
			return err
		}
	}
	for _, decl := range s.Exports {
		left, err := c.host().Sweep(s.ID, decl.Export, c.dryRun)
		c.report(temporaryFile, left...)
		c.fail(destination.Target(decl.Export), err)
	}
	if s.State.Running && !s.Overdue() && s.HasDisk() {
		return nil
	}
	r, err := c.findRecord(ctx, s.ID)
	switch {
	case err != nil || s.Disk.State == record.DiskPreparing && c.isBusy(ctx, r):
		// Setup may take an hour, and gc does not wait for it.
	case c.dryRun:
		_, err = c.withRecordLock(ctx, r, func(ctx context.Context, tx *txn) error { return c.foresee(ctx, tx.Sandbox) })
	default:
		_, err = c.withLock(ctx, s.ID, c.clear)
	}
	return err
}

// isDebris reports whether nothing but its record is left of a sandbox's work.
func (c *collector) isDebris(s *sandbox.Sandbox) bool {
	return !s.Created || s.Status() == sandbox.Lost && s.Disk.Workdir == "" || c.wasBeingRemoved(s)
}

func (c *collector) foresee(ctx context.Context, s *sandbox.Sandbox) error {
	switch {
	case c.isDebris(s):
		c.report("sandbox", s.ID)
	case s.Expired():
		if err := c.foreseeRefusal(ctx, s); err != nil {
			return stays(s, err)
		}
		c.report("sandbox", s.ID)
	case s.Instance != nil && !s.HasDisk():
		c.report("disk", s.ID)
	case s.Spec.OnStop == spec.OnStopReclaim && s.HasDisk() && s.HasRun():
		if err := c.foreseeRefusal(ctx, s); errors.Is(err, guard.ErrBlocked) {
			c.warnNotReclaimed(ctx, s.ID, err)
		} else if err != nil {
			return err
		} else {
			c.report("disk", s.ID)
		}
	}
	return nil
}

func (c *collector) foreseeRefusal(ctx context.Context, s *sandbox.Sandbox) error {
	blockers, err := c.quickCheck(ctx, s)
	if err == nil {
		_, err = guard.ApplyDiscard(ctx, s.Sandbox, blockers, c.removalAdvice(s))
	}
	return err
}

// stays words the refusal of an expired sandbox, and leaves any other outcome as it is.
func stays(s *sandbox.Sandbox, err error) error {
	if !errors.Is(err, guard.ErrBlocked) {
		return err
	}
	return problem.New("Destroy blocked", "it has been stopped for longer than its expires_after of %s, but stays.\n\n%w\n", s.Spec.ExpiresAfter, err)
}

func (c *collector) clear(ctx context.Context, tx *txn) (err error) {
	kind, hadInstance := "disk", tx.Instance != nil
	switch {
	case c.isDebris(tx.Sandbox):
		if kind, err = "sandbox", tx.removeDisk(ctx); err == nil {
			err = tx.remove(ctx)
		}
	case tx.Expired():
		// A destroy books the last runs in this host's journal alone, which the sandbox's owner may never see.
		if kind, err = "sandbox", tx.save(ctx); err == nil {
			err = stays(tx.Sandbox, tx.destroy(ctx))
		}
	case !tx.HasDisk():
		err = tx.scrapInstance(ctx)
	case tx.HasRun():
		err = tx.reclaimIfEphemeral(ctx)
	}
	if err == nil && (kind == "sandbox" || hadInstance && tx.Instance == nil) {
		c.report(kind, tx.ID)
	}
	return err
}

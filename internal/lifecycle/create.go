package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Create makes a sandbox. If it fails and something is left on the back end, the
// sandbox is returned with the error, so that its ID can be saved.
func (m *Manager) Create(ctx context.Context, config spec.Sandbox) (*sandbox.Sandbox, error) {
	return m.CreateWith(ctx, config, nil, nil)
}

// CreateWith is Create for a sandbox that has a timebox, unless that is nil, and final exports before it first runs.
// No resource stands behind either.
func (m *Manager) CreateWith(ctx context.Context, config spec.Sandbox, box *record.Timebox, exports []spec.Export) (*sandbox.Sandbox, error) {
	s, err := m.draft(ctx, config)
	if err != nil {
		return nil, err
	}
	if box != nil {
		s.Timebox = new(*box)
		s.Timebox.ID, s.Timebox.Orphaned = spec.NewID("tbx"), true
	}
	return m.finishCreating(ctx, s, m.withNewRecord(ctx, s, func(ctx context.Context, tx *txn) error {
		for _, config := range exports {
			if err := tx.declareAhead(ctx, config); err != nil {
				return err
			}
		}
		return tx.build(ctx)
	}))
}

// withNewRecord builds under the lock, which keeps gc from taking the sandbox for one that was cut short.
func (m *Manager) withNewRecord(ctx context.Context, s *sandbox.Sandbox, build func(context.Context, *txn) error) error {
	m.run.NoteCreated(s.ID)
	m.run.NoteDisk(s.ID, s.Disk.ID)
	r, err := m.backend.CreateRecord(ctx, backend.Ref{Kind: backend.KindSandbox, ID: s.ID, Name: s.Spec.Name, Image: s.Base.ID})
	if err == nil {
		_, err = m.withRecordLock(ctx, r, func(ctx context.Context, tx *txn) error {
			*tx.doc() = *s.Sandbox
			if err := tx.giveGatewaySettings(ctx); err != nil {
				return err
			}
			return build(ctx, tx)
		})
	}
	return err
}

// finishCreating removes what a failed creation made. A failed setup keeps its disk for a look.
func (m *Manager) finishCreating(ctx context.Context, s *sandbox.Sandbox, failure error) (*sandbox.Sandbox, error) {
	switch {
	case errors.As(failure, new(setupFailure)):
		ctx, cancel := poll.Cleanup(ctx)
		defer cancel()
		left, _ := m.Observe(ctx, s.ID)
		return cmp.Or(left, s), failure
	case failure != nil && m.removeUnfinished(ctx, s.ID) == nil:
		return nil, failure
	case failure != nil:
		return s, failure
	}
	created, err := m.Observe(ctx, s.ID)
	if err != nil {
		return s, err
	}
	m.holdPresence(created)
	return created, m.checkService(ctx, created)
}

// draft checks all that can be checked before anything is made.
func (m *Manager) draft(ctx context.Context, config spec.Sandbox) (*sandbox.Sandbox, error) {
	doc := &record.Sandbox{Spec: config, HostDirs: map[string]string{}}
	s, err := m.identify(ctx, doc)
	if err != nil {
		return nil, err
	}
	if config.TemplateID != "" {
		err = m.resolveTemplate(ctx, doc)
	} else {
		doc.Base, err = m.backend.ResolveImage(ctx, config.Image, config.Pull)
	}
	if err != nil {
		return nil, err
	}
	if config.RunEntrypoint && len(doc.Service()) == 0 {
		return nil, problem.New("No entrypoint", "The image has neither an entrypoint nor a command. Set service, or remove run_entrypoint.").At("run_entrypoint")
	}
	for _, mount := range config.Mounts {
		// An absolute path is the engine's host's, which may not be this one.
		if dir := mount.Source; strings.HasPrefix(dir, "/") {
			doc.HostDirs[dir] = dir
		} else if doc.HostDirs[dir], err = hoststate.Absolute(dir); err != nil {
			return nil, problem.New("Invalid mount", "%w", err).At("mounts")
		}
	}
	doc.Spec.Workdir = cmp.Or(doc.Spec.Workdir, spec.DefaultWorkdir)
	if doc.Spec, err = m.remember(doc.ID, doc.Spec); err != nil {
		return nil, err
	}
	return s, nil
}

// identify gives a new sandbox its ID and its name, and checks that the back end can have it.
func (m *Manager) identify(ctx context.Context, doc *record.Sandbox) (*sandbox.Sandbox, error) {
	info, err := m.backend.Info(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.checkNameFree(ctx, doc.Spec.Name); err != nil {
		return nil, err
	}
	if err := m.Networks.Join(ctx, doc); err != nil {
		return nil, err
	}
	doc.ID, doc.Owner, doc.Storage = spec.NewID("sbx"), m.options.Owner, info.Storage
	doc.Spec.Name, doc.Disk.ID, doc.Disk.State = cmp.Or(doc.Spec.Name, doc.ID), spec.NewID("disk"), record.DiskPreparing
	origin := cmp.Or(doc.CopyOf, doc.Spec.TemplateID, doc.Spec.Image)
	doc.Journal.Add(record.Event{Time: info.Now(), Kind: record.Created, Name: doc.Spec.Name, Detail: origin})
	return &sandbox.Sandbox{Sandbox: doc, BackendID: info.ID}, m.backend.Check(ctx, doc.Spec)
}

// build makes the first disk, and starts it unless the mode or the timebox says otherwise.
func (tx *txn) build(ctx context.Context) (err error) {
	config := tx.Spec
	// If the image is all that it needs, one write of the record will do.
	bare := tx.Forked || tx.RunsAsRoot() && config.Source == nil && len(config.Files)+len(config.Setup) == 0 && config.WorkspaceID == "" && config.Ready == nil
	if bare {
		tx.Created, tx.Disk.State = true, record.DiskReady
		budget.ArmForStart(tx.doc(), tx.now())
		err = tx.createInstance(ctx, "")
	} else {
		err = tx.prepareDisk(ctx)
	}
	if err != nil {
		return err
	}
	if tx.Forked && !tx.RunsAsRoot() {
		err = disk.MakeLogDirectory(ctx, tx.Instance.Disk())
	}
	if err == nil && config.Mode != wire.ModeStopped && !tx.Spent() {
		// One that never becomes ready was never finished, and goes.
		if err = tx.start(ctx); err == nil && !bare && config.Ready != nil {
			if err = tx.refresh(ctx); err == nil {
				err = tx.m.awaitReady(ctx, tx.Sandbox)
			}
		}
	}
	switch {
	case err != nil && !bare:
		tx.Created = false
		return errors.Join(err, tx.saveAnyway(ctx))
	case err != nil || !bare:
		return err
	case tx.Timebox != nil:
		if err := tx.refresh(ctx); err != nil {
			return err
		}
		budget.Arm(tx.doc(), tx.State, tx.now())
	}
	return tx.save(ctx)
}

// removeUnfinished removes a sandbox whose creation has not finished, even after an interrupt.
func (m *Manager) removeUnfinished(ctx context.Context, id string) error {
	ctx, cancel := poll.Cleanup(problem.Quiet(ctx))
	defer cancel()
	_, err := m.withLock(ctx, id, func(ctx context.Context, tx *txn) error {
		// The last write may have been made although it failed, and another run may be at work there since.
		if tx.Created {
			return errors.New("it was created after all")
		}
		if err := tx.kill(ctx); err != nil {
			return err
		}
		return tx.remove(ctx)
	})
	if errors.Is(err, problem.ErrGone) {
		m.hostPaths.Forget(id)
		return nil
	}
	return err
}

func (m *Manager) checkNameFree(ctx context.Context, name string) error {
	id, err := m.Find(ctx, name)
	if errors.Is(err, problem.ErrGone) {
		return nil
	} else if err != nil {
		return err
	}
	return problem.New("Name already taken",
		"Sandbox %s is already named %q, and a sandbox is never adopted by its name. Choose another name, or do one of these.\n\n"+
			"To manage it here, with your resource's address:\n  terraform import sandbox.<name> %[1]s\n\n"+
			"To remove it, if no state holds it:\n  %[3]s", id, name, m.commandLine("rm", id, "--yes")).At("name")
}

// CheckSupport is for a plan. It refuses what the back end can never do, and makes no call.
func (m *Manager) CheckSupport(ctx context.Context, config spec.Sandbox) error {
	return m.backend.Supports(ctx, config)
}

// WarnIfImageIsMissing is for a plan that removes a sandbox before it makes the next one.
// It is no error, since the same apply may build or push the image.
func (m *Manager) WarnIfImageIsMissing(ctx context.Context, image string, pull spec.Pull) {
	advice := "Check the name and, for a private image, registry_auth."
	if pull == spec.PullNever {
		advice = "Correct the name, or build or load the image first."
	}
	// The guard meets a back end that is down too, and reports it.
	if err := m.backend.ProbeImage(ctx, image, pull); err != nil && !problem.Interrupted(ctx, err) {
		problem.Warn(ctx, problem.New("Image not found",
			"%v\n\nThe apply would destroy the old sandbox and then fail to make the new one. %s", err, advice).At("image"))
	}
}

package lifecycle

import (
	"cmp"
	"context"
	"errors"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/gitref"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

// BuildTemplate builds a template, or picks up a retained one. secrets reach only the setup scripts.
func (m *Manager) BuildTemplate(ctx context.Context, config spec.Template, secrets map[string]string) (*record.Template, error) {
	want := record.Template{Spec: recordableTemplate(config)}
	var err error
	if want.SourceDigest, err = m.SourceDigest(ctx, config.Source); err != nil {
		return nil, err
	}
	want.Key = config.Key(want.SourceDigest)
	return m.Templates.Ensure(ctx, want, func(ctx context.Context, doc *record.Template) error {
		return m.buildTemplate(ctx, config, secrets, doc)
	})
}

// UpdateTemplate changes the settings that need no new build.
func (m *Manager) UpdateTemplate(ctx context.Context, id string, config spec.Template) (*record.Template, error) {
	return m.Templates.Update(ctx, id, recordableTemplate(config))
}

func recordableTemplate(config spec.Template) spec.Template {
	if config.Source != nil {
		source := *config.Source
		source.Repository, config.Source = gitref.Redact(source.Repository), &source
	}
	return config
}

// buildTemplate works in a sandbox whose creation never finishes, so that gc clears whatever a kill leaves of it.
func (m *Manager) buildTemplate(ctx context.Context, config spec.Template, secrets map[string]string, doc *record.Template) error {
	if config.SandboxID != "" && !config.ChangesTheDisk() {
		from, snapshot, err := m.capture(ctx, config.SandboxID, doc.ID)
		if err != nil {
			return err
		}
		return m.describeTemplate(ctx, doc, inherit(config.Builder(), from), snapshot)
	}
	var builder *sandbox.Sandbox
	var err error
	if config.SandboxID != "" {
		builder, err = m.draftCopy(ctx, config.SandboxID, func(from *record.Sandbox) *record.Sandbox { return inherit(config.Builder(), from) })
	} else {
		builder, err = m.draft(ctx, config.Builder())
	}
	if err != nil {
		return err
	}
	err = m.withNewRecord(ctx, builder, func(ctx context.Context, tx *txn) error {
		if config.SandboxID != "" {
			if err := tx.copyDiskOf(ctx, config.SandboxID); err != nil {
				return err
			}
		}
		if err := tx.buildDisk(ctx, secrets); err != nil {
			return err
		}
		problem.Step(ctx, "saving the template "+doc.Label())
		snapshot, err := m.backend.Capture(ctx, tx.Instance, backend.Capture{For: doc.ID, Doc: tx.doc()})
		if err != nil {
			return err
		}
		return m.describeTemplate(ctx, doc, tx.doc(), snapshot)
	})
	if failure := m.removeUnfinished(ctx, builder.ID); err == nil && failure != nil {
		problem.Warn(ctx, problem.New("Build not cleared away", "The sandbox %s, in which the template was built, is still there: %v\n\n"+
			"To remove it:\n  %s", builder.ID, failure, m.commandLine("gc")))
	}
	if failed, is := errors.AsType[setupFailure](err); is {
		return problem.New("Setup failed", "Setup script %d of the template %s\n\n%s Nothing was kept of this build.",
			failed.number, failed.how, failed.advice).At("setup")
	}
	return err
}

// inherit gives a sandbox with this configuration that defaults to another's user, variables and working directory.
func inherit(config spec.Sandbox, from *record.Sandbox) *record.Sandbox {
	config.Workdir = cmp.Or(config.Workdir, from.Spec.Workdir)
	return &record.Sandbox{Spec: config, Base: record.Base{ID: from.Base.ID, User: from.User(), Env: from.Env()}}
}

func (m *Manager) describeTemplate(ctx context.Context, doc *record.Template, built *record.Sandbox, snapshot backend.Snapshot) error {
	info, err := m.backend.Info(ctx)
	if err != nil {
		return err
	}
	doc.Base = record.Base{ID: snapshot.Name, User: built.User(), Env: built.Env()}
	doc.Workdir, doc.Size, doc.BuiltAt, doc.Storage = built.Spec.Workdir, snapshot.Size, info.Now(), info.Storage
	return nil
}

// resolveTemplate gives a new sandbox its template's image and defaults.
func (m *Manager) resolveTemplate(ctx context.Context, doc *record.Sandbox) error {
	from, err := m.Templates.Observe(ctx, doc.Spec.TemplateID)
	if errors.Is(err, problem.ErrGone) {
		return problem.New("Template not found", "%v", err).At("template_id")
	} else if err != nil {
		return err
	}
	doc.Base, doc.Spec.Workdir = from.Base, cmp.Or(doc.Spec.Workdir, from.Workdir)
	return m.checkOwnImage(ctx, doc)
}

// checkOwnImage is for a sandbox whose image the provider made, which no registry can give again.
func (m *Manager) checkOwnImage(ctx context.Context, doc *record.Sandbox) error {
	image, err := m.backend.ResolveImage(ctx, doc.Base.ID, spec.PullNever)
	if err == nil {
		doc.Base.Start = image.Start
	}
	if !errors.Is(err, backend.ErrNotFound) {
		return err
	} else if doc.CopyOf != "" {
		return problem.New("Image is gone", "The disk that sandbox %s was forked from was removed outside the provider, "+
			"as `docker image prune -a` does. Fork it again, and remove this one:\n  %s", doc.Label(), m.commandLine("rm", doc.ID, "--yes"))
	}
	return problem.New("Image is gone", "The image of template %s was removed outside the provider, as `docker image prune -a` does. "+
		"Run `terraform apply`, which builds it again. If another state has done that already, add -replace for this sandbox.", doc.Spec.TemplateID).At("template_id")
}

// RefreshTemplate observes a template for Terraform. One whose image was removed from outside has to be built again.
func (m *Manager) RefreshTemplate(ctx context.Context, id string) (doc *record.Template, hasImage bool, err error) {
	if doc, err = m.Templates.Observe(ctx, id); err != nil {
		return nil, false, err
	}
	if _, err = m.backend.ResolveImage(ctx, doc.Base.ID, spec.PullNever); !errors.Is(err, backend.ErrNotFound) {
		return doc, err == nil, err
	}
	err = m.backend.ConfirmSnapshotLost(ctx, doc.Storage)
	if hidden, is := errors.AsType[backend.HiddenError](err); is {
		err = problem.New("Template may be hidden", "The engine does not show the image of template %s, but may still have it. %s\n\n"+
			"Or give up the template, so that the next apply builds it again:\n  %s", doc.Label(), hidden.Error(), m.commandLine("rm", id, "--yes"))
	}
	return doc, false, err
}

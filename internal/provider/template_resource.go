package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

type templateResource struct{ *backend }

var (
	_ resource.ResourceWithIdentity       = (*templateResource)(nil)
	_ resource.ResourceWithImportState    = (*templateResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*templateResource)(nil)
	_ resource.ResourceWithValidateConfig = (*templateResource)(nil)
)

func (r *templateResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "sandbox_template"
}

func (r *templateResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityOf("id", "The template's ID.")
}

func (r *templateResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var name types.String
	var retain types.Bool
	var files types.Map
	diags := &resp.Diagnostics
	diags.Append(req.Config.GetAttribute(ctx, path.Root("name"), &name)...)
	diags.Append(req.Config.GetAttribute(ctx, path.Root("retain"), &retain)...)
	diags.Append(req.Config.GetAttribute(ctx, path.Root("files"), &files)...)
	if retain.ValueBool() && name.IsNull() {
		diags.AddAttributeError(path.Root("retain"), "A retained template needs a name", "A later template finds it by its name. Set name, or remove retain.")
	}
	checkFilesAreDistinct(files, diags)
}

// ModifyPlan decides whether to build anew.
func (r *templateResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.State.Raw.IsNull() || req.Plan.Raw.IsNull() {
		return
	}
	diags := &resp.Diagnostics
	ctx, end := r.begin(ctx, diags)
	defer end()
	known, unknown := withPriorForUnknown(req.Plan, req.State, diags)
	var plan, state templateModel
	diags.Append(known.Get(ctx, &plan)...)
	if diags.Append(req.State.Get(ctx, &state)...); diags.HasError() {
		return
	}
	changed := spec.Rebuilds(state.spec(), plan.spec())
	changed = append(changed, slices.DeleteFunc(spec.TemplateInputs(), func(name string) bool { return !unknown[name] })...)
	remembered := readMemo(ctx, req.Private, diags)
	if len(changed) == 0 && (remembered.Mend || r.sourceNeedsRebuild(ctx, plan.spec(), remembered.SourceDigest, diags)) {
		// Terraform replaces only for an attribute that differs.
		diags.Append(resp.Plan.SetAttribute(ctx, path.Root("image_id"), types.StringUnknown())...)
		changed = []string{"image_id"}
	}
	for _, name := range changed {
		resp.RequiresReplace.Append(path.Root(name))
	}
}

func (r *templateResource) sourceNeedsRebuild(ctx context.Context, config spec.Template, builtFrom string, diags *diag.Diagnostics) bool {
	// An archive is not downloaded and unpacked for a mere warning.
	if r.manager == nil || config.Source != nil && config.Source.Archive != "" && !config.RebuildOnChange {
		return false
	}
	digest, err := r.manager.SourceDigest(ctx, config.Source)
	switch {
	case builtFrom == "" || err == nil && digest == builtFrom:
		return false
	case config.RebuildOnChange:
		return !report(diags, "Source not read", err)
	}
	diags.AddAttributeWarning(path.Root("source"), "Source has changed", "The directory has changed since the template was built, "+
		"and the template keeps the files it got. To build it from the new ones, set rebuild_on_change = true, or change triggers.")
	return false
}

func (r *templateResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var plan templateModel
	var secrets stringMap
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("secret_env_wo"), &secrets)...); resp.Diagnostics.HasError() {
		return
	}
	limited, cancel := withTimeout(ctx, "create", timeoutOf(value(plan.Timeouts).Create))
	defer cancel()
	doc, err := r.manager.BuildTemplate(limited, plan.spec(), secrets.set())
	if !report(&resp.Diagnostics, "Template not built", timedOut(limited, err)) {
		r.save(ctx, plan, doc, true, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
	}
}

func (r *templateResource) save(ctx context.Context, m templateModel, doc *record.Template, hasImage bool, out result) {
	m.observe(doc)
	out.diags.Append(out.state.Set(ctx, m)...)
	setIdentity(ctx, out.identity, "id", doc.ID, out.diags)
	remembered := r.memoFor(ctx, "")
	remembered.SourceDigest, remembered.Mend = doc.SourceDigest, !hasImage
	remembered.write(ctx, out.private, out.diags)
}

func (r *templateResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state templateModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	id := state.ID.ValueString()
	if setIdentity(ctx, resp.Identity, "id", id, &resp.Diagnostics); resp.Diagnostics.HasError() || r.manager == nil {
		return
	}
	doc, hasImage, err := r.manager.RefreshTemplate(ctx, id)
	if r.gone(ctx, &resp.Diagnostics, "Template not read", err, id, readMemo(ctx, req.Private, &resp.Diagnostics).Engine) {
		resp.Diagnostics.AddWarning("Template is gone", "Template "+id+" is no longer on its engine. It was removed outside this state.")
		resp.State.RemoveResource(ctx)
	}
	if err != nil {
		return
	}
	if !hasImage {
		resp.Diagnostics.AddWarning("Image is gone", "The image of template "+id+" was removed outside the provider, as `docker image prune -a` does. An apply builds it again.")
	}
	// Another state may share a retained template.
	state.Retain = doc.Spec.Retain
	r.save(ctx, state, doc, hasImage, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
}

func (r *templateResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var plan templateModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	doc, err := r.manager.UpdateTemplate(ctx, plan.ID.ValueString(), plan.spec())
	if !report(&resp.Diagnostics, "Template not updated", err) {
		r.save(ctx, plan, doc, true, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
	}
}

func (r *templateResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state templateModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	id, engineID := state.ID.ValueString(), readMemo(ctx, req.Private, &resp.Diagnostics).Engine
	r.gone(ctx, &resp.Diagnostics, "Template not destroyed", r.manager.Templates.Destroy(ctx, id), id, engineID)
}

func (r *templateResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	id := importID(ctx, req, "id", &resp.Diagnostics)
	if !r.ready(&resp.Diagnostics) || report(&resp.Diagnostics, "Invalid import ID", spec.ValidateTemplateID(id)) {
		return
	}
	doc, hasImage, err := r.manager.RefreshTemplate(ctx, id)
	if !report(&resp.Diagnostics, "Template not imported", err) {
		r.save(ctx, templateModelOf(doc), doc, hasImage, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
	}
}

package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
)

type exportResource struct{ *backend }

var (
	_ resource.ResourceWithIdentity       = (*exportResource)(nil)
	_ resource.ResourceWithImportState    = (*exportResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*exportResource)(nil)
	_ resource.ResourceWithValidateConfig = (*exportResource)(nil)
)

func (r *exportResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "sandbox_export"
}

func (r *exportResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"sandbox_id": identityPart("The sandbox's ID."),
		"id":         identityPart("The export's ID."),
	}}
}

func (m exportModel) identify(ctx context.Context, identity *tfsdk.ResourceIdentity, diags *diag.Diagnostics) {
	setIdentity(ctx, identity, "sandbox_id", m.SandboxID, diags)
	setIdentity(ctx, identity, "id", m.ID.ValueString(), diags)
}

func (r *exportResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var git types.Object
	var format types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("git"), &git)...)
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("format"), &format)...)
	if len(git.Attributes()) > 0 && slices.Contains(spec.Formats[1:], format.ValueString()) {
		resp.Diagnostics.AddAttributeError(path.Root("format"), "Invalid format", "A git export pushes files, not an archive. Remove format, or export to a destination.")
	}
}

func (r *exportResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.apply(ctx, req.Plan, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
}

func (r *exportResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.apply(ctx, req.Plan, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
}

func (r *exportResource) apply(ctx context.Context, planned tfsdk.Plan, out result) {
	ctx, end := r.begin(ctx, out.diags)
	defer end()
	var plan exportModel
	if out.diags.Append(planned.Get(ctx, &plan)...); out.diags.HasError() {
		return
	}
	e, err := r.manager.Declare(ctx, plan.SandboxID, plan.ID.ValueString(), plan.spec())
	if report(out.diags, "Export failed", err) {
		return
	}
	plan.ID, plan.exportResult = types.StringValue(e.ID), exportResultOf(e)
	out.diags.Append(out.state.Set(ctx, plan)...)
	plan.identify(ctx, out.identity, out.diags)
	r.memoFor(ctx, plan.SandboxID).write(ctx, out.private, out.diags)
}

func (r *exportResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state exportModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if state.identify(ctx, resp.Identity, &resp.Diagnostics); resp.Diagnostics.HasError() || r.manager == nil {
		return
	}
	e, standing, err := r.manager.RefreshExport(ctx, state.SandboxID, state.ID.ValueString(), state.spec())
	if r.gone(ctx, &resp.Diagnostics, "Export not read", err, state.SandboxID, readMemo(ctx, req.Private, &resp.Diagnostics).Engine) {
		resp.State.RemoveResource(ctx)
	}
	if err != nil {
		return
	}
	if e.Status == guard.Unverified {
		resp.Diagnostics.AddWarning("Export not verified: "+text.Line(state.Path), sentence(e.Findings[0].Detail))
	}
	state.exportResult = exportResultOf(e)
	resp.Diagnostics.Append(resp.State.Set(ctx, state)...)
	remembered := r.memoFor(ctx, state.SandboxID)
	remembered.Undeclared = standing == lifecycle.Undeclared
	remembered.Mend = standing != lifecycle.Declared || needsTaking(state.When, e.Status)
	remembered.write(ctx, resp.Private, &resp.Diagnostics)
}

func (r *exportResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state exportModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	err := r.manager.Release(ctx, state.SandboxID, state.ID.ValueString(), state.spec())
	r.gone(ctx, &resp.Diagnostics, "Export not released", err, state.SandboxID, readMemo(ctx, req.Private, &resp.Diagnostics).Engine)
}

// ImportState takes <sandbox ID>:<path>, or <sandbox ID>:<export ID> for a path that is exported twice.
func (r *exportResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	sandboxID, which := importPair(ctx, req, &resp.Diagnostics)
	if !r.ready(&resp.Diagnostics) {
		return
	}
	s, err := r.manager.Observe(ctx, sandboxID)
	if report(&resp.Diagnostics, "Export not imported", err) {
		return
	}
	var matches []record.Declaration
	var known []string
	for _, d := range s.Exports {
		if known = append(known, fmt.Sprintf("\n  %s:%s  (%s)", sandboxID, d.ID, d.Path)); d.ID == which || d.Path == which {
			matches = append(matches, d)
		}
	}
	if len(matches) != 1 {
		resp.Diagnostics.AddError("Export not found", sentence(fmt.Sprintf("Sandbox %s has %d exports that match %q. Import <sandbox ID>:<path>, or one of its %d by ID.%s", s.Label(), len(matches), which, len(known), strings.Join(known, ""))))
		return
	}
	state := exportModelOf(sandboxID, matches[0])
	resp.Diagnostics.Append(resp.State.Set(ctx, state)...)
	state.identify(ctx, resp.Identity, &resp.Diagnostics)
}

package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/workspace"
)

type workspaceResource struct{ *backend }

var (
	_ resource.ResourceWithIdentity    = (*workspaceResource)(nil)
	_ resource.ResourceWithImportState = (*workspaceResource)(nil)
)

type workspaceModel struct {
	ExpiresAfter spec.Duration `tfsdk:"expires_after"`
	Retain       bool          `tfsdk:"retain"`
	DiskSize     *spec.Size    `tfsdk:"disk_size"`

	Name       types.String `tfsdk:"name"`
	ID         types.String `tfsdk:"id"`
	LastUsedAt types.String `tfsdk:"last_used_at"`
	ExpiresAt  types.String `tfsdk:"expires_at"`
	Expired    types.Bool   `tfsdk:"expired"`
}

func workspaceModelOf(w *workspace.Workspace) workspaceModel {
	return workspaceModel{
		ExpiresAfter: w.ExpiresAfter, Retain: w.Retain, DiskSize: optional(w.DiskSize), Name: types.StringValue(w.Name), ID: types.StringValue(w.ID),
		LastUsedAt: timeValue(w.LastUsed), ExpiresAt: timeValue(w.ExpiresAt()), Expired: types.BoolValue(w.Expired()),
	}
}

func (r *workspaceResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "sandbox_workspace"
}

func (r *workspaceResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version:             schemaVersion,
		MarkdownDescription: "A disk that outlives sandboxes, used by one at a time. It is a workbench and not an export, so the guard still applies. See [workspaces and git](../guides/workspaces.md).",
		Attributes: map[string]schema.Attribute{
			"name": schema.StringAttribute{
				MarkdownDescription: "Unique for each owner, and generated if unset. A change replaces the workspace.",
				Optional:            true, Computed: true, Validators: checks(spec.ValidateName),
				PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown(), stringplanmodifier.RequiresReplace()},
			},
			"disk_size":     diskSizeAttribute("It is the size of the working directory's claim on Kubernetes, from the next time that the workspace starts afresh."),
			"expires_after": defaulted("How long it keeps its contents with no sandbox in it. After that the next sandbox starts from its `source`, and `gc` frees the space.", "30d", checks(spec.ValidatePositiveDuration)),
			"retain":        flag("If `true`, destroy leaves it for a later workspace of the same name and owner to pick up.", false),

			"id":           stable("The workspace's ID, which follows from its name and owner."),
			"last_used_at": schema.StringAttribute{MarkdownDescription: "When a sandbox last entered or left it, in RFC 3339.", Computed: true},
			"expires_at":   schema.StringAttribute{MarkdownDescription: "When it expires, unless a sandbox is in it then.", Computed: true},
			"expired":      schema.BoolAttribute{MarkdownDescription: "Whether it has expired.", Computed: true},
		},
	}
}

func (r *workspaceResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityOf("id", "The workspace's ID.")
}

func (r *workspaceResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.apply(ctx, req.Plan, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
}

func (r *workspaceResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.apply(ctx, req.Plan, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
}

func (r *workspaceResource) apply(ctx context.Context, planned tfsdk.Plan, out result) {
	ctx, end := r.begin(ctx, out.diags)
	defer end()
	var plan workspaceModel
	if out.diags.Append(planned.Get(ctx, &plan)...); out.diags.HasError() {
		return
	}
	config := workspace.Spec{Name: plan.Name.ValueString(), ExpiresAfter: plan.ExpiresAfter, Retain: plan.Retain, DiskSize: value(plan.DiskSize)}
	var w *workspace.Workspace
	var err error
	if plan.ID.IsUnknown() {
		w, err = r.manager.Workspaces.Create(ctx, config)
	} else {
		w, err = r.manager.Workspaces.Update(ctx, plan.ID.ValueString(), config)
	}
	if report(out.diags, "Workspace not saved", err) {
		return
	}
	out.diags.Append(out.state.Set(ctx, workspaceModelOf(w))...)
	setIdentity(ctx, out.identity, "id", w.ID, out.diags)
	r.memoFor(ctx, "").write(ctx, out.private, out.diags)
}

func (r *workspaceResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state workspaceModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	id := state.ID.ValueString()
	if setIdentity(ctx, resp.Identity, "id", id, &resp.Diagnostics); resp.Diagnostics.HasError() || r.manager == nil {
		return
	}
	w, err := r.manager.Workspaces.Observe(ctx, id)
	if r.gone(ctx, &resp.Diagnostics, "Workspace not read", err, id, readMemo(ctx, req.Private, &resp.Diagnostics).Engine) {
		resp.Diagnostics.AddWarning("Workspace is gone", "Workspace "+id+" is no longer on its engine. It was removed outside this state, as `docker volume prune` can do.")
		resp.State.RemoveResource(ctx)
	} else if err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, workspaceModelOf(w))...)
		r.memoFor(ctx, "").write(ctx, resp.Private, &resp.Diagnostics)
	}
}

func (r *workspaceResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state workspaceModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	id := state.ID.ValueString()
	r.gone(ctx, &resp.Diagnostics, "Workspace not destroyed", r.manager.Workspaces.Destroy(ctx, id), id, readMemo(ctx, req.Private, &resp.Diagnostics).Engine)
}

func (r *workspaceResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	id := importID(ctx, req, "id", &resp.Diagnostics)
	if !r.ready(&resp.Diagnostics) || report(&resp.Diagnostics, "Invalid import ID", spec.ValidateWorkspaceID(id)) {
		return
	}
	w, err := r.manager.Workspaces.Observe(ctx, id)
	if !report(&resp.Diagnostics, "Workspace not imported", err) {
		resp.Diagnostics.Append(resp.State.Set(ctx, workspaceModelOf(w))...)
		setIdentity(ctx, resp.Identity, "id", id, &resp.Diagnostics)
	}
}

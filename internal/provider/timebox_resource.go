package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/tfrun"
)

const (
	timeboxName  = "sandbox_timebox"
	timeboxAlias = "timebox"
)

type timeboxResource struct {
	*backend
	name string
}

var (
	_ resource.ResourceWithIdentity    = (*timeboxResource)(nil)
	_ resource.ResourceWithImportState = (*timeboxResource)(nil)
	_ resource.ResourceWithModifyPlan  = (*timeboxResource)(nil)
	_ resource.ResourceWithMoveState   = (*timeboxResource)(nil)
)

type timeboxModel struct {
	SandboxID  string         `tfsdk:"sandbox_id"`
	Budget     *spec.Duration `tfsdk:"budget"`
	Deadline   *string        `tfsdk:"deadline"`
	Grace      spec.Duration  `tfsdk:"grace"`
	WarnBefore *spec.Duration `tfsdk:"warn_before"`

	ID               types.String  `tfsdk:"id"`
	UsedSeconds      types.Float64 `tfsdk:"used_seconds"`
	RemainingSeconds types.Float64 `tfsdk:"remaining_seconds"`
	ExtendedSeconds  types.Float64 `tfsdk:"extended_seconds"`
	Exhausted        types.Bool    `tfsdk:"exhausted"`
}

func timeboxModelOf(s *sandbox.Sandbox) timeboxModel {
	left, _ := s.Allowance()
	return timeboxModel{
		SandboxID: s.ID, Budget: optional(s.Timebox.Budget), Deadline: optional(s.Timebox.Deadline), Grace: s.Timebox.Grace,
		WarnBefore: optional(s.Timebox.WarnBefore), ExtendedSeconds: types.Float64Value(budget.Seconds(s.Timebox.Extended)),
		ID: types.StringValue(s.Timebox.ID), Exhausted: types.BoolValue(left.Spent()),
		UsedSeconds: types.Float64Value(budget.Seconds(s.Billed)), RemainingSeconds: types.Float64Value(budget.Seconds(left.Remaining)),
	}
}

func (r *timeboxResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = r.name
}

func timeboxSchema() schema.Schema {
	return schema.Schema{
		Version: schemaVersion,
		MarkdownDescription: "Stops a sandbox when its budget is spent or its deadline passes, with no Terraform running. It deletes nothing. " +
			"Changes apply in place, and deleting it lifts the limit from the sandbox's next start.\n\n" +
			"It is also served as `timebox`, which needs `provider = sandbox` in its block. `moved` works between the two names.",
		Attributes: map[string]schema.Attribute{
			"sandbox_id": sandboxIDAttribute("The sandbox, which may have one timebox. Take a command's `sandbox_id` from here, so that the budget comes first."),
			"budget": schema.StringAttribute{
				MarkdownDescription: "The total running time, such as `\"10m\"`. No stop, fresh disk or new timebox resets the time used. Raising a spent budget resumes a `keep_alive` sandbox.",
				Optional:            true, Validators: append(checks(spec.ValidateDuration), stringvalidator.AtLeastOneOf(path.MatchRoot("deadline"))),
			},
			"deadline": schema.StringAttribute{MarkdownDescription: "An RFC 3339 time, on the engine's clock, after which the sandbox does not run.", Optional: true, Validators: checks(spec.ValidateTimestamp)},
			"grace":    defaulted("The time between TERM and KILL at any stop. It uses the budget.", string(spec.DefaultGrace), checks(spec.ValidateDuration)),
			"warn_before": schema.StringAttribute{
				MarkdownDescription: "How long before the end every terminal in the sandbox gets a notice. `\"0s\"` gives none. Defaults to `\"" + string(spec.DefaultWarnBefore) + "\"`.",
				Optional:            true, Validators: checks(spec.ValidateDuration),
			},

			"id":                stable("The timebox's ID."),
			"used_seconds":      schema.Float64Attribute{MarkdownDescription: "The sandbox's running time so far.", Computed: true},
			"remaining_seconds": schema.Float64Attribute{MarkdownDescription: "What is left until the budget or the deadline, whichever comes first.", Computed: true},
			"extended_seconds":  schema.Float64Attribute{MarkdownDescription: "What the `extend` subcommand has added to the budget and the deadline.", Computed: true},
			"exhausted":         schema.BoolAttribute{MarkdownDescription: "Whether nothing is left. Waking the sandbox is then an error, but exporting and destroying it still work.", Computed: true},
		},
	}
}

func (r *timeboxResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = timeboxSchema()
}

func (r *timeboxResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityOf("sandbox_id", "The ID of the timebox's sandbox.")
}

// ModifyPlan refuses a second timebox, which an apply cannot tell from one that replaces the first.
func (r *timeboxResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() || r.manager == nil {
		return
	}
	var sandboxID types.String
	resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("sandbox_id"), &sandboxID)...)
	// A replacement is planned a second time, with no state but with the old private data.
	id, was := sandboxID.ValueString(), readMemo(ctx, req.Private, &resp.Diagnostics).Sandbox
	isNew := was != id && (was != "" || req.State.Raw.IsNull())
	if id != "" && r.planned.claimTimebox(id, isNew) && !tfrun.IsDestroy() {
		resp.Diagnostics.AddAttributeError(path.Root("sandbox_id"), "Sandbox already has a timebox",
			sentence("The configuration gives sandbox "+id+" two timeboxes, and it may have only one. Remove one, and change the other."))
	}
}

func (r *timeboxResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.apply(ctx, req.Plan, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
}

func (r *timeboxResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.apply(ctx, req.Plan, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
}

func (r *timeboxResource) apply(ctx context.Context, planned tfsdk.Plan, out result) {
	ctx, end := r.begin(ctx, out.diags)
	defer end()
	var plan timeboxModel
	if out.diags.Append(planned.Get(ctx, &plan)...); out.diags.HasError() {
		return
	}
	s, err := r.manager.SetTimebox(ctx, plan.SandboxID, record.Timebox{
		ID: plan.ID.ValueString(), Budget: value(plan.Budget), Deadline: value(plan.Deadline), Grace: plan.Grace, WarnBefore: value(plan.WarnBefore),
	})
	if report(out.diags, "Timebox not set", err) {
		return
	}
	out.diags.Append(out.state.Set(ctx, timeboxModelOf(s))...)
	setIdentity(ctx, out.identity, "sandbox_id", s.ID, out.diags)
	r.memoFor(ctx, s.ID).write(ctx, out.private, out.diags)
}

func (r *timeboxResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state timeboxModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if setIdentity(ctx, resp.Identity, "sandbox_id", state.SandboxID, &resp.Diagnostics); resp.Diagnostics.HasError() || r.manager == nil {
		return
	}
	s, err := r.manager.Observe(ctx, state.SandboxID)
	gone := r.gone(ctx, &resp.Diagnostics, "Timebox not read", err, state.SandboxID, readMemo(ctx, req.Private, &resp.Diagnostics).Engine)
	if gone || err == nil && value(s.ActiveTimebox()).ID != state.ID.ValueString() {
		resp.State.RemoveResource(ctx)
	} else if err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, timeboxModelOf(s))...)
		r.memoFor(ctx, s.ID).write(ctx, resp.Private, &resp.Diagnostics)
	}
}

func (r *timeboxResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state timeboxModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	err := r.manager.LiftTimebox(ctx, state.SandboxID, state.ID.ValueString())
	r.gone(ctx, &resp.Diagnostics, "Timebox not lifted", err, state.SandboxID, readMemo(ctx, req.Private, &resp.Diagnostics).Engine)
}

func (r *timeboxResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	id := importID(ctx, req, "sandbox_id", &resp.Diagnostics)
	if !r.ready(&resp.Diagnostics) {
		return
	}
	s, err := r.manager.Observe(ctx, id)
	if report(&resp.Diagnostics, "Timebox not imported", err) {
		return
	}
	if s.ActiveTimebox() == nil {
		resp.Diagnostics.AddError("Timebox not found", "Sandbox "+s.Label()+" has no timebox. Apply the configuration to give it one.")
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, timeboxModelOf(s))...)
	setIdentity(ctx, resp.Identity, "sandbox_id", id, &resp.Diagnostics)
}

func (r *timeboxResource) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{
		SourceSchema: new(timeboxSchema()),
		StateMover: func(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
			if req.SourceTypeName != timeboxName && req.SourceTypeName != timeboxAlias || req.SourceState == nil {
				return
			}
			var state timeboxModel
			resp.Diagnostics.Append(req.SourceState.Get(ctx, &state)...)
			resp.Diagnostics.Append(resp.TargetState.Set(ctx, state)...)
			setIdentity(ctx, resp.TargetIdentity, "sandbox_id", state.SandboxID, &resp.Diagnostics)
			readMemo(ctx, req.SourcePrivate, &resp.Diagnostics).write(ctx, resp.TargetPrivate, &resp.Diagnostics)
		},
	}}
}

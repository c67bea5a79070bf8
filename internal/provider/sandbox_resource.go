package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/spec"
)

type sandboxResource struct{ *backend }

var (
	_ resource.ResourceWithIdentity       = (*sandboxResource)(nil)
	_ resource.ResourceWithImportState    = (*sandboxResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*sandboxResource)(nil)
	_ resource.ResourceWithValidateConfig = (*sandboxResource)(nil)
)

func (r *sandboxResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "sandbox"
}

func (r *sandboxResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityOf("id", "The sandbox's ID.")
}

func (r *sandboxResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var plan sandboxModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	limited, cancel := withTimeout(ctx, "create", timeoutOf(value(plan.Timeouts).Create))
	defer cancel()

	s, err := r.manager.Create(limited, plan.spec())
	report(&resp.Diagnostics, "Sandbox not created", timedOut(limited, err))
	if s == nil {
		return
	}
	plan.observe(s, types.MapNull(types.StringType))
	resp.Diagnostics.Append(resp.State.Set(ctx, plan)...)
	setIdentity(ctx, resp.Identity, "id", s.ID, &resp.Diagnostics)
	memo{Sandbox: s.ID, Engine: s.BackendID}.write(ctx, resp.Private, &resp.Diagnostics)
}

func (r *sandboxResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state sandboxModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	id := state.ID.ValueString()
	if setIdentity(ctx, resp.Identity, "id", id, &resp.Diagnostics); resp.Diagnostics.HasError() || r.manager == nil {
		return
	}

	s, err := r.manager.Refresh(ctx, id, state.spec().Source)
	if r.gone(ctx, &resp.Diagnostics, "Sandbox not read", err, id, state.EngineID.ValueString()) {
		resp.Diagnostics.AddWarning("Sandbox is gone", "Sandbox "+id+" is no longer on its engine: it was removed or lost outside this state. If its journal is on this host, the journal subcommand says which.")
		resp.State.RemoveResource(ctx)
	}
	if err != nil {
		return
	}
	if cpus := state.CPUs; s.Spec.Mode != "" {
		state.sandboxSettings = settingsOf(s.Spec)
		// Terraform's numbers are more precise than the record's.
		if cpus.ValueFloat64() == s.Spec.CPUs {
			state.CPUs = cpus
		}
	}
	state.observe(s, state.Endpoints)
	resp.Diagnostics.Append(resp.State.Set(ctx, state)...)
	memo{Sandbox: id, Engine: s.BackendID, Mend: s.NeedsStart() || r.manager.GatewayNeedsMending(ctx, s)}.write(ctx, resp.Private, &resp.Diagnostics)
}

func (r *sandboxResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var plan, state sandboxModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() {
		return
	}
	limited, cancel := withTimeout(ctx, "update", timeoutOf(value(plan.Timeouts).Update))
	defer cancel()

	id, prior, next := state.ID.ValueString(), state.spec(), plan.spec()
	s, err := r.manager.Update(limited, id, next)
	if report(&resp.Diagnostics, "Sandbox not updated", timedOut(limited, err)) {
		return
	}
	if !maps.Equal(prior.Files, next.Files) {
		// Writing files can leave an export stale just as a command can.
		r.commandRan(ctx, id)
	}
	result := plan
	result.observe(s, state.Endpoints)
	result.ContainerID, result.Endpoints = promised(plan.ContainerID, result.ContainerID), promised(plan.Endpoints, result.Endpoints)
	result.ImageID, result.EngineID = promised(plan.ImageID, result.ImageID), promised(plan.EngineID, result.EngineID)
	resp.Diagnostics.Append(resp.State.Set(ctx, result)...)
	setIdentity(ctx, resp.Identity, "id", s.ID, &resp.Diagnostics)
	memo{Sandbox: s.ID, Engine: s.BackendID}.write(ctx, resp.Private, &resp.Diagnostics)
}

func (r *sandboxResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state sandboxModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	ctx, cancel := withTimeout(ctx, "delete", timeoutOf(value(state.Timeouts).Delete))
	defer cancel()
	id := state.ID.ValueString()
	r.gone(ctx, &resp.Diagnostics, "Sandbox not destroyed", timedOut(ctx, r.manager.Destroy(ctx, id)), id, state.EngineID.ValueString())
}

func (r *sandboxResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	id := importID(ctx, req, "id", &resp.Diagnostics)
	if !r.ready(&resp.Diagnostics) || report(&resp.Diagnostics, "Invalid import ID", spec.ValidateSandboxID(id)) {
		return
	}
	s, err := r.manager.Observe(ctx, id)
	if !report(&resp.Diagnostics, "Sandbox not imported", err) {
		resp.Diagnostics.Append(resp.State.Set(ctx, sandboxModelOf(s))...)
		setIdentity(ctx, resp.Identity, "id", id, &resp.Diagnostics)
	}
}

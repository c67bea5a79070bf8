package provider

import (
	"cmp"
	"context"
	"errors"
	gopath "path"
	"slices"

	"terraform-provider-sandbox/internal/network"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

// ValidateConfig checks what takes more than one value to see.
func (r *sandboxResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var workdir, workspace types.String
	var ports, mounts, aliases types.List
	var files types.Map
	diags := &resp.Diagnostics
	joined := checkNetwork(ctx, req.Config, diags)
	diags.Append(req.Config.GetAttribute(ctx, path.Root("aliases"), &aliases)...)
	diags.Append(req.Config.GetAttribute(ctx, path.Root("workdir"), &workdir)...)
	diags.Append(req.Config.GetAttribute(ctx, path.Root("workspace_id"), &workspace)...)
	diags.Append(req.Config.GetAttribute(ctx, path.Root("ports"), &ports)...)
	diags.Append(req.Config.GetAttribute(ctx, path.Root("mounts"), &mounts)...)
	diags.Append(req.Config.GetAttribute(ctx, path.Root("files"), &files)...)

	none := joined.IsNull() || joined.ValueString() == spec.NoNetwork
	if len(aliases.Elements()) > 0 && (none || joined.ValueString() == spec.Bridge) {
		report(diags, "", network.HasNoNames(cmp.Or(joined.ValueString(), spec.NoNetwork)))
	}
	if len(ports.Elements()) > 0 && none {
		report(diags, "", network.HasNoPorts())
	}
	if !workspace.IsNull() && workdir.ValueString() != "" && gopath.Clean(workdir.ValueString()) == "/" {
		diags.AddAttributeError(path.Root("workdir"), "Invalid workdir", sentence(spec.ErrRootInWorkspace.Error()+"."))
	}
	for i, mount := range mounts.Elements() {
		object, _ := mount.(types.Object)
		if readOnly, ok := object.Attributes()["read_only"]; ok && readOnly.Equal(types.BoolValue(false)) {
			diags.AddAttributeWarning(path.Root("mounts").AtListIndex(i).AtName("read_only"), "Writable mount",
				"The sandbox writes straight to this host directory. Destroy rolls nothing back there, and the guard does not protect it.")
		}
	}
	checkFilesAreDistinct(files, diags)
}

// ModifyPlan decides on replacement, and runs the guard wherever a plan can see that the sandbox would go.
func (r *sandboxResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	remembered := readMemo(ctx, req.Private, &resp.Diagnostics)
	if !req.Plan.Raw.IsNull() {
		r.planWorkdir(ctx, req, resp)
		req.Plan = resp.Plan
	}
	if req.State.Raw.IsNull() {
		r.checkSupport(ctx, req.Plan, &resp.Diagnostics)
		r.planCreate(ctx, req, remembered, &resp.Diagnostics)
		return
	}
	var state sandboxModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() {
		return
	}
	if !req.Plan.Raw.IsNull() {
		r.planUpdate(ctx, req, state, remembered, resp)
	}
	if req.Plan.Raw.IsNull() || len(resp.RequiresReplace) > 0 {
		r.guard(ctx, state.ID.ValueString(), state.EngineID.ValueString(), &resp.Diagnostics)
	}
	if len(resp.RequiresReplace) > 0 {
		r.warnOfImage(ctx, req, &resp.Diagnostics)
	}
}

// planWorkdir fills in the default. A template's is known only once there is a sandbox of that template.
func (r *sandboxResource) planWorkdir(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var configured, template, priorTemplate, workdir types.String
	diags := &resp.Diagnostics
	diags.Append(req.Config.GetAttribute(ctx, path.Root("workdir"), &configured)...)
	diags.Append(req.Config.GetAttribute(ctx, path.Root("template_id"), &template)...)
	if !req.State.Raw.IsNull() {
		diags.Append(req.State.GetAttribute(ctx, path.Root("template_id"), &priorTemplate)...)
		diags.Append(req.State.GetAttribute(ctx, path.Root("workdir"), &workdir)...)
	}
	switch {
	case !configured.IsNull():
		return
	case template.IsNull():
		workdir = types.StringValue(spec.DefaultWorkdir)
	case !template.Equal(priorTemplate):
		workdir = types.StringUnknown()
	case r.manager != nil:
		// The configuration may have had a workdir until now.
		if doc, err := r.manager.Templates.ObserveAny(ctx, template.ValueString()); err == nil {
			workdir = types.StringValue(doc.Workdir)
		} else if !errors.Is(err, problem.ErrGone) {
			report(diags, "Template not read", err)
		}
	}
	diags.Append(resp.Plan.SetAttribute(ctx, path.Root("workdir"), workdir)...)
}

func (r *sandboxResource) warnOfImage(ctx context.Context, req resource.ModifyPlanRequest, diags *diag.Diagnostics) {
	var image, pull types.String
	diags.Append(req.Plan.GetAttribute(ctx, path.Root("image"), &image)...)
	diags.Append(req.Plan.GetAttribute(ctx, path.Root("pull"), &pull)...)
	if r.manager != nil && !diags.HasError() && image.ValueString() != "" && !pull.IsUnknown() {
		r.manager.WarnIfImageIsMissing(ctx, image.ValueString(), spec.Pull(pull.ValueString()))
	}
}

// planCreate also sees replacements: -replace and its kin bring the old private data, and a taint brings nothing.
func (r *sandboxResource) planCreate(ctx context.Context, req resource.ModifyPlanRequest, remembered memo, diags *diag.Diagnostics) {
	if remembered.Sandbox != "" {
		r.guard(ctx, remembered.Sandbox, remembered.Engine, diags)
		return
	}
	var name types.String
	if diags.Append(req.Plan.GetAttribute(ctx, path.Root("name"), &name)...); name.ValueString() != "" && r.manager != nil {
		r.manager.ReadOnly().WarnIfHeld(ctx, name.ValueString())
		if _, err := r.manager.Find(ctx, name.ValueString()); err == nil {
			r.warnOfImage(ctx, req, diags)
		}
	}
}

func (r *sandboxResource) planUpdate(ctx context.Context, req resource.ModifyPlanRequest, state sandboxModel, remembered memo, resp *resource.ModifyPlanResponse) {
	known, unknown := withPriorForUnknown(req.Plan, req.State, &resp.Diagnostics)
	var plan sandboxModel
	if resp.Diagnostics.Append(known.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	// Rules that are not yet known still change in place.
	var egress types.Object
	if resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("egress"), &egress)...); !egress.IsUnknown() && state.Egress != nil {
		unknown["egress"] = false
	}
	replacing := spec.Replacements(state.spec(), plan.spec())
	replacing = append(replacing, slices.DeleteFunc(spec.FixedAttributes(), func(name string) bool { return !unknown[name] })...)
	lost := state.Status.ValueString() == string(sandbox.Lost)
	if lost {
		replacing = append(replacing, "status")
	}
	for _, name := range replacing {
		resp.RequiresReplace.Append(path.Root(name))
	}
	if !unknown["status"] && !remembered.Mend && !lost && plan.Workdir.Equal(state.Workdir) {
		return
	}

	// What only a start or a reclaim changes stays known otherwise, for the sake of what depends on it.
	containerID, endpoints := state.ContainerID, state.Endpoints
	if remembered.Mend || unknown["mode"] || plan.Mode != state.Mode || unknown["on_stop"] || plan.OnStop == spec.OnStopReclaim && state.OnStop != plan.OnStop {
		containerID, endpoints = types.StringUnknown(), types.MapUnknown(types.StringType)
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("container_id"), containerID)...)
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("endpoints"), endpoints)...)
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("status"), types.StringUnknown())...)
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("stop_reason"), types.StringUnknown())...)
}

// guard leaves the check to Delete while the engine is not yet known.
func (r *sandboxResource) guard(ctx context.Context, id, engineID string, diags *diag.Diagnostics) {
	if r.manager != nil {
		r.gone(ctx, diags, "Sandbox not checked", r.manager.CheckRemoval(ctx, id), id, engineID)
	}
}

package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
	"terraform-provider-sandbox/internal/tfrun"
)

// ModifyPlan answers whatever it finds in a sandbox with an update. An error
// for that, here or in Read, would block even a destroy that discards.
func (r *exportResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var state exportModel
	if !req.State.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	}
	if resp.Diagnostics.HasError() || r.manager == nil {
		return
	}
	if !req.Plan.Raw.IsNull() {
		r.planOutput(ctx, req, state, &resp.Diagnostics)
	}
	if req.State.Raw.IsNull() {
		return
	}
	remembered := readMemo(ctx, req.Private, &resp.Diagnostics)
	if remembered.Undeclared {
		resp.Diagnostics.AddWarning("Export is not in force: "+text.Line(state.Path), sentence(fmt.Sprintf(
			"This export of %q no longer guards sandbox %s: `forget` ended it, or another export took its place. "+
				"A destroy neither takes nor checks it. An apply declares it again, unless its block is removed.",
			state.Path, state.SandboxID)))
	}

	// An export that is planned with no change is not planned again in the apply, so the two cannot disagree.
	afterCommand := state.When != spec.WhenDestroy && r.planned.hasCommand(state.SandboxID)
	if !req.Plan.Raw.IsNull() && (remembered.Mend || afterCommand) {
		for _, name := range []string{"status", "output_path", "sha256", "commit", "pushed_branch", "exported_at"} {
			resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root(name), types.StringUnknown())...)
		}
		for _, name := range []string{"file_count", "size_bytes"} {
			resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root(name), types.Int64Unknown())...)
		}
	}
	staysCurrent := resp.Plan.Raw.Equal(req.State.Raw) && state.Status.ValueString() == string(guard.Current)
	r.manager.ExpectStale(state.SandboxID, state.ID.ValueString(), !staysCurrent)
}

// planOutput refuses two exports with one output. Only a plan sees every export, and so
// can tell that from exports that change places, or from one that replaces another.
func (r *exportResource) planOutput(ctx context.Context, req resource.ModifyPlanRequest, state exportModel, diags *diag.Diagnostics) {
	var sandboxID, source, dir, format types.String
	diags.Append(req.Plan.GetAttribute(ctx, path.Root("sandbox_id"), &sandboxID)...)
	diags.Append(req.Plan.GetAttribute(ctx, path.Root("path"), &source)...)
	diags.Append(req.Plan.GetAttribute(ctx, path.Root("destination"), &dir)...)
	diags.Append(req.Plan.GetAttribute(ctx, path.Root("format"), &format)...)
	output := destination.PlannedOutput(source.ValueString(), dir.ValueString(), format.ValueString())
	if output == "" {
		return
	}
	claim := outputClaim{sandboxID: sandboxID.ValueString(), exportID: state.ID.ValueString(), path: source.ValueString()}
	claim.settled = claim.sandboxID == state.SandboxID &&
		output == destination.PlannedOutput(state.Path, value(state.Destination), state.Format)
	other, shared := r.planned.claimOutput(output, claim)
	if !shared {
		return
	}
	whose := "a new sandbox"
	if other.sandboxID != "" {
		whose = "sandbox " + other.sandboxID
	}
	detail := sentence(fmt.Sprintf("The export of %q, and that of %q from %s, would both write to %s. Give each its own destination.",
		claim.path, other.path, whose, output))
	if claim.settled && other.settled || tfrun.IsDestroy() {
		// What has been applied must still be possible to destroy.
		diags.AddAttributeWarning(path.Root("destination"), "Output path is shared", detail)
	} else {
		diags.AddAttributeError(path.Root("destination"), "Output path is shared", detail)
	}
}

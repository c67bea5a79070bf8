package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/output"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

type execResource struct{ *backend }

var _ resource.ResourceWithModifyPlan = (*execResource)(nil)

func (r *execResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "sandbox_exec"
}

func (r *execResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	if !req.Plan.Raw.IsNull() {
		planTimeout(ctx, req, resp)
		if !req.State.Raw.IsNull() && !planRerun(ctx, req, resp) {
			return
		}
		var sandboxID types.String
		resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("sandbox_id"), &sandboxID)...)
		r.commandPlanned(sandboxID.ValueString())
	}
	// The old command, if there is one, is on its way out.
	if old := readMemo(ctx, req.Private, &resp.Diagnostics); old.Guarded != "" && r.manager != nil {
		r.gone(ctx, &resp.Diagnostics, "Command not checked", r.manager.CheckDetached(ctx, old.Sandbox, old.Guarded), old.Sandbox, old.Engine)
	}
}

// planTimeout gives the default, which depends on detach.
func planTimeout(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var timeout types.String
	var detach types.Bool
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("timeout"), &timeout)...)
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("detach"), &detach)...)
	switch {
	case !timeout.IsNull() || detach.ValueBool():
	case detach.IsUnknown():
		timeout = types.StringUnknown()
	default:
		timeout = types.StringValue(defaultExecTimeout)
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("timeout"), timeout)...)
}

// planRerun reports whether the command is to be replaced.
func planRerun(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) bool {
	known, unknown := withPriorForUnknown(req.Plan, req.State, &resp.Diagnostics)
	var plan, state execModel
	resp.Diagnostics.Append(known.Get(ctx, &plan)...)
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() {
		return false
	}
	if state.justImported() || plan.key() == state.key() && !slices.ContainsFunc(runAttributes, func(name string) bool { return unknown[name] }) {
		return unknown["sandbox_id"] || plan.SandboxID != state.SandboxID
	}
	// Terraform picks out those that have changed.
	for _, name := range runAttributes {
		resp.RequiresReplace.Append(path.Root(name))
	}
	return true
}

func (r *execResource) save(ctx context.Context, m execModel, out result) {
	m.Secrets = nil
	out.diags.Append(out.state.Set(ctx, m)...)
	setIdentity(ctx, out.identity, "sandbox_id", m.SandboxID, out.diags)
	remembered := r.memoFor(ctx, m.SandboxID)
	if m.running() && m.OnDestroy != onDestroyKill {
		remembered.Guarded = m.ID.ValueString()
	}
	remembered.write(ctx, out.private, out.diags)
}

func (r *execResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var plan execModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("secret_env_wo"), &plan.Secrets)...); resp.Diagnostics.HasError() {
		return
	}
	restored, err := r.manager.RestoreCommand(ctx, plan.SandboxID, plan.key())
	if report(&resp.Diagnostics, "Command not run", err) {
		return
	}
	if restored != nil {
		plan.setResult(*restored)
	} else if !r.run(ctx, &plan, &resp.Diagnostics) {
		return
	}
	r.save(ctx, plan, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
}

// run reports whether the command started, in which case its result belongs in the state even with an error.
func (r *execResource) run(ctx context.Context, m *execModel, diags *diag.Diagnostics) bool {
	capture, err := output.NewCapture(value(m.LogFile))
	if report(diags, "Command not run", err) {
		return false
	}
	command := m.command()
	command.Detach, command.TTY, command.Stdout, command.Stderr = m.Detach, value(m.TTY), capture.Stdout, capture.Stderr
	command.Started = capture.Begin
	ended, err := r.manager.Run(ctx, m.SandboxID, command)
	failed := report(diags, "Command not run", errors.Join(err, capture.Close()))
	if ended.Outcome == "" {
		return false
	}
	r.commandRan(ctx, m.SandboxID)
	kept := capture.Result(command.ID, ended)
	m.setResult(kept)
	if !failed && !m.running() && ended.Outcome != wire.Succeeded && (m.OnFailure == onFailureFail || ctx.Err() != nil) {
		report(diags, "Command failed", output.FailureOf(m.SandboxID, ended, kept))
	}
	return true
}

func (r *execResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state execModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if setIdentity(ctx, resp.Identity, "sandbox_id", state.SandboxID, &resp.Diagnostics); resp.Diagnostics.HasError() || r.manager == nil {
		return
	}
	wasRunning := state.running()
	err := r.refresh(ctx, &state)
	if r.gone(ctx, &resp.Diagnostics, "Command not read", err, state.SandboxID, readMemo(ctx, req.Private, &resp.Diagnostics).Engine) {
		resp.State.RemoveResource(ctx)
	}
	if err != nil || !wasRunning {
		return
	}
	r.save(ctx, state, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
	if status := state.Status.ValueString(); !state.running() && status != string(wire.Succeeded) && state.OnFailure == onFailureFail {
		resp.Diagnostics.AddWarning("Detached command did not succeed", fmt.Sprintf(
			"Command %s in sandbox %s has the status %q, with exit code %d. Its stdout and stderr attributes have the end of its output. To run it again, replace it.",
			state.ID.ValueString(), state.SandboxID, status, state.ExitCode.ValueInt64()))
	}
}

func (r *execResource) refresh(ctx context.Context, m *execModel) error {
	if !m.running() {
		return r.manager.Exists(ctx, m.SandboxID)
	}
	soFar, err := r.manager.RefreshDetached(ctx, m.SandboxID, m.ID.ValueString(), value(m.LogFile))
	if err != nil {
		return err
	}
	if soFar.Stdout == "" && soFar.Stderr == "" {
		// Output that went with the disk stays in the state.
		soFar.Stdout, soFar.Stderr, soFar.Truncated = m.Stdout.ValueString(), m.Stderr.ValueString(), m.Truncated.ValueBool()
	}
	m.setResult(soFar)
	return nil
}

// Update runs nothing: what changes in place matters only to the next run, or to destroy.
func (r *execResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var plan execModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); !resp.Diagnostics.HasError() {
		r.save(ctx, plan, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
	}
}

func (r *execResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state execModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	r.gone(ctx, &resp.Diagnostics, "Command not destroyed", r.drop(ctx, state), state.SandboxID, readMemo(ctx, req.Private, &resp.Diagnostics).Engine)
}

func (r *execResource) drop(ctx context.Context, m execModel) error {
	// A command that failed its apply was tainted, and the next apply runs it again in any case.
	keep := m.Detach || m.OnFailure != onFailureFail || m.Status.ValueString() == string(wire.Succeeded)
	if id := m.ID.ValueString(); m.running() {
		var killed bool
		var err error
		if m.OnDestroy == onDestroyKill {
			killed, err = r.manager.KillDetached(ctx, m.SandboxID, id)
		} else if err = r.manager.CheckDetached(ctx, m.SandboxID, id); errors.Is(err, guard.ErrBlocked) {
			err = errors.Join(err, r.manager.RecordRefusal(ctx, m.SandboxID, err))
		}
		if err == nil {
			err = r.refresh(ctx, &m)
		}
		if keep = !killed; err != nil {
			return err
		}
	}
	if !keep {
		return nil
	}
	return r.manager.DropCommand(ctx, m.SandboxID, m.result())
}

package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/network"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

type secretResource struct{ *backend }

var (
	_ resource.ResourceWithIdentity    = (*secretResource)(nil)
	_ resource.ResourceWithImportState = (*secretResource)(nil)
)

type secretModel struct {
	SandboxID string   `tfsdk:"sandbox_id"`
	Env       string   `tfsdk:"env"`
	Hosts     []string `tfsdk:"hosts"`
	Value     *string  `tfsdk:"value_wo"`
	Version   *int64   `tfsdk:"value_wo_version"`

	ID          types.String `tfsdk:"id"`
	Placeholder types.String `tfsdk:"placeholder"`
}

func (r *secretResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "sandbox_secret"
}

func (r *secretResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version: schemaVersion,
		MarkdownDescription: "A key that a sandbox can use and cannot read. The sandbox has a placeholder, and its gateway puts the value in " +
			"the headers of HTTPS requests to the secret's hosts. It needs Terraform 1.11. See [secrets](../guides/network.md#secrets).",
		Attributes: map[string]schema.Attribute{
			"sandbox_id": sandboxIDAttribute("A sandbox with `egress`. Take a command's `sandbox_id` from here, so that the secret comes first."),
			"env":        schema.StringAttribute{MarkdownDescription: "The variable that has the placeholder, in every command that starts from now on.", Required: true, Validators: checks(spec.ValidateEnvName)},
			"hosts": schema.ListAttribute{
				MarkdownDescription: "Where the value may go: names or `*.name`, which `egress` must allow, on port 443 unless one is given.",
				ElementType:         types.StringType, Required: true, Validators: append(each(spec.ValidateSecretHost), listvalidator.SizeBetween(1, spec.MaxRules)),
			},
			"value_wo": schema.StringAttribute{
				MarkdownDescription: "The value: one line of up to 16 KiB. Blank space around it is dropped. It is in no state or plan.",
				Required:            true, Sensitive: true, WriteOnly: true, Validators: checks(network.ValidateValue),
			},
			"value_wo_version": schema.Int64Attribute{
				MarkdownDescription: "Change it to send `value_wo` again. The new value holds from the next request, with no restart.",
				Optional:            true, Validators: []validator.Int64{int64validator.AtLeast(1)},
			},

			"id":          stable("The secret's ID."),
			"placeholder": stable("What the sandbox sees. It is no secret, and stays the same when the value changes."),
		},
	}
}

func (r *secretResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"sandbox_id": identityPart("The sandbox's ID."),
		"id":         identityPart("The secret's ID."),
	}}
}

func (r *secretResource) set(ctx context.Context, sandboxID string, s record.Secret, out result) {
	out.diags.Append(out.state.Set(ctx, secretModel{
		SandboxID: sandboxID, Env: s.Env, Hosts: s.Hosts, Version: optional(s.Version), ID: types.StringValue(s.ID), Placeholder: types.StringValue(s.Placeholder),
	})...)
	setIdentity(ctx, out.identity, "sandbox_id", sandboxID, out.diags)
	setIdentity(ctx, out.identity, "id", s.ID, out.diags)
	r.memoFor(ctx, sandboxID).write(ctx, out.private, out.diags)
}

func (r *secretResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.apply(ctx, req.Plan, req.Config, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
}

func (r *secretResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.apply(ctx, req.Plan, req.Config, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
}

func (r *secretResource) apply(ctx context.Context, planned tfsdk.Plan, config tfsdk.Config, out result) {
	ctx, end := r.begin(ctx, out.diags)
	defer end()
	var plan secretModel
	out.diags.Append(planned.Get(ctx, &plan)...)
	if out.diags.Append(config.GetAttribute(ctx, path.Root("value_wo"), &plan.Value)...); out.diags.HasError() {
		return
	}
	secret := record.Secret{ID: plan.ID.ValueString(), Env: plan.Env, Hosts: plan.Hosts, Version: value(plan.Version), Placeholder: plan.Placeholder.ValueString()}
	if secret, err := r.manager.SetSecret(ctx, plan.SandboxID, secret, value(plan.Value)); !report(out.diags, "Secret not set", err) {
		r.set(ctx, plan.SandboxID, secret, out)
	}
}

func (r *secretResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state secretModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	setIdentity(ctx, resp.Identity, "sandbox_id", state.SandboxID, &resp.Diagnostics)
	if setIdentity(ctx, resp.Identity, "id", state.ID.ValueString(), &resp.Diagnostics); resp.Diagnostics.HasError() || r.manager == nil {
		return
	}
	s, err := r.manager.Observe(ctx, state.SandboxID)
	if r.gone(ctx, &resp.Diagnostics, "Secret not read", err, state.SandboxID, readMemo(ctx, req.Private, &resp.Diagnostics).Engine) {
		resp.State.RemoveResource(ctx)
	}
	if err != nil {
		return
	}
	if secret, found := network.FindSecret(s.Sandbox, state.ID.ValueString()); found {
		r.set(ctx, s.ID, secret, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
	} else {
		resp.State.RemoveResource(ctx)
	}
}

func (r *secretResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state secretModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	err := r.manager.DeleteSecret(ctx, state.SandboxID, state.ID.ValueString())
	r.gone(ctx, &resp.Diagnostics, "Secret not withdrawn", err, state.SandboxID, readMemo(ctx, req.Private, &resp.Diagnostics).Engine)
}

// ImportState takes <sandbox ID>:<env>.
func (r *secretResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	sandboxID, which := importPair(ctx, req, &resp.Diagnostics)
	if !r.ready(&resp.Diagnostics) {
		return
	}
	s, err := r.manager.Observe(ctx, sandboxID)
	if report(&resp.Diagnostics, "Secret not imported", err) {
		return
	}
	for _, secret := range s.Network.Secrets {
		if secret.Env == which || secret.ID == which {
			r.set(ctx, s.ID, secret, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
			return
		}
	}
	resp.Diagnostics.AddError("Secret not found", sentence(fmt.Sprintf("Sandbox %s has no secret in %q. Import <sandbox ID>:<env>.", s.Label(), which)))
}

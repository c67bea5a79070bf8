package provider

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/spec"
)

type networkResource struct{ *backend }

var (
	_ resource.ResourceWithIdentity    = (*networkResource)(nil)
	_ resource.ResourceWithImportState = (*networkResource)(nil)
)

type networkModel struct {
	Name types.String `tfsdk:"name"`
	ID   types.String `tfsdk:"id"`
}

func (r *networkResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "sandbox_network"
}

func (r *networkResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version:             schemaVersion,
		MarkdownDescription: "A private network with no way out. Its sandboxes find each other by name. See [the network](../guides/network.md#private-networks).",
		Attributes: map[string]schema.Attribute{
			"name": schema.StringAttribute{
				MarkdownDescription: "What a sandbox's `network` takes. Generated if unset. A change replaces the network, and so its sandboxes.",
				Optional:            true, Computed: true, Validators: checks(spec.ValidateNetworkName),
				PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown(), stringplanmodifier.RequiresReplace()},
			},
			"id": stable("The same as `name`."),
		},
	}
}

func (r *networkResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityOf("name", "The network's name.")
}

func (r *networkResource) set(ctx context.Context, name string, out result) {
	out.diags.Append(out.state.Set(ctx, networkModel{types.StringValue(name), types.StringValue(name)})...)
	setIdentity(ctx, out.identity, "name", name, out.diags)
	r.memoFor(ctx, "").write(ctx, out.private, out.diags)
}

func (r *networkResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var plan networkModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	if name := cmp.Or(plan.Name.ValueString(), spec.NewID("net")); !report(&resp.Diagnostics, "Network not created", r.manager.Networks.Create(ctx, name)) {
		r.set(ctx, name, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
	}
}

// Update is never called, since any change is a replacement.
func (r *networkResource) Update(context.Context, resource.UpdateRequest, *resource.UpdateResponse) {}

func (r *networkResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state networkModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	name := state.Name.ValueString()
	if setIdentity(ctx, resp.Identity, "name", name, &resp.Diagnostics); resp.Diagnostics.HasError() || r.manager == nil {
		return
	}
	_, err := r.manager.Networks.Find(ctx, name)
	if r.networkGone(ctx, "Network not read", err, name, req.Private, &resp.Diagnostics) {
		resp.State.RemoveResource(ctx)
	}
}

func (r *networkResource) networkGone(ctx context.Context, title string, err error, name string, private privateData, diags *diag.Diagnostics) bool {
	return r.gone(ctx, diags, title, err, "The network "+name, readMemo(ctx, private, diags).Engine)
}

func (r *networkResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	var state networkModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	name := state.Name.ValueString()
	r.networkGone(ctx, "Network not destroyed", r.manager.Networks.Destroy(ctx, name), name, req.Private, &resp.Diagnostics)
}

func (r *networkResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	ctx, end := r.begin(ctx, &resp.Diagnostics)
	defer end()
	name := importID(ctx, req, "name", &resp.Diagnostics)
	if !r.ready(&resp.Diagnostics) {
		return
	}
	if _, err := r.manager.Networks.Find(ctx, name); !report(&resp.Diagnostics, "Network not imported", err) {
		r.set(ctx, name, result{&resp.State, resp.Identity, resp.Private, &resp.Diagnostics})
	}
}

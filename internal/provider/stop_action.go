package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

type stopAction struct{ *backend }

func (a *stopAction) Metadata(_ context.Context, _ action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = "sandbox_stop"
}

func (a *stopAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Ends a sandbox's sessions and freezes its budget. With `on_stop = \"reclaim\"` its disk is then deleted, if the guard allows. The next apply starts a `keep_alive` one again.",
		Attributes:          map[string]schema.Attribute{"sandbox_id": actionSandboxID()},
	}
}

func (a *stopAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	ctx, end := a.begin(ctx, &resp.Diagnostics)
	defer end()
	var id string
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("sandbox_id"), &id)...); resp.Diagnostics.HasError() || !a.ready(&resp.Diagnostics) {
		return
	}
	if s, err := a.manager.Stop(ctx, id); !report(&resp.Diagnostics, "Sandbox not stopped", err) {
		resp.SendProgress(action.InvokeProgressEvent{Message: "Sandbox " + s.Label() + " is " + string(s.Status()) + "."})
	}
}

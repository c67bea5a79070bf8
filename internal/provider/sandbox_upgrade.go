package provider

import (
	"context"

	"terraform-provider-sandbox/internal/supervisor/wire"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// sandboxSchemaVersion 2 added the attributes in newDefaults.
const sandboxSchemaVersion = 2

var newDefaults = map[tftypes.AttributeName]tftypes.Value{
	"once":            tftypes.NewValue(tftypes.Bool, false),
	"run_entrypoint":  tftypes.NewValue(tftypes.Bool, false),
	"service_restart": tftypes.NewValue(tftypes.String, string(wire.RestartNo)),
}

var _ resource.ResourceWithUpgradeState = (*sandboxResource)(nil)

// UpgradeState fills in the new defaults, so that they make no diff even in a plan that does not refresh.
func (r *sandboxResource) UpgradeState(ctx context.Context) map[int64]resource.StateUpgrader {
	var current resource.SchemaResponse
	r.Schema(ctx, resource.SchemaRequest{}, &current)
	return map[int64]resource.StateUpgrader{1: {
		PriorSchema: &current.Schema,
		StateUpgrader: func(_ context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
			var err error
			resp.State.Raw, err = tftypes.Transform(req.State.Raw, func(at *tftypes.AttributePath, v tftypes.Value) (tftypes.Value, error) {
				name, _ := at.LastStep().(tftypes.AttributeName)
				if fallback, isNew := newDefaults[name]; isNew && v.IsNull() {
					return fallback, nil
				}
				return v, nil
			})
			report(&resp.Diagnostics, "State not upgraded", err)
		},
	}}
}

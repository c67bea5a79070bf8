package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/network"
	"terraform-provider-sandbox/internal/spec"
)

type egressModel struct {
	Allow []string        `tfsdk:"allow"`
	Deny  []string        `tfsdk:"deny"`
	Mode  spec.EgressMode `tfsdk:"mode"`
}

func egressAttribute(description string) schema.SingleNestedAttribute {
	rules := func(description string) schema.ListAttribute {
		return schema.ListAttribute{
			MarkdownDescription: description, ElementType: types.StringType, Optional: true,
			Validators: append(each(spec.ValidateRule), listvalidator.SizeAtMost(spec.MaxRules)),
		}
	}
	return schema.SingleNestedAttribute{
		MarkdownDescription: description, Optional: true,
		Attributes: map[string]schema.Attribute{
			"allow": rules("Names, `*.name`, addresses and CIDRs, each with an optional `:port`. With no port, a rule means 80 and 443."),
			"deny":  rules("Rules that win over `allow`. With no port, one denies every port."),
			"mode":  defaulted("`\"enforce\"`, or `\"report\"`, which lets public addresses through and records them.", string(spec.EgressEnforce), oneOf(spec.EgressEnforce, spec.EgressReport)),
		},
	}
}

// checkNetwork finds at plan what needs no engine. A named network's kind shows at apply.
func checkNetwork(ctx context.Context, config tfsdk.Config, diags *diag.Diagnostics) (name types.String) {
	var egress types.Object
	diags.Append(config.GetAttribute(ctx, path.Root("network"), &name)...)
	diags.Append(config.GetAttribute(ctx, path.Root("egress"), &egress)...)
	if len(egress.Attributes()) > 0 && name.ValueString() == spec.Bridge {
		report(diags, "", network.NotClosed(spec.Bridge))
	}
	return name
}

type readyModel struct {
	Port     *int          `tfsdk:"port"`
	HTTPPath *string       `tfsdk:"http_path"`
	Command  []string      `tfsdk:"command"`
	Timeout  spec.Duration `tfsdk:"timeout"`
}

func readyAttribute() schema.SingleNestedAttribute {
	sibling := func(name string) path.Expression { return path.MatchRelative().AtParent().AtName(name) }
	return schema.SingleNestedAttribute{
		MarkdownDescription: "What creation and each wake wait for. All that is set must hold. See [services](../guides/network.md#services).",
		Optional:            true,
		Attributes: map[string]schema.Attribute{
			"port": schema.Int64Attribute{
				MarkdownDescription: "A TCP port in the sandbox that accepts a connection.", Optional: true,
				Validators: []validator.Int64{int64validator.Between(1, 65535), int64validator.AtLeastOneOf(sibling("command"))},
			},
			"http_path": schema.StringAttribute{
				MarkdownDescription: "A path for which a GET on `port` gives a status below 400.", Optional: true,
				Validators: append(checks(spec.ValidateHTTPPath), stringvalidator.AlsoRequires(sibling("port"))),
			},
			"command": schema.ListAttribute{MarkdownDescription: "A program and its arguments, which exits with 0.", ElementType: types.StringType, Optional: true, Validators: argv()},
			"timeout": defaulted("How long to try. That time uses the budget.", spec.DefaultReadyTimeout, checks(spec.ValidatePositiveDuration)),
		},
	}
}

func (r *readyModel) spec() *spec.Ready {
	if r == nil {
		return nil
	}
	return &spec.Ready{Port: value(r.Port), HTTPPath: value(r.HTTPPath), Command: r.Command, Timeout: r.Timeout}
}

func readyModelOf(r *spec.Ready) *readyModel {
	if r == nil {
		return nil
	}
	return &readyModel{Port: optional(r.Port), HTTPPath: optional(r.HTTPPath), Command: r.Command, Timeout: r.Timeout}
}

package provider

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-sandbox/internal/spec"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/defaults"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// schemaVersion is that of every resource. Raising it takes a state upgrader.
const schemaVersion = 1

// value gives the zero value for null.
func value[T comparable](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// optional gives null for the zero value.
func optional[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func optionalString[T ~string](s T) types.String {
	return types.StringPointerValue(optional(string(s)))
}

func timeValue(t time.Time) types.String { return types.StringValue(t.UTC().Format(time.RFC3339)) }

// stringMap is a map in which a null value means that the key is not set.
type stringMap map[string]*string

func (m stringMap) set() map[string]string {
	if m == nil {
		return nil
	}
	set := map[string]string{}
	for key, v := range m {
		if v != nil {
			set[key] = *v
		}
	}
	return set
}

func stringMapOf(set map[string]string) stringMap {
	if set == nil {
		return nil
	}
	m := stringMap{}
	for key, v := range set {
		m[key] = &v
	}
	return m
}

// convert maps a list, keeping null apart from empty.
func convert[From, To comparable](from []From, f func(From) To) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = f(item)
	}
	return to
}

func emptyList(of attr.Type) defaults.List {
	return listdefault.StaticValue(types.ListValueMust(of, nil))
}
func emptyMap(of attr.Type) defaults.Map { return mapdefault.StaticValue(types.MapValueMust(of, nil)) }

func stable(description string) schema.StringAttribute {
	return schema.StringAttribute{MarkdownDescription: description, Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}}
}

func sandboxIDAttribute(description string) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: description, Required: true, Validators: checks(spec.ValidateSandboxID),
		PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
	}
}

func triggersAttribute(description string) schema.MapAttribute {
	return schema.MapAttribute{MarkdownDescription: description, ElementType: types.StringType, Optional: true, Computed: true, Default: emptyMap(types.StringType)}
}

// withPriorForUnknown gives the plan with each attribute that is not wholly known
// taken from the state, so that it decodes to plain values, and the names of those attributes.
func withPriorForUnknown(plan tfsdk.Plan, state tfsdk.State, diags *diag.Diagnostics) (tfsdk.Plan, map[string]bool) {
	var planned, prior map[string]tftypes.Value
	if report(diags, "Unreadable plan", errors.Join(plan.Raw.As(&planned), state.Raw.As(&prior))) {
		return plan, nil
	}
	planned = maps.Clone(planned)
	unknown := map[string]bool{}
	for name, v := range planned {
		if !v.IsFullyKnown() {
			planned[name], unknown[name] = prior[name], true
		}
	}
	plan.Raw = tftypes.NewValue(plan.Raw.Type(), planned)
	return plan, unknown
}

func identityPart(description string) identityschema.StringAttribute {
	return identityschema.StringAttribute{RequiredForImport: true, Description: description}
}

func identityOf(name, description string) identityschema.Schema {
	return identityschema.Schema{Attributes: map[string]identityschema.Attribute{name: identityPart(description)}}
}

func setIdentity(ctx context.Context, identity *tfsdk.ResourceIdentity, name, id string, diags *diag.Diagnostics) {
	diags.Append(identity.SetAttribute(ctx, path.Root(name), id)...)
}

// importID gives what was typed to import, or the identity's attribute of this name.
func importID(ctx context.Context, req resource.ImportStateRequest, name string, diags *diag.Diagnostics) string {
	id := req.ID
	if id == "" && req.Identity != nil {
		diags.Append(req.Identity.GetAttribute(ctx, path.Root(name), &id)...)
	}
	return id
}

// result is what the responses to Create and Update have in common.
type result struct {
	state    *tfsdk.State
	identity *tfsdk.ResourceIdentity
	private  privateData
	diags    *diag.Diagnostics
}

// importPair reads <sandbox ID>:<which>, or an identity with sandbox_id and id.
func importPair(ctx context.Context, req resource.ImportStateRequest, diags *diag.Diagnostics) (sandboxID, which string) {
	if req.ID == "" {
		return importID(ctx, req, "sandbox_id", diags), importID(ctx, req, "id", diags)
	}
	sandboxID, which, _ = strings.Cut(req.ID, ":")
	return sandboxID, which
}

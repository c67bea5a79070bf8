package provider

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/spec"
)

type kubernetesModel struct {
	StorageClass     *string           `tfsdk:"storage_class"`
	NodeSelector     stringMap         `tfsdk:"node_selector"`
	Tolerations      []tolerationModel `tfsdk:"tolerations"`
	ServiceAccount   *string           `tfsdk:"service_account"`
	ImagePullSecrets []string          `tfsdk:"image_pull_secrets"`
}

type tolerationModel struct {
	Key      *string `tfsdk:"key"`
	Operator *string `tfsdk:"operator"`
	Value    *string `tfsdk:"value"`
	Effect   *string `tfsdk:"effect"`
}

func diskSizeAttribute(description string) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: "Defaults to `\"" + spec.DefaultDiskSize + "\"`, and is not enforced on Docker. " + description,
		Optional:            true, Validators: checks(spec.SizeOfAtLeast(spec.MinDiskSize)),
	}
}

func kubernetesAttributes() map[string]schema.Attribute {
	word := func(description string, validators []validator.String) schema.StringAttribute {
		return schema.StringAttribute{MarkdownDescription: description, Optional: true, Validators: validators}
	}
	return map[string]schema.Attribute{
		"storage_class":   word("The class of its claims. Defaults to the cluster's.", checks(nonEmpty)),
		"service_account": word("The account of its pods, for admission and for pulling. No pod gets its token.", checks(nonEmpty)),
		"node_selector":   schema.MapAttribute{MarkdownDescription: "Labels that its node must have.", ElementType: types.StringType, Optional: true},
		"image_pull_secrets": schema.ListAttribute{
			MarkdownDescription: "Secrets in the namespace with logins for registries.", ElementType: types.StringType, Optional: true, Validators: each(nonEmpty),
		},
		"tolerations": schema.ListNestedAttribute{
			MarkdownDescription: "Taints that its node may have.", Optional: true, Validators: []validator.List{listvalidator.NoNullValues()},
			NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
				"key":      word("The taint's key.", checks(nonEmpty)),
				"operator": word("`\"Equal\"`, the default, or `\"Exists\"`.", oneOf("Equal", "Exists")),
				"value":    word("The taint's value.", checks(nonEmpty)),
				"effect":   word("The taint's effect. Defaults to any.", oneOf("NoSchedule", "PreferNoSchedule", "NoExecute")),
			}},
		},
	}
}

// kubernetesDefaults is the same attribute for the provider block.
func kubernetesDefaults() providerschema.SingleNestedAttribute {
	attributes := map[string]providerschema.Attribute{}
	for name, attribute := range kubernetesAttributes() {
		attributes[name] = attribute
	}
	return providerschema.SingleNestedAttribute{MarkdownDescription: "Defaults for `kubernetes` of each `sandbox`, and for templates.", Optional: true, Attributes: attributes}
}

func (m *kubernetesModel) spec() *spec.Kubernetes {
	if m == nil {
		return nil
	}
	return &spec.Kubernetes{
		StorageClass: value(m.StorageClass), NodeSelector: m.NodeSelector.set(), ServiceAccount: value(m.ServiceAccount), ImagePullSecrets: m.ImagePullSecrets,
		Tolerations: convert(m.Tolerations, func(t tolerationModel) spec.Toleration {
			return spec.Toleration{Key: value(t.Key), Operator: value(t.Operator), Value: value(t.Value), Effect: value(t.Effect)}
		}),
	}
}

func kubernetesModelOf(k *spec.Kubernetes) *kubernetesModel {
	if k == nil {
		return nil
	}
	return &kubernetesModel{
		StorageClass: optional(k.StorageClass), NodeSelector: stringMapOf(k.NodeSelector), ServiceAccount: optional(k.ServiceAccount), ImagePullSecrets: k.ImagePullSecrets,
		Tolerations: convert(k.Tolerations, func(t spec.Toleration) tolerationModel {
			return tolerationModel{optional(t.Key), optional(t.Operator), optional(t.Value), optional(t.Effect)}
		}),
	}
}

// checkSupport asks the back end about the settings that not all can serve. What is not yet known is checked at apply.
func (r *sandboxResource) checkSupport(ctx context.Context, plan tfsdk.Plan, diags *diag.Diagnostics) {
	var mounts types.List
	var egress types.Object
	var network, diskSize types.String
	var runEntrypoint types.Bool
	diags.Append(plan.GetAttribute(ctx, path.Root("mounts"), &mounts)...)
	diags.Append(plan.GetAttribute(ctx, path.Root("egress"), &egress)...)
	diags.Append(plan.GetAttribute(ctx, path.Root("network"), &network)...)
	diags.Append(plan.GetAttribute(ctx, path.Root("disk_size"), &diskSize)...)
	diags.Append(plan.GetAttribute(ctx, path.Root("run_entrypoint"), &runEntrypoint)...)
	config := spec.Sandbox{
		Mounts: make([]spec.Mount, len(mounts.Elements())), Network: cmp.Or(network.ValueString(), spec.NoNetwork),
		DiskSize: spec.Size(diskSize.ValueString()), RunEntrypoint: runEntrypoint.ValueBool(),
	}
	if len(egress.Attributes()) > 0 {
		config.Egress = &spec.Egress{}
	}
	if r.manager != nil {
		report(diags, "Not on Kubernetes", r.manager.CheckSupport(ctx, config))
	}
}

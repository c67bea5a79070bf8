package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

const rebuilds = " A change builds a new template."

// Schema leaves rebuilding to ModifyPlan, which knows when two spellings are one value.
func (r *templateResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	input := func(description string, c check) schema.StringAttribute {
		return schema.StringAttribute{MarkdownDescription: description + rebuilds, Optional: true, Validators: checks(c)}
	}
	image := input("The image to start from. Give this, `template_id` or `sandbox_id`.", spec.ValidateImage)
	image.Validators = append(image.Validators, stringvalidator.ExactlyOneOf(path.MatchRoot("template_id"), path.MatchRoot("sandbox_id")))

	resp.Schema = schema.Schema{
		Version:             schemaVersion,
		MarkdownDescription: "A disk that is set up once, for any number of sandboxes to start from. See [templates](../guides/templates.md).",
		Attributes: map[string]schema.Attribute{
			"image":       image,
			"template_id": input("Another template to start from.", spec.ValidateTemplateID),
			"sandbox_id":  input("A sandbox whose disk to start from, as it is at one instant. It may be running, and is left as it was.", spec.ValidateSandboxID),
			"pull":        pullAttribute(rebuilds),
			"source":      sourceAttribute("What the template gets in `workdir`: a directory or a git clone." + rebuilds),
			"files":       filesAttribute("Files by absolute path, owned by `user`. They are in every sandbox from the template." + rebuilds),
			"setup":       stringList("Scripts, for `sh` or the interpreter on their `#!` line, run in order after `source` and `files`."+rebuilds, spec.ValidateScript),
			"setup_user":  input(setupUserDescription, spec.ValidateUser),
			"user":        input("The default `user` of its sandboxes. Defaults to that of what it starts from.", spec.ValidateUser),
			"workdir":     input("The default `workdir` of its sandboxes. Defaults to that of the template or sandbox that it starts from, or else `\"/workspace\"`.", spec.ValidateSandboxDir),
			"env": schema.MapAttribute{
				MarkdownDescription: "Variables for `setup` and for its sandboxes, whose own `env` goes on top." + rebuilds,
				ElementType:         types.StringType, Optional: true, Validators: environment(),
			},
			"disk_size": diskSizeAttribute("It is the size of the template's claim on Kubernetes, from its next build."),
			"network":   defaulted("The network during the build alone: `\"none\"`, `\"bridge\"` or the name of an engine network."+rebuilds, "none", checks(spec.ValidateNetwork)),
			"egress":    egressAttribute("What may leave during the build alone. See [the network](../guides/network.md)." + rebuilds),
			"secret_env_wo": schema.MapAttribute{
				MarkdownDescription: "Variables that reach only `setup`. They are in no state, plan, layer, label or history, and their values are masked in the output. " +
					"What a script itself writes to the disk is kept. Changing them alone builds nothing.",
				ElementType: types.StringType, Optional: true, Sensitive: true, WriteOnly: true, Validators: environment(),
			},
			"triggers":          triggersAttribute("Any values." + rebuilds),
			"rebuild_on_change": flag("If `true`, a change to the files in `source.directory` builds a new template. Otherwise a plan only warns of it.", false),
			"name": schema.StringAttribute{
				MarkdownDescription: "Shown by `ls`, and needed for `retain`. Templates with different inputs may share it. A change replaces the template.",
				Optional:            true, Validators: checks(spec.ValidateName), PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
			},
			"retain": flag("If `true`, destroy leaves it. A later template with the same name, owner and inputs, in any state, picks it up and builds nothing.", false),
			"timeouts": schema.SingleNestedAttribute{
				MarkdownDescription: "Limits on Terraform's operations.",
				Optional:            true,
				Attributes:          map[string]schema.Attribute{"create": timeoutAttribute("the build, with its pull, clone and setup")},
			},

			"id":       stable("The template's ID."),
			"image_id": stable("The ID of the image that holds it."),
			"built_at": stable("When the build ended, in RFC 3339."),
			"size_bytes": schema.Int64Attribute{
				MarkdownDescription: "The size of that image, with the layers that it shares with others.",
				Computed:            true, PlanModifiers: []planmodifier.Int64{int64planmodifier.UseStateForUnknown()},
			},
		},
	}
}

type templateModel struct {
	Name            *string              `tfsdk:"name"`
	Retain          bool                 `tfsdk:"retain"`
	Image           *string              `tfsdk:"image"`
	TemplateID      *string              `tfsdk:"template_id"`
	SandboxID       *string              `tfsdk:"sandbox_id"`
	Pull            spec.Pull            `tfsdk:"pull"`
	Source          *sourceModel         `tfsdk:"source"`
	Files           map[string]fileModel `tfsdk:"files"`
	Setup           []string             `tfsdk:"setup"`
	SetupUser       *string              `tfsdk:"setup_user"`
	Env             stringMap            `tfsdk:"env"`
	User            *string              `tfsdk:"user"`
	Workdir         *string              `tfsdk:"workdir"`
	DiskSize        *spec.Size           `tfsdk:"disk_size"`
	Network         string               `tfsdk:"network"`
	Egress          *egressModel         `tfsdk:"egress"`
	Secrets         stringMap            `tfsdk:"secret_env_wo"`
	Triggers        stringMap            `tfsdk:"triggers"`
	RebuildOnChange bool                 `tfsdk:"rebuild_on_change"`
	Timeouts        *createTimeoutModel  `tfsdk:"timeouts"`

	ID        types.String `tfsdk:"id"`
	ImageID   types.String `tfsdk:"image_id"`
	SizeBytes types.Int64  `tfsdk:"size_bytes"`
	BuiltAt   types.String `tfsdk:"built_at"`
}

type createTimeoutModel struct {
	Create *spec.Duration `tfsdk:"create"`
}

func (m templateModel) spec() spec.Template {
	return spec.Template{
		Name: value(m.Name), Retain: m.Retain, Image: value(m.Image), TemplateID: value(m.TemplateID), SandboxID: value(m.SandboxID),
		Pull: m.Pull, Source: m.Source.spec(), Files: filesOf(m.Files), Setup: m.Setup, SetupUser: value(m.SetupUser),
		Env: m.Env.set(), User: value(m.User), Workdir: value(m.Workdir), Network: m.Network, Egress: (*spec.Egress)(m.Egress),
		Triggers: m.Triggers.set(), RebuildOnChange: m.RebuildOnChange, DiskSize: value(m.DiskSize),
	}
}

// templateModelOf is the whole of a template, as an import gives it.
func templateModelOf(doc *record.Template) templateModel {
	c := doc.Spec
	m := templateModel{
		Name: optional(c.Name), Retain: c.Retain, Image: optional(c.Image), TemplateID: optional(c.TemplateID), SandboxID: optional(c.SandboxID),
		Pull: c.Pull, Source: sourceModelOf(c.Source), Files: fileModelsOf(c.Files), Setup: c.Setup, SetupUser: optional(c.SetupUser),
		Env: stringMapOf(c.Env), User: optional(c.User), Workdir: optional(c.Workdir), Network: c.Network, Egress: (*egressModel)(c.Egress),
		Triggers: stringMapOf(c.Triggers), RebuildOnChange: c.RebuildOnChange, DiskSize: optional(c.DiskSize),
	}
	m.observe(doc)
	return m
}

func (m *templateModel) observe(doc *record.Template) {
	m.ID, m.ImageID = types.StringValue(doc.ID), types.StringValue(doc.Base.ID)
	m.SizeBytes, m.BuiltAt = types.Int64Value(doc.Size), timeValue(doc.BuiltAt)
}

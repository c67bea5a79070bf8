package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// summaryModel is what both sandbox data sources say of a sandbox.
type summaryModel struct {
	ID               string            `tfsdk:"id"`
	Name             string            `tfsdk:"name"`
	Owner            *string           `tfsdk:"owner"`
	Image            *string           `tfsdk:"image"`
	TemplateID       *string           `tfsdk:"template_id"`
	ImageID          string            `tfsdk:"image_id"`
	ContainerID      *string           `tfsdk:"container_id"`
	EngineID         string            `tfsdk:"engine_id"`
	WorkspaceID      *string           `tfsdk:"workspace_id"`
	Workdir          string            `tfsdk:"workdir"`
	Mode             wire.Mode         `tfsdk:"mode"`
	Disposable       bool              `tfsdk:"disposable"`
	Labels           map[string]string `tfsdk:"labels"`
	Status           sandbox.Status    `tfsdk:"status"`
	StopReason       *wire.StopReason  `tfsdk:"stop_reason"`
	Endpoints        map[string]string `tfsdk:"endpoints"`
	UsedSeconds      float64           `tfsdk:"used_seconds"`
	RemainingSeconds *float64          `tfsdk:"remaining_seconds"`
}

func summaryOf(s *sandbox.Sandbox) summaryModel {
	m := summaryModel{
		ID: s.ID, Name: s.Spec.Name, Owner: optional(s.Owner),
		Image: optional(s.Spec.Image), TemplateID: optional(s.Spec.TemplateID), ImageID: s.Base.ID,
		ContainerID: optional(s.State.ID), EngineID: s.BackendID, WorkspaceID: optional(s.Spec.WorkspaceID), Workdir: s.Spec.Workdir,
		Mode: s.Spec.Mode, Disposable: s.Spec.Disposable, Labels: map[string]string{}, Endpoints: map[string]string{},
		Status: s.Status(), StopReason: optional(s.StopReason()), UsedSeconds: budget.Seconds(s.Billed),
	}
	maps.Copy(m.Labels, s.Spec.Labels)
	maps.Copy(m.Endpoints, s.State.Endpoints)
	if left, limited := s.Allowance(); limited {
		m.RemainingSeconds = new(budget.Seconds(left.Remaining))
	}
	return m
}

func dataString(description string) schema.StringAttribute {
	return schema.StringAttribute{MarkdownDescription: description, Computed: true}
}

func summaryAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"id":                dataString("The sandbox's ID."),
		"name":              dataString("Its name."),
		"owner":             dataString("The owner stamped on it, if any."),
		"image":             dataString("Its image as configured, or null if it has a template."),
		"template_id":       dataString("Its template, if any."),
		"image_id":          dataString("The ID of that image at creation."),
		"container_id":      dataString("Its container, if it has one."),
		"engine_id":         dataString("Identifies the engine."),
		"workspace_id":      dataString("Its workspace, if any."),
		"workdir":           dataString("Its working directory."),
		"mode":              dataString("`auto`, `keep_alive` or `stopped`."),
		"disposable":        schema.BoolAttribute{MarkdownDescription: "Whether it may be destroyed with no export.", Computed: true},
		"labels":            schema.MapAttribute{MarkdownDescription: "Its configured labels.", ElementType: types.StringType, Computed: true},
		"status":            dataString(statusDescription),
		"stop_reason":       dataString(stopReasonDescription),
		"endpoints":         schema.MapAttribute{MarkdownDescription: "Its published ports, while it runs.", ElementType: types.StringType, Computed: true},
		"used_seconds":      schema.Float64Attribute{MarkdownDescription: "Its running time so far.", Computed: true},
		"remaining_seconds": schema.Float64Attribute{MarkdownDescription: "What its timebox leaves, or null if it has none.", Computed: true},
	}
}

type sandboxDataSource struct{ *backend }

type sandboxDataModel struct {
	summaryModel
	RequiredExports []string        `tfsdk:"required_exports"`
	Exports         []declaredModel `tfsdk:"exports"`
}

type declaredModel struct {
	ID          string    `tfsdk:"id"`
	Path        string    `tfsdk:"path"`
	Destination *string   `tfsdk:"destination"`
	Format      string    `tfsdk:"format"`
	When        spec.When `tfsdk:"when"`
	Protect     bool      `tfsdk:"protect"`
	exportResult
}

func (d *sandboxDataSource) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "sandbox"
}

func (d *sandboxDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	attributes := summaryAttributes()
	attributes["id"] = schema.StringAttribute{
		MarkdownDescription: "The sandbox's ID. Give this or `name`.", Optional: true, Computed: true,
		Validators: append(checks(spec.ValidateSandboxID), stringvalidator.ExactlyOneOf(path.MatchRoot("name"))),
	}
	attributes["name"] = schema.StringAttribute{MarkdownDescription: "The sandbox's name.", Optional: true, Computed: true, Validators: checks(nonEmpty)}
	attributes["required_exports"] = schema.ListAttribute{MarkdownDescription: "Paths that an export must cover before destroy.", ElementType: types.StringType, Computed: true}
	attributes["exports"] = schema.ListNestedAttribute{
		MarkdownDescription: "Its declared exports, including those whose resources are gone.", Computed: true,
		NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
			"id":            dataString("The export's ID."),
			"path":          dataString("The path in the sandbox."),
			"destination":   dataString("The host directory or URL as configured, or null for git."),
			"format":        dataString("`directory`, `tar.gz` or `tar.zst`."),
			"when":          dataString("`apply`, `destroy` or `always`."),
			"protect":       schema.BoolAttribute{MarkdownDescription: "Whether the guard checks it.", Computed: true},
			"status":        dataString(exportStatusDescription),
			"output_path":   dataString("Where the copy is."),
			"sha256":        dataString("The copy's hash or digest."),
			"file_count":    schema.Int64Attribute{MarkdownDescription: "The number of regular files.", Computed: true},
			"size_bytes":    schema.Int64Attribute{MarkdownDescription: "Their total size.", Computed: true},
			"commit":        dataString("For git, the commit that the branch holds."),
			"pushed_branch": dataString("For git, the branch that it went to."),
			"exported_at":   dataString("When it was last taken."),
		}},
	}
	resp.Schema = schema.Schema{MarkdownDescription: "Reads a sandbox and its declared exports, without starting it.", Attributes: attributes}
}

func (d *sandboxDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	ctx, end := d.begin(ctx, &resp.Diagnostics)
	defer end()
	var id, name types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("id"), &id)...)
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("name"), &name)...); resp.Diagnostics.HasError() || !d.ready(&resp.Diagnostics) {
		return
	}
	found, err := d.manager.Find(ctx, id.ValueString()+name.ValueString())
	var s *sandbox.Sandbox
	if err == nil {
		s, err = d.manager.Observe(ctx, found)
	}
	var exports []guard.Export
	if err == nil {
		exports, err = d.manager.ReadOnly().ExamineExports(ctx, s, s.Exports...)
	}
	if report(&resp.Diagnostics, "Sandbox not read", err) {
		return
	}
	state := sandboxDataModel{summaryModel: summaryOf(s), RequiredExports: s.Spec.RequiredExports, Exports: []declaredModel{}}
	for _, e := range exports {
		state.Exports = append(state.Exports, declaredModel{ID: e.ID, Path: e.Path, Destination: optional(e.Destination), Format: e.Format, When: e.When, Protect: e.Protect, exportResult: exportResultOf(e)})
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, state)...)
}

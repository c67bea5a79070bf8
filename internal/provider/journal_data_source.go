package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

type journalDataSource struct{ *backend }

type journalModel struct {
	SandboxID string       `tfsdk:"sandbox_id"`
	Events    []eventModel `tfsdk:"events"`
}

type eventModel struct {
	Time            string      `tfsdk:"time"`
	Kind            record.Kind `tfsdk:"kind"`
	ID              *string     `tfsdk:"id"`
	Name            *string     `tfsdk:"name"`
	Reason          *string     `tfsdk:"reason"`
	Path            *string     `tfsdk:"path"`
	Detail          *string     `tfsdk:"detail"`
	Status          *string     `tfsdk:"status"`
	Host            *string     `tfsdk:"host"`
	Port            *int        `tfsdk:"port"`
	ExitCode        *int        `tfsdk:"exit_code"`
	DurationSeconds *float64    `tfsdk:"duration_seconds"`
	UsedSeconds     *float64    `tfsdk:"used_seconds"`
	Count           *int        `tfsdk:"count"`
}

func eventModelOf(e record.Event) eventModel {
	return eventModel{
		Time: e.Time.Format(time.RFC3339Nano), Kind: e.Kind, ID: optional(e.ID), Name: optional(e.Name), Reason: optional(e.Reason), Path: optional(e.Path),
		Detail: optional(e.Detail), Status: optional(e.Status), ExitCode: e.ExitCode, DurationSeconds: e.DurationSeconds, UsedSeconds: e.UsedSeconds, Count: optional(e.Count), Host: optional(e.Host), Port: optional(e.Port),
	}
}

func (d *journalDataSource) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "sandbox_journal"
}

func (d *journalDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Reads a sandbox's history: from the engine while it exists, and from `journal_dir` after its removal.",
		Attributes: map[string]schema.Attribute{
			"sandbox_id": schema.StringAttribute{MarkdownDescription: "The sandbox.", Required: true, Validators: checks(spec.ValidateSandboxID)},
			"events": schema.ListNestedAttribute{
				MarkdownDescription: "The events, oldest first. A field that does not apply to a kind is null.", Computed: true,
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"time":             dataString("When it happened, on the engine's clock, in RFC 3339."),
					"kind":             dataString("What happened. [The lifecycle guide](../guides/lifecycle.md#the-journal) lists the kinds."),
					"id":               dataString("The command, session or export."),
					"name":             dataString("The sandbox's name, at `created`."),
					"reason":           dataString("Why it stopped, ended or was refused."),
					"path":             dataString("The path that was exported or forgotten."),
					"detail":           dataString("The image, a command's program, an export's output, or the end of the service's output."),
					"status":           dataString("How a command ended, or `skipped` for an export."),
					"host":             dataString("What was denied, at `egress_denied`. `*` stands for all that are not told apart."),
					"port":             schema.Int64Attribute{MarkdownDescription: "Its port, unless the name was only looked up.", Computed: true},
					"exit_code":        schema.Int64Attribute{MarkdownDescription: "The exit code of a command or the service.", Computed: true},
					"duration_seconds": schema.Float64Attribute{MarkdownDescription: "How long a command ran.", Computed: true},
					"used_seconds":     schema.Float64Attribute{MarkdownDescription: "The sandbox's running time so far, at `stopped` and `removed`.", Computed: true},
					"count":            schema.Int64Attribute{MarkdownDescription: "How many events a `trimmed` or `egress_denied` one stands for.", Computed: true},
				}},
			},
		},
	}
}

func (d *journalDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	ctx, end := d.begin(ctx, &resp.Diagnostics)
	defer end()
	var state journalModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &state)...); resp.Diagnostics.HasError() || !d.ready(&resp.Diagnostics) {
		return
	}
	events, err := d.manager.History(ctx, state.SandboxID)
	if !report(&resp.Diagnostics, "Journal not read", err) {
		state.Events = convert(events, eventModelOf)
		resp.Diagnostics.Append(resp.State.Set(ctx, state)...)
	}
}

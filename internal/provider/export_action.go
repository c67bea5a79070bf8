package provider

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
	"terraform-provider-sandbox/internal/units"
)

type exportAction struct{ *backend }

type exportActionModel struct {
	SandboxID   string   `tfsdk:"sandbox_id"`
	Path        *string  `tfsdk:"path"`
	Destination *string  `tfsdk:"destination"`
	Format      *string  `tfsdk:"format"`
	Exclude     []string `tfsdk:"exclude"`
	IfMissing   *string  `tfsdk:"if_missing"`
}

func (a *exportAction) Metadata(_ context.Context, _ action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = "sandbox_export"
}

func (a *exportAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	withDestination := stringvalidator.AlsoRequires(path.MatchRoot("destination"))
	resp.Schema = schema.Schema{
		MarkdownDescription: "Takes a sandbox's declared exports again, or declares and takes a new one, and shows its progress. A new one guards the sandbox until `forget` ends it.",
		Attributes: map[string]schema.Attribute{
			"sandbox_id": actionSandboxID(),
			"path":       schema.StringAttribute{MarkdownDescription: "The path to export. Defaults to every declared one.", Optional: true, Validators: checks(spec.ValidateStoredPath)},
			"destination": schema.StringAttribute{
				MarkdownDescription: "A host directory or `s3://bucket/prefix`, for a new export of `path`.", Optional: true,
				Validators: append(checks(spec.ValidatePlace), stringvalidator.AlsoRequires(path.MatchRoot("path"))),
			},
			"format":     schema.StringAttribute{MarkdownDescription: "For a new export: `\"directory\"`, the default, `\"tar.gz\"` or `\"tar.zst\"`.", Optional: true, Validators: append(oneOf(spec.Formats...), withDestination)},
			"if_missing": schema.StringAttribute{MarkdownDescription: "For a new export: `\"error\"`, the default, or `\"skip\"`.", Optional: true, Validators: append(oneOf(ifMissingError, ifMissingSkip), withDestination)},
			"exclude": schema.ListAttribute{
				MarkdownDescription: "For a new export: patterns of what to leave out.", ElementType: types.StringType, Optional: true,
				Validators: append(each(export.ValidatePattern), listvalidator.AlsoRequires(path.MatchRoot("destination"))),
			},
		},
	}
}

func (a *exportAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	ctx, end := a.begin(ctx, &resp.Diagnostics)
	defer end()
	var config exportActionModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() || !a.ready(&resp.Diagnostics) {
		return
	}
	say := func(message string) { resp.SendProgress(action.InvokeProgressEvent{Message: text.Line(message)}) }
	last := time.Now()
	ctx = problem.WithReporter(ctx, problem.Reporter{Step: say, Progress: func(p string, files int, bytes, _ int64) {
		if time.Since(last) > time.Second {
			last = time.Now()
			say(fmt.Sprintf("%s: %d files, %s so far", p, files, units.RoughSize(bytes)))
		}
	}})

	var taken []guard.Export
	var err error
	if config.Destination == nil {
		taken, err = a.manager.Retake(ctx, config.SandboxID, value(config.Path), "")
	} else {
		taken, err = a.manager.DeclareAndTake(ctx, config.SandboxID, spec.Export{
			Path: value(config.Path), Destination: *config.Destination, Format: cmp.Or(value(config.Format), spec.Formats[0]), Exclude: config.Exclude,
			SkipMissing: value(config.IfMissing) == ifMissingSkip, When: spec.WhenApply, Protect: true, MaxSize: spec.DefaultMaxSize,
		})
	}
	for _, e := range taken {
		say(e.Summary())
	}
	report(&resp.Diagnostics, "Export failed", err)
}

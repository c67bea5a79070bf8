package provider

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/output"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

type execAction struct{ *backend }

type execActionModel struct {
	invocation
	OnFailure *string `tfsdk:"on_failure"`
	LogFile   *string `tfsdk:"log_file"`
}

func actionSandboxID() schema.StringAttribute {
	return schema.StringAttribute{MarkdownDescription: "The sandbox.", Required: true, Validators: checks(spec.ValidateSandboxID)}
}

func (a *execAction) Metadata(_ context.Context, _ action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = "sandbox_exec"
}

func (a *execAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Runs a command in a sandbox and shows its output as it comes, up to 200 lines a second. It keeps nothing in the state.",
		Attributes: map[string]schema.Attribute{
			"sandbox_id": actionSandboxID(),
			"command": schema.ListAttribute{
				MarkdownDescription: commandDescription, ElementType: types.StringType, Optional: true,
				Validators: append(argv(), listvalidator.ExactlyOneOf(path.MatchRoot("script"))),
			},
			"script":        schema.StringAttribute{MarkdownDescription: scriptDescription, Optional: true, Validators: checks(spec.ValidateScript)},
			"env":           schema.MapAttribute{MarkdownDescription: envDescription, ElementType: types.StringType, Optional: true, Validators: environment()},
			"secret_env_wo": schema.MapAttribute{MarkdownDescription: secretDescription, ElementType: types.StringType, Optional: true, WriteOnly: true, Validators: environment()},
			"user":          schema.StringAttribute{MarkdownDescription: userDescription, Optional: true, Validators: checks(spec.ValidateUser)},
			"workdir":       schema.StringAttribute{MarkdownDescription: workdirDescription, Optional: true, Validators: checks(spec.ValidateSandboxDir)},
			"stdin":         schema.StringAttribute{MarkdownDescription: stdinDescription, Optional: true, Validators: checks(bytesOfAtMost(spec.MaxStdin))},
			"timeout":       schema.StringAttribute{MarkdownDescription: "How long it may run. Defaults to `\"1h\"`.", Optional: true, Validators: checks(spec.ValidatePositiveDuration)},
			"on_failure":    schema.StringAttribute{MarkdownDescription: "`\"fail\"` or `\"continue\"`. Defaults to `\"fail\"`.", Optional: true, Validators: oneOf(onFailureFail, "continue")},
			"log_file":      schema.StringAttribute{MarkdownDescription: "A host file that all the output is streamed to, replacing what it held.", Optional: true, Validators: checks(spec.ValidateHostPath)},
		},
	}
}

func (a *execAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	ctx, end := a.begin(ctx, &resp.Diagnostics)
	defer end()
	var config execActionModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() || !a.ready(&resp.Diagnostics) {
		return
	}
	if config.Timeout.IsNull() {
		config.Timeout = types.StringValue(defaultExecTimeout)
	}
	capture, err := output.NewCapture(value(config.LogFile))
	if report(&resp.Diagnostics, "Command not run", err) {
		return
	}
	say := func(message string) { resp.SendProgress(action.InvokeProgressEvent{Message: message}) }
	const rest = "; log_file keeps them all"
	stdout, stderr := &output.LiveLines{Say: say, Rest: rest}, &output.LiveLines{Say: say, Rest: rest}
	command := config.command()
	command.Stdout, command.Stderr = io.MultiWriter(capture.Stdout, stdout), io.MultiWriter(capture.Stderr, stderr)
	command.Started = capture.Begin
	ended, err := a.manager.Run(ctx, config.SandboxID, command)
	stdout.Flush()
	stderr.Flush()
	if ended.Outcome != "" {
		a.commandRan(ctx, config.SandboxID)
	}
	if report(&resp.Diagnostics, "Command not run", errors.Join(err, capture.Close())) {
		return
	}
	if ended.Outcome != wire.Succeeded && (cmp.Or(value(config.OnFailure), onFailureFail) == onFailureFail || ctx.Err() != nil) {
		report(&resp.Diagnostics, "Command failed", output.FailureOf(config.SandboxID, ended, capture.Result(command.ID, ended)))
	}
}

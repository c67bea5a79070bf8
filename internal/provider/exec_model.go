package provider

import (
	"context"
	"crypto/sha256"
	"fmt"
	gopath "path"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/boolplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/float64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const (
	defaultExecTimeout = "1h"
	onFailureFail      = "fail"
	onDestroyRefuse    = "refuse"
	onDestroyKill      = "kill"

	commandDescription = "A program and its arguments, run with no shell. Give this or `script`."
	scriptDescription  = "A script of up to 127 KiB, for `sh` or the interpreter on its `#!` line."
	envDescription     = "Variables, beside the sandbox's."
	secretDescription  = "Variables that reach only the command. They are in no state, plan, label, log or journal, and their values are masked in the output."
	userDescription    = "Who runs it. Defaults to the sandbox's `user`."
	workdirDescription = "Where it starts. Defaults to the sandbox's `workdir`."
	stdinDescription   = "Its standard input, up to 4 MiB."
)

func (r *execResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version: schemaVersion,
		MarkdownDescription: "Runs a command in a sandbox, waking it if need be. It runs once, and again when `command`, `script`, `env`, `user`, `workdir`, `stdin`, `detach`, `tty` or `triggers` change. " +
			"A timeout, an interrupt or the provider's death ends its whole process tree.",
		Attributes: map[string]schema.Attribute{
			"sandbox_id": sandboxIDAttribute("The sandbox."),
			"command": schema.ListAttribute{
				MarkdownDescription: commandDescription, ElementType: types.StringType, Optional: true,
				Validators: append(argv(), listvalidator.ExactlyOneOf(path.MatchRoot("script"))),
			},
			"script": schema.StringAttribute{MarkdownDescription: scriptDescription, Optional: true, Validators: checks(spec.ValidateScript)},
			"env":    schema.MapAttribute{MarkdownDescription: envDescription, ElementType: types.StringType, Optional: true, Validators: environment()},
			"secret_env_wo": schema.MapAttribute{
				MarkdownDescription: secretDescription + " A change alone does not run it again.",
				ElementType:         types.StringType, Optional: true, Sensitive: true, WriteOnly: true, Validators: environment(),
			},
			"user":    schema.StringAttribute{MarkdownDescription: userDescription, Optional: true, Validators: checks(spec.ValidateUser)},
			"workdir": schema.StringAttribute{MarkdownDescription: workdirDescription, Optional: true, Validators: checks(spec.ValidateSandboxDir)},
			"stdin":   schema.StringAttribute{MarkdownDescription: stdinDescription, Optional: true, Validators: checks(bytesOfAtMost(spec.MaxStdin))},
			"timeout": schema.StringAttribute{
				MarkdownDescription: "How long it may run. Defaults to `\"1h\"`, or to no limit if it is detached.",
				Optional:            true, Computed: true, Validators: checks(spec.ValidatePositiveDuration),
			},
			"on_failure": defaulted("`\"fail\"` fails the apply and leaves the command tainted. `\"continue\"` only records the result.", onFailureFail, oneOf(onFailureFail, "continue")),
			"log_file": schema.StringAttribute{
				MarkdownDescription: "A host file that all the output is streamed to, replacing what it held. For a detached command each refresh adds what is new. The sandbox keeps at least the last 4 MiB of each stream.",
				Optional:            true, Validators: checks(spec.ValidateHostPath),
			},
			"detach": flag("If `true`, it runs on after Terraform exits, and refresh brings its `status` and results.", false),
			"tty": schema.BoolAttribute{
				MarkdownDescription: "If `true`, it runs on a terminal, and all its output is in `stdout`. With `detach`, `attach --to` joins it. Defaults to `false`.",
				Optional:            true,
			},
			"on_destroy": defaulted("What destroying a detached command does while it runs: `\"refuse\"`, as an active session, or `\"kill\"`.", onDestroyRefuse, oneOf(onDestroyRefuse, onDestroyKill)),
			"triggers":   triggersAttribute("Any values. A change runs it again."),

			"id":     stable("The ID of this run of the command."),
			"status": stable("`running`, `succeeded`, `failed`, `timed_out` or `interrupted`."),
			"exit_code": schema.Int64Attribute{
				MarkdownDescription: "Its exit code, or 128 plus the signal that ended it. Null while it runs.",
				Computed:            true, PlanModifiers: []planmodifier.Int64{int64planmodifier.UseStateForUnknown()},
			},
			"stdout": stable("The last 64 KiB of standard output, with `?` for bytes that are not UTF-8."),
			"stderr": stable("The last 64 KiB of standard error, likewise."),
			"truncated": schema.BoolAttribute{
				MarkdownDescription: "Whether either stream was longer.",
				Computed:            true, PlanModifiers: []planmodifier.Bool{boolplanmodifier.UseStateForUnknown()},
			},
			"duration_seconds": schema.Float64Attribute{
				MarkdownDescription: "How long it ran. Null while it runs.",
				Computed:            true, PlanModifiers: []planmodifier.Float64{float64planmodifier.UseStateForUnknown()},
			},
		},
	}
}

// invocation is what the resource and the action have in common.
type invocation struct {
	SandboxID string       `tfsdk:"sandbox_id"`
	Command   []string     `tfsdk:"command"`
	Script    *string      `tfsdk:"script"`
	Env       stringMap    `tfsdk:"env"`
	Secrets   stringMap    `tfsdk:"secret_env_wo"`
	User      *string      `tfsdk:"user"`
	Workdir   *string      `tfsdk:"workdir"`
	Stdin     *string      `tfsdk:"stdin"`
	Timeout   types.String `tfsdk:"timeout"`
}

func (i invocation) argv() []string {
	if i.Script != nil {
		return spec.ScriptArgv(*i.Script)
	}
	return i.Command
}

func (i invocation) command() *lifecycle.Command {
	command := &lifecycle.Command{
		ID: lifecycle.NewCommandID(), Argv: i.Command, Env: i.Env.set(), Secrets: i.Secrets.set(), User: value(i.User), Workdir: value(i.Workdir),
		Stdin: []byte(value(i.Stdin)), Timeout: spec.Duration(i.Timeout.ValueString()).Value(),
	}
	if i.Script != nil {
		command.SetScript(*i.Script)
	}
	return command
}

type execModel struct {
	invocation
	OnFailure string    `tfsdk:"on_failure"`
	LogFile   *string   `tfsdk:"log_file"`
	Detach    bool      `tfsdk:"detach"`
	TTY       *bool     `tfsdk:"tty"`
	OnDestroy string    `tfsdk:"on_destroy"`
	Triggers  stringMap `tfsdk:"triggers"`

	ID              types.String  `tfsdk:"id"`
	Status          types.String  `tfsdk:"status"`
	ExitCode        types.Int64   `tfsdk:"exit_code"`
	Stdout          types.String  `tfsdk:"stdout"`
	Stderr          types.String  `tfsdk:"stderr"`
	Truncated       types.Bool    `tfsdk:"truncated"`
	DurationSeconds types.Float64 `tfsdk:"duration_seconds"`
}

// runAttributes are those that key covers.
var runAttributes = []string{"command", "script", "env", "user", "workdir", "stdin", "detach", "tty", "triggers"}

// key is equal for two configurations that ask for the same run. Records hold it, so its form is fixed.
func (m execModel) key() string {
	form := fmt.Appendf(nil, "%q %q %q %q %q %t %q",
		m.argv(), m.Env.set(), value(m.User), gopath.Clean(value(m.Workdir)), value(m.Stdin), m.Detach, m.Triggers.set())
	if value(m.TTY) {
		form = append(form, " tty"...)
	}
	return fmt.Sprintf("%x", sha256.Sum256(form))
}

func (m execModel) running() bool { return m.Status.ValueString() == string(wire.Running) }

func (m *execModel) setResult(c record.FinishedCommand) {
	m.ID, m.Status = types.StringValue(c.ID), optionalString(c.Outcome)
	m.Stdout, m.Stderr, m.Truncated = types.StringValue(c.Stdout), types.StringValue(c.Stderr), types.BoolValue(c.Truncated)
	m.ExitCode, m.DurationSeconds = types.Int64Null(), types.Float64Null()
	if !m.running() {
		m.ExitCode, m.DurationSeconds = types.Int64Value(int64(c.ExitCode)), types.Float64Value(c.Seconds)
	}
}

func (m execModel) result() record.FinishedCommand {
	return record.FinishedCommand{
		Key: m.key(), ID: m.ID.ValueString(), Outcome: wire.Outcome(m.Status.ValueString()), ExitCode: int(m.ExitCode.ValueInt64()),
		Stdout: m.Stdout.ValueString(), Stderr: m.Stderr.ValueString(), Truncated: m.Truncated.ValueBool(), Seconds: m.DurationSeconds.ValueFloat64(),
	}
}

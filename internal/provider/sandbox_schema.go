package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/float64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const (
	replaces = " A change replaces the sandbox."

	setupUserDescription  = "Who runs `setup`, such as `\"root\"`. Afterwards all of `workdir` belongs to `user`. Defaults to `user`."
	statusDescription     = "`active`, `warm` (idle), `keep_alive`, `stopped` or `reclaimed` (stopped, with its disk deleted); or `lost` if the container was removed outside the provider."
	stopReasonDescription = "Why it last stopped, while it is not running: `idle`, `budget`, `deadline`, `requested` or `crashed`."
)

func defaulted(description, fallback string, validators []validator.String) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: description + " Defaults to `\"" + fallback + "\"`.",
		Optional:            true, Computed: true, Default: stringdefault.StaticString(fallback), Validators: validators,
	}
}

func flag(description string, fallback bool) schema.BoolAttribute {
	return schema.BoolAttribute{
		MarkdownDescription: description + " Defaults to `" + types.BoolValue(fallback).String() + "`.",
		Optional:            true, Computed: true, Default: booldefault.StaticBool(fallback),
	}
}

func stringList(description string, c check) schema.ListAttribute {
	return schema.ListAttribute{MarkdownDescription: description, ElementType: types.StringType, Optional: true, Computed: true, Default: emptyList(types.StringType), Validators: each(c)}
}

func objectList(description string, attributes map[string]schema.Attribute) schema.ListNestedAttribute {
	object := schema.NestedAttributeObject{Attributes: attributes}
	return schema.ListNestedAttribute{
		MarkdownDescription: description, NestedObject: object, Optional: true, Computed: true,
		Default: emptyList(object.Type()), Validators: []validator.List{listvalidator.NoNullValues()},
	}
}

func pullAttribute(more string) schema.StringAttribute {
	return defaulted("When creation pulls the image: `\"missing\"`, `\"always\"` or `\"never\"`."+more, string(spec.Default().Pull), oneOf(spec.PullMissing, spec.PullAlways, spec.PullNever))
}

func timeoutAttribute(operation string) schema.StringAttribute {
	return schema.StringAttribute{MarkdownDescription: "The limit on " + operation + ". Defaults to `\"" + defaultTimeout + "\"`.", Optional: true, Validators: checks(spec.ValidatePositiveDuration)}
}

// Schema leaves replacement to ModifyPlan, which knows when two spellings are one value.
func (r *sandboxResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	port := []validator.Int64{int64validator.Between(1, 65535)}
	defaults := spec.Default()

	resp.Schema = schema.Schema{
		Version:             sandboxSchemaVersion,
		MarkdownDescription: "A container to work in, which cannot be destroyed or replaced until its work is exported. See [the guard](../guides/guard.md) and [the lifecycle](../guides/lifecycle.md).",
		Attributes: map[string]schema.Attribute{
			"image": schema.StringAttribute{
				MarkdownDescription: "Any Linux image, with or without a shell. Its entrypoint is run only under `run_entrypoint`, and a tag that moves changes nothing. Give this or `template_id`." + replaces,
				Optional:            true, Validators: append(checks(spec.ValidateImage), stringvalidator.ExactlyOneOf(path.MatchRoot("template_id"))),
			},
			"template_id": schema.StringAttribute{
				MarkdownDescription: "A `sandbox_template` to start from. `env`, `user` and `workdir` default to the template's, and `source`, `files` and `setup` go on top. See [templates](../guides/templates.md)." + replaces,
				Optional:            true, Validators: checks(spec.ValidateTemplateID),
			},
			"pull": pullAttribute(""),
			"name": schema.StringAttribute{
				MarkdownDescription: "Also the container's name. A name that is taken is an error, never an adoption. Defaults to the ID." + replaces,
				Optional:            true, Computed: true, Validators: checks(spec.ValidateName),
				PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
			},
			"mode": defaulted("With nothing running, `\"auto\"` stays up while [somebody is present](../guides/lifecycle.md#when-an-idle-sandbox-stops), `\"keep_alive\"` stays up, and `\"stopped\"` stops at once.",
				string(defaults.Mode), oneOf(wire.ModeAuto, wire.ModeKeepAlive, wire.ModeStopped)),
			"warm_window":    defaulted("How long an `auto` sandbox stays up after its last work while somebody is present.", string(defaults.WarmWindow), checks(spec.ValidateDuration)),
			"presence_aware": flag("If `false`, an idle sandbox stays up for all of `warm_window`, even with [nobody present](../guides/lifecycle.md#when-an-idle-sandbox-stops).", defaults.PresenceAware),
			"idle_timeout":   defaulted("A terminal with no input, output or work for this long stops counting as a session.", string(defaults.IdleTimeout), checks(spec.ValidatePositiveDuration)),
			"on_stop":        defaulted("`\"keep\"`, or `\"reclaim\"` for an ephemeral sandbox, whose disk is discarded after a stop once the guard allows it.", string(defaults.OnStop), oneOf(spec.OnStopKeep, spec.OnStopReclaim)),
			"expires_after": schema.StringAttribute{
				MarkdownDescription: "Once it has been stopped this long, `gc` takes its final exports and removes it, if the guard allows. See [sandboxes that are left behind](../guides/object-storage.md#sandboxes-that-are-left-behind).",
				Optional:            true, Validators: checks(spec.ValidatePositiveDuration),
			},
			"disposable":       flag("Whether it may be destroyed with no export. Exports that are declared still hold. Apply a change before the destroy that needs it.", false),
			"required_exports": stringList("Paths that an export must cover before destroy.", spec.ValidateStoredPath),
			"source":           sourceAttribute("What a fresh disk gets in `workdir`: a directory, an archive or a git clone. See [workspaces and git](../guides/workspaces.md)." + replaces),
			"triggers":         triggersAttribute("Any values." + replaces),
			"setup":            stringList("Scripts, for `sh` or the interpreter on their `#!` line, run in order as `setup_user` on each fresh disk, after `source` and `files`. They are off the budget, and nothing that they start is left running."+replaces, spec.ValidateScript),
			"setup_user":       schema.StringAttribute{MarkdownDescription: setupUserDescription + replaces, Optional: true, Validators: checks(spec.ValidateUser)},
			"service": schema.ListAttribute{
				MarkdownDescription: "A program and its arguments, started at every start. It does not keep the sandbox up. Under `run_entrypoint`, it takes the place of the image's command." + replaces,
				ElementType:         types.StringType, Optional: true, Validators: argv(),
			},
			"run_entrypoint": flag("If `true`, the image's entrypoint and command are the service, in the image's own working directory."+replaces, false),
			"service_restart": defaulted("When the service is started again: `\"no\"`, `\"on_failure\"` or `\"always\"`. The pause doubles from 250 ms to 30 s while it keeps exiting.",
				string(wire.RestartNo), oneOf(wire.RestartNo, wire.RestartOnFailure, wire.RestartAlways)),
			"ready": readyAttribute(),
			"agent": schema.ListAttribute{
				MarkdownDescription: "The program and arguments that `attach` runs. Defaults to `bash`, or else `sh`.",
				ElementType:         types.StringType, Optional: true, Validators: argv(),
			},
			"files": filesAttribute("Files by absolute path, owned by `user`. Each is written on a fresh disk and when its value here changes. A file that was edited in the sandbox is first moved to `<path>.edited-1`, with a warning. Removing an entry leaves the file."),
			"workspace_id": schema.StringAttribute{
				MarkdownDescription: "A `sandbox_workspace` that keeps the disk for the next sandbox." + replaces,
				Optional:            true, Validators: checks(spec.ValidateWorkspaceID),
			},
			"env": schema.MapAttribute{
				MarkdownDescription: "Variables, beside the image's. The engine shows them to anyone who can inspect the container: for secrets use `secret_env_wo` of `sandbox_exec`." + replaces,
				ElementType:         types.StringType, Optional: true, Validators: environment(),
			},
			"labels": schema.MapAttribute{
				MarkdownDescription: "Labels of the container, beside the image's." + replaces,
				ElementType:         types.StringType, Optional: true, Validators: []validator.Map{mapvalidator.KeysAre(check(spec.ValidateLabel))},
			},
			"user": schema.StringAttribute{
				MarkdownDescription: "Who everything runs as, such as `\"app\"` or `\"1000:1000\"`. Defaults to the template's or the image's. One with no home that it can write to gets one, unless `env` sets `HOME`." + replaces,
				Optional:            true, Validators: checks(spec.ValidateUser),
			},
			"workdir": schema.StringAttribute{
				MarkdownDescription: "Where commands start. It exists, and `user` can write to it. Defaults to the template's, or else `\"/workspace\"`." + replaces,
				Optional:            true, Computed: true, Validators: checks(spec.ValidateSandboxDir),
			},
			"mounts": objectList("Directories of the engine's host."+replaces, map[string]schema.Attribute{
				"source":    schema.StringAttribute{MarkdownDescription: "The directory, which must exist. A relative path is resolved at creation.", Required: true, Validators: checks(spec.ValidateHostPath)},
				"target":    schema.StringAttribute{MarkdownDescription: "Where it appears in the sandbox.", Required: true, Validators: checks(spec.ValidateSandboxPath)},
				"read_only": flag("If `false`, the sandbox writes straight to the host, and destroy rolls nothing back.", true),
			}),
			"network": defaulted("`\"none\"`, `\"bridge\"`, or the name of a `sandbox_network` or an engine network. The host's network is refused."+replaces, defaults.Network, checks(spec.ValidateNetwork)),
			"aliases": schema.ListAttribute{
				MarkdownDescription: "More names by which the others on its network find it." + replaces,
				ElementType:         types.StringType, Optional: true, Validators: each(spec.ValidateAlias),
			},
			"egress": egressAttribute("What may leave a sandbox with no network, or on a `sandbox_network`. Its contents change in place and at once. " +
				"Adding or removing it replaces the sandbox. See [the network](../guides/network.md)."),
			"ports": objectList("Ports to publish, which takes a `network`. Traffic on one keeps an idle sandbox up for another `warm_window`."+replaces, map[string]schema.Attribute{
				"internal": schema.Int64Attribute{MarkdownDescription: "The port in the sandbox.", Required: true, Validators: port},
				"external": schema.Int64Attribute{MarkdownDescription: "The port on the engine's host. If unset, the engine chooses one at each start.", Optional: true, Validators: port},
				"ip":       defaulted("The address to listen on.", spec.DefaultPort().IP, checks(spec.ValidateIP)),
				"protocol": defaulted("`\"tcp\"` or `\"udp\"`.", spec.DefaultPort().Protocol, oneOf("tcp", "udp")),
			}),
			"cpus": schema.Float64Attribute{
				MarkdownDescription: "A limit in CPUs, such as `1.5`. It changes in place, but removing it replaces the sandbox.",
				Optional:            true, Validators: []validator.Float64{float64validator.Between(spec.MinCPUs, spec.MaxCPUs)},
			},
			"memory": schema.StringAttribute{
				MarkdownDescription: "A limit such as `\"512m\"`, with no swap, of at least 16 MiB. It changes in place, but removing it replaces the sandbox.",
				Optional:            true, Validators: checks(spec.SizeOfAtLeast(spec.MinMemory)),
			},
			"pids_limit": schema.Int64Attribute{
				MarkdownDescription: "A limit on processes and threads, of at least 32. The supervisor takes about 10, and 7 more for each running command. Defaults to `4096`.",
				Optional:            true, Computed: true, Default: int64default.StaticInt64(defaults.PIDsLimit), Validators: []validator.Int64{int64validator.Between(spec.MinPIDs, spec.MaxPIDs)},
			},
			"no_new_privileges": flag("Whether setuid programs such as `sudo` are kept from gaining privileges."+replaces, defaults.NoNewPrivileges),
			"cap_drop":          stringList("Capabilities to take away, or `[\"ALL\"]`. None can be added: there is no privileged mode."+replaces, spec.ValidateCapability),
			"runtime": schema.StringAttribute{
				MarkdownDescription: "A container runtime that the engine has, such as `\"runsc\"`. Defaults to the engine's." + replaces,
				Optional:            true, Validators: checks(nonEmpty),
			},
			"disk_size": diskSizeAttribute("It is the size of the sandbox's claim on Kubernetes." + replaces),
			"kubernetes": schema.SingleNestedAttribute{
				MarkdownDescription: "Where it goes [in a cluster](../guides/kubernetes.md). Each setting defaults to the provider's. Docker ignores them." + replaces,
				Optional:            true, Attributes: kubernetesAttributes(),
			},
			"timeouts": schema.SingleNestedAttribute{
				MarkdownDescription: "Limits on Terraform's operations.",
				Optional:            true,
				Attributes: map[string]schema.Attribute{
					"create": timeoutAttribute("creation, with its pull, clone and setup"),
					"update": timeoutAttribute("an update"),
					"delete": timeoutAttribute("destroy, with its final exports and verification"),
				},
			},

			"id":           stable("The provider's own ID. It is never reused, and stays the same when the sandbox gets a fresh disk."),
			"image_id":     stable("The ID of the image, as it was at creation."),
			"engine_id":    stable("Identifies the engine. A sandbox that is absent from any other engine is an error, not a sandbox that is gone."),
			"container_id": schema.StringAttribute{MarkdownDescription: "The container's ID. Each fresh disk comes with a new one.", Computed: true},
			"status":       schema.StringAttribute{MarkdownDescription: statusDescription, Computed: true},
			"stop_reason":  schema.StringAttribute{MarkdownDescription: stopReasonDescription, Computed: true},
			"endpoints": schema.MapAttribute{
				MarkdownDescription: "Published ports, such as `\"8080/tcp\"` to `\"127.0.0.1:49153\"`. While the sandbox is stopped they are the last ones seen.",
				ElementType:         types.StringType, Computed: true,
			},
		},
	}
}

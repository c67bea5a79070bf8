package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/gitref"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

const (
	ifMissingError = "error"
	ifMissingSkip  = "skip"

	exportStatusDescription = "`pending`, `current`, `stale`, `missing`, `damaged`, or `unverified` while an object store cannot be asked."
)

func (r *exportResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	computed := func(description string) schema.StringAttribute {
		return schema.StringAttribute{MarkdownDescription: description, Computed: true}
	}
	resp.Schema = schema.Schema{
		Version: schemaVersion,
		MarkdownDescription: "Copies a path out of a sandbox, at one point in time, and blocks the sandbox's destroy until that copy is whole and current. " +
			"Refresh reports `status`, and `terraform apply` exports again if the copy is missing, damaged or stale. " +
			"Destroying the export deletes no file, and the path stays guarded: see [the guard](../guides/guard.md).",
		Attributes: map[string]schema.Attribute{
			"sandbox_id": sandboxIDAttribute("The sandbox. A stopped one is not started, and uses none of its budget."),
			"path": schema.StringAttribute{
				MarkdownDescription: "A file or directory in the sandbox. If it is a link, what it leads to in the sandbox is exported. Links below it are kept as links.",
				Required:            true, Validators: checks(spec.ValidateStoredPath),
			},
			"destination": schema.StringAttribute{
				MarkdownDescription: "A host directory, made if absent, or [`s3://bucket/prefix`](../guides/object-storage.md). The copy is `destination/<last element of path>`. A relative one is resolved in each run, so apply and destroy may happen in different checkouts.",
				Optional:            true, Validators: append(checks(spec.ValidatePlace), stringvalidator.ExactlyOneOf(path.MatchRoot("git"))),
			},
			"git": schema.SingleNestedAttribute{
				MarkdownDescription: "A branch to push to instead of a `destination`. The sandbox's commits reach it, and uncommitted changes become one more. Ignored files are neither pushed nor guarded. See [workspaces and git](../guides/workspaces.md).",
				Optional:            true,
				Attributes: map[string]schema.Attribute{
					"repository": schema.StringAttribute{MarkdownDescription: "A URL or path, reached from the host with your own git and credentials.", Required: true, Validators: checks(gitref.ValidateRepository)},
					"branch":     schema.StringAttribute{MarkdownDescription: "The branch, made if absent and never force-pushed.", Required: true, Validators: checks(gitref.ValidateBranch)},
					"message":    schema.StringAttribute{MarkdownDescription: "The message of the commit for uncommitted changes.", Optional: true, Validators: append(checks(nonEmpty), check(spec.ValidateArgument))},
					"on_diverged": schema.StringAttribute{
						MarkdownDescription: "If the branch has commits that the sandbox has not merged: `\"error\"`, the default, or `\"new_branch\"`, which pushes to `<branch>-<sandbox ID>` with a warning.",
						Optional:            true, Validators: oneOf(spec.OnDivergedError, spec.OnDivergedNewBranch),
					},
				},
			},
			"format": defaulted("`\"directory\"`, or `\"tar.gz\"` or `\"tar.zst\"`, which add that suffix and keep owners and special files. In an object store, `\"directory\"` stores a file as itself and a directory as `tar.gz`.",
				spec.Formats[0], oneOf(spec.Formats...)),
			"when": defaulted("`\"apply\"`; `\"destroy\"`, only after the final stop, so that a failed job still yields its logs; or `\"always\"`, both.",
				string(spec.DefaultExport().When), oneOf(spec.WhenApply, spec.WhenDestroy, spec.WhenAlways)),
			"exclude":    stringList("Patterns relative to `path`, such as `**/*.tmp` or `node_modules`. What is excluded is not guarded.", export.ValidatePattern),
			"if_missing": defaulted("`\"error\"`, or `\"skip\"` to accept a path that is absent or an empty directory.", ifMissingError, oneOf(ifMissingError, ifMissingSkip)),
			"protect":    flag("If `false`, the path is copied but the guard ignores it.", true),
			"overwrite":  flag("If `true`, an earlier export at the output that would be set aside in `.sandbox-export/kept/` is replaced instead.", false),
			"max_size":   defaulted("The most that the files may add up to. There is also a limit of 2 million entries.", spec.DefaultMaxSize, checks(spec.SizeOfAtLeast(1))),
			"triggers":   triggersAttribute("Any values. A change takes the export again."),

			"id":            stable("The export's ID."),
			"status":        computed(exportStatusDescription + " Under `when = \"always\"`, `stale` alone plans nothing."),
			"output_path":   computed("The absolute path or the URL of the copy, which is in `kept/` if it has been set aside. For `git`, `<repository>#<branch>`."),
			"sha256":        computed("The hash of the bytes, for one file or an archive. For a directory, [the digest of its manifest](../guides/export-format.md)."),
			"file_count":    schema.Int64Attribute{MarkdownDescription: "The number of regular files.", Computed: true},
			"size_bytes":    schema.Int64Attribute{MarkdownDescription: "Their total size, before any compression.", Computed: true},
			"commit":        computed("For `git`, the commit that the branch holds."),
			"pushed_branch": computed("For `git`, the branch that it went to."),
			"exported_at":   computed("When it was last taken, in RFC 3339."),
		},
	}
}

type exportModel struct {
	SandboxID   string    `tfsdk:"sandbox_id"`
	Path        string    `tfsdk:"path"`
	Destination *string   `tfsdk:"destination"`
	Git         *gitModel `tfsdk:"git"`
	Format      string    `tfsdk:"format"`
	When        spec.When `tfsdk:"when"`
	Exclude     []string  `tfsdk:"exclude"`
	IfMissing   string    `tfsdk:"if_missing"`
	Protect     bool      `tfsdk:"protect"`
	Overwrite   bool      `tfsdk:"overwrite"`
	MaxSize     spec.Size `tfsdk:"max_size"`
	Triggers    stringMap `tfsdk:"triggers"`

	ID types.String `tfsdk:"id"`
	exportResult
}

type gitModel struct {
	Repository string           `tfsdk:"repository"`
	Branch     string           `tfsdk:"branch"`
	Message    *string          `tfsdk:"message"`
	OnDiverged *spec.OnDiverged `tfsdk:"on_diverged"`
}

type exportResult struct {
	Status       types.String `tfsdk:"status"`
	OutputPath   types.String `tfsdk:"output_path"`
	SHA256       types.String `tfsdk:"sha256"`
	FileCount    types.Int64  `tfsdk:"file_count"`
	SizeBytes    types.Int64  `tfsdk:"size_bytes"`
	Commit       types.String `tfsdk:"commit"`
	PushedBranch types.String `tfsdk:"pushed_branch"`
	ExportedAt   types.String `tfsdk:"exported_at"`
}

func (m exportModel) spec() spec.Export {
	config := spec.Export{
		Path: m.Path, Destination: value(m.Destination), Format: m.Format, When: m.When, Exclude: m.Exclude,
		SkipMissing: m.IfMissing == ifMissingSkip, Protect: m.Protect, Overwrite: m.Overwrite, MaxSize: m.MaxSize, Triggers: m.Triggers.set(),
	}
	if g := m.Git; g != nil {
		config.Git = &spec.GitTarget{Repository: g.Repository, Branch: g.Branch, Message: value(g.Message), OnDiverged: value(g.OnDiverged)}
	}
	return config
}

// exportModelOf is a declaration as an import gives it. The refresh that follows fills in the result.
func exportModelOf(sandboxID string, d record.Declaration) exportModel {
	m := exportModel{
		SandboxID: sandboxID, ID: types.StringValue(d.ID), Path: d.Path, Destination: optional(d.Destination), Format: d.Format, When: d.When,
		Exclude: append([]string{}, d.Exclude...), IfMissing: ifMissingError, Protect: d.Protect, Overwrite: d.Overwrite, MaxSize: d.MaxSize, Triggers: stringMap{},
	}
	maps.Copy(m.Triggers, stringMapOf(d.Triggers))
	if d.SkipMissing {
		m.IfMissing = ifMissingSkip
	}
	if g := d.Git; g != nil {
		m.Git = &gitModel{Repository: g.Repository, Branch: g.Branch, Message: optional(g.Message), OnDiverged: optional(g.OnDiverged)}
	}
	return m
}

func exportResultOf(e guard.Export) exportResult {
	result := exportResult{Status: optionalString(e.Status), OutputPath: optionalString(e.Output), PushedBranch: optionalString(e.PushedBranch())}
	if r := e.Receipt; r != nil {
		result.SHA256, result.ExportedAt = optionalString(r.SHA256), timeValue(r.At)
		result.FileCount, result.SizeBytes = types.Int64Value(int64(r.Files)), types.Int64Value(r.Bytes)
		if r.Push != nil {
			result.Commit = types.StringValue(r.Push.Commit)
		}
	}
	return result
}

// needsTaking reports whether an apply should take an export that stands so.
func needsTaking(when spec.When, status guard.ExportStatus) bool {
	return when != spec.WhenDestroy && status != guard.Current && (status != guard.Stale || when != spec.WhenAlways)
}

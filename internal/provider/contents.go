package provider

import (
	"fmt"
	gopath "path"

	"github.com/hashicorp/terraform-plugin-framework-validators/boolvalidator"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/gitref"
	"terraform-provider-sandbox/internal/spec"
)

// This file has source and files, which sandboxes and templates share.

type sourceModel struct {
	Directory  *string  `tfsdk:"directory"`
	Exclude    []string `tfsdk:"exclude"`
	Repository *string  `tfsdk:"git_repository"`
	Ref        *string  `tfsdk:"git_ref"`
	Submodules *bool    `tfsdk:"git_submodules"`
	Archive    *string  `tfsdk:"archive"`
}

type fileModel struct {
	Content string `tfsdk:"content"`
	Mode    string `tfsdk:"mode"`
	Once    bool   `tfsdk:"once"`
}

func sourceAttribute(description string) schema.SingleNestedAttribute {
	sibling := func(name string) path.Expression { return path.MatchRelative().AtParent().AtName(name) }
	return schema.SingleNestedAttribute{
		MarkdownDescription: description,
		Optional:            true,
		Attributes: map[string]schema.Attribute{
			"directory": schema.StringAttribute{
				MarkdownDescription: "A directory on the machine that runs Terraform. A plan warns when it has changed since it was copied. A linked worktree or a submodule arrives as a repository of its own.",
				Optional:            true, Validators: append(checks(spec.ValidateHostPath), stringvalidator.ExactlyOneOf(sibling("archive"), sibling("git_repository"))),
			},
			"archive": schema.StringAttribute{
				MarkdownDescription: "A path or an `s3://` URL of a tar file, plain or compressed with gzip or zstd. If one folder has all of it, as in an export, that folder is stripped.",
				Optional:            true, Validators: checks(spec.ValidatePlace),
			},
			"exclude": schema.ListAttribute{
				MarkdownDescription: "`**` patterns, relative to `directory` or the top of `archive`, of what to leave out.",
				ElementType:         types.StringType, Optional: true, Validators: append(each(export.ValidatePattern), listvalidator.ConflictsWith(sibling("git_repository"))),
			},
			"git_repository": schema.StringAttribute{
				MarkdownDescription: "A URL or path, cloned on the host with your own git and credentials. None of them enter the sandbox.",
				Optional:            true, Validators: checks(gitref.ValidateRepository),
			},
			"git_ref": schema.StringAttribute{
				MarkdownDescription: "A branch, tag or commit. Defaults to the repository's default branch.",
				Optional:            true, Validators: append(checks(gitref.ValidateRef), stringvalidator.ConflictsWith(sibling("directory"), sibling("archive"))),
			},
			"git_submodules": schema.BoolAttribute{
				MarkdownDescription: "If `true`, submodules are cloned too, at any depth.",
				Optional:            true, Validators: []validator.Bool{boolvalidator.ConflictsWith(sibling("directory"), sibling("archive"))},
			},
		},
	}
}

func filesAttribute(description string) schema.MapNestedAttribute {
	file := schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
		"content": schema.StringAttribute{MarkdownDescription: "The file's text, up to 1 MiB.", Required: true, Validators: checks(bytesOfAtMost(spec.MaxFileSize))},
		"mode":    defaulted("Permission bits in octal.", "0644", checks(spec.ValidateFileMode)),
		"once":    flag("If `true`, it is written on a fresh disk only, as for starter code. An edited copy in a workspace stays.", false),
	}}
	return schema.MapNestedAttribute{
		MarkdownDescription: description,
		NestedObject:        file, Optional: true, Computed: true, Default: emptyMap(file.Type()), Validators: keyed(spec.ValidateStoredPath),
	}
}

func (s *sourceModel) spec() *spec.Source {
	if s == nil {
		return nil
	}
	return &spec.Source{
		Directory: value(s.Directory), Archive: value(s.Archive), Exclude: s.Exclude,
		Repository: value(s.Repository), Ref: value(s.Ref), Submodules: value(s.Submodules),
	}
}

func sourceModelOf(s *spec.Source) *sourceModel {
	if s == nil {
		return nil
	}
	return &sourceModel{
		Directory: optional(s.Directory), Archive: optional(s.Archive), Exclude: s.Exclude,
		Repository: optional(s.Repository), Ref: optional(s.Ref), Submodules: optional(s.Submodules),
	}
}

func filesOf(models map[string]fileModel) map[string]spec.File {
	files := map[string]spec.File{}
	for name, file := range models {
		files[name] = spec.File(file)
	}
	return files
}

func fileModelsOf(files map[string]spec.File) map[string]fileModel {
	models := map[string]fileModel{}
	for name, file := range files {
		models[name] = fileModel(file)
	}
	return models
}

func checkFilesAreDistinct(files types.Map, diags *diag.Diagnostics) {
	spelled := map[string]string{}
	for name := range files.Elements() {
		if other, twice := spelled[gopath.Clean(name)]; twice {
			diags.AddAttributeError(path.Root("files"), "File given twice", fmt.Sprintf("%q and %q are the same file. Remove one.", min(name, other), max(name, other)))
		}
		spelled[gopath.Clean(name)] = name
	}
}

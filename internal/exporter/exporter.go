// Package exporter takes and examines the declared exports of one sandbox, and collects the guard's evidence.
// It knows destinations only as an [export.Destination], and leaves locks and the order of steps to its caller.
package exporter

import (
	"cmp"
	"context"
	"path"
	"path/filepath"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

// Env is what an Exporter needs of this run and host.
type Env struct {
	Host        destination.Host
	CommandLine problem.CommandLine
	// Terraform says that this is the provider, and not the command line.
	Terraform bool
	// Run is as in record.Declaration.
	Run string
	// InForce reports whether a declaration is still to be taken.
	InForce func(record.Declaration) bool
	// SandboxExists is true when in doubt.
	SandboxExists func(ctx context.Context, id string) bool
	// Environment gives the variables that the instance's commands start with, its image's included.
	Environment func(context.Context) ([]string, error)
}

// Files is what is left of a sandbox's files.
type Files struct {
	// Disk is nil if none are.
	Disk backend.Disk
	// Root is "/", or the working directory of a lost sandbox whose workspace still has that.
	Root string
	// Exempt says that the sandbox was never finished or was being removed, so that the guard has no say.
	Exempt bool
}

// Exporter follows its sandbox, which the caller may update in place between calls and in Locked.Refresh.
type Exporter struct {
	env   Env
	s     *sandbox.Sandbox
	files Files
}

// New leaves files.Disk for the caller to close.
func New(env Env, s *sandbox.Sandbox, files Files) *Exporter {
	files.Root = path.Clean(cmp.Or(files.Root, "/"))
	return &Exporter{env, s, files}
}

// Reaches reports whether a path is on the part of the disk that is left.
func (x *Exporter) Reaches(p string) bool {
	return x.files.Disk != nil && paths.IsUnder(path.Clean(p), x.files.Root)
}

func (x *Exporter) destination(config spec.Export) export.Destination {
	return x.env.Host.Open(x.s.ID, config)
}

// Reader reads the sandbox as a destination does.
func (x *Exporter) Reader() export.Files { return reader{x} }

// request is for a destination that does not read the sandbox.
func (x *Exporter) request(last *record.Receipt) export.Request {
	s := x.s
	return export.Request{Last: last, Sandbox: export.Sandbox{
		Files: reader{x}, ID: s.ID, Label: s.Label(), Disk: s.Disk.ID, Lineage: cmp.Or(s.Spec.WorkspaceID, s.ID),
		User: s.User(), Partial: x.files.Root != "/",
		MountedAt: func(hostPath string) map[string]string { return mountedAt(s.Sandbox, hostPath) },
	}}
}

// locate gives a request for the path that p leads to.
func (x *Exporter) locate(ctx context.Context, p string, last *record.Receipt) (export.Request, error) {
	var files backend.Disk
	if x.Reaches(p) {
		files = x.files.Disk
	}
	at, err := disk.Locate(ctx, files, x.s.Sandbox, p)
	req := x.request(last)
	// What shows outside a lost sandbox's workspace was never the sandbox's.
	req.At, req.Exists = fileInfo(at.Path, at.Info), at.Exists && x.Reaches(at.Path)
	return req, err
}

// mountedAt gives the places in the sandbox where its mounts show a host path, by each mount's target.
func mountedAt(doc *record.Sandbox, hostPath string) map[string]string {
	seen := map[string]string{}
	for _, mount := range doc.Spec.Mounts {
		if rel, err := filepath.Rel(doc.HostDirs[mount.Source], hostPath); err == nil && filepath.IsLocal(rel) {
			seen[path.Clean(mount.Target)] = path.Join(mount.Target, filepath.ToSlash(rel))
		}
	}
	return seen
}

// SuggestedDir is in the working directory, or the nearest above it that the sandbox has not mounted.
func SuggestedDir(doc *record.Sandbox) string {
	name := doc.Spec.Name + "-export"
	parent, err := hoststate.Absolute(".")
	if err != nil {
		return name
	}
	for len(mountedAt(doc, parent)) > 0 && parent != filepath.Dir(parent) {
		parent = filepath.Dir(parent)
	}
	return filepath.Join(parent, name)
}

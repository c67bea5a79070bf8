// Package destination chooses the kind of destination that an export's settings ask for. Nothing else needs to know.
package destination

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/dir"
	"terraform-provider-sandbox/internal/export/git"
	"terraform-provider-sandbox/internal/export/s3"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/spec"
)

// Host is how this run reaches destinations.
type Host struct {
	Paths  *hoststate.Paths
	Stores *objectstore.Stores
}

func isGit(e spec.Export) bool   { return e.Git != nil }
func isStore(e spec.Export) bool { return spec.IsObjectURL(e.Destination) }
func isDir(e spec.Export) bool   { return !isGit(e) && !isStore(e) }

func placeOf(e spec.Export) hoststate.Place {
	return hoststate.Place{Typed: e.Destination, For: path.Clean(e.Path)}
}

// Open touches nothing. A destination that this host cannot find says so when it is used.
func (h Host) Open(sandboxID string, e spec.Export) export.Destination {
	switch {
	case isGit(e):
		return git.Destination{
			Export: e, Cache: h.Paths.Cache(sandboxID, path.Clean(e.Path)+"\x00"+e.Git.Branch),
			Repository: func() (string, error) { return h.Paths.Repository(sandboxID, e.Git.Repository) },
		}
	case isStore(e):
		return s3.Destination{Plain: export.Plain{Export: e}, Stores: h.Stores}
	}
	return dir.Destination{Plain: export.Plain{Export: e}, Dir: func() (string, error) { return h.Paths.Resolve(sandboxID, placeOf(e)) }}
}

// Remember notes what this host needs to act on a resource's export, and gives its settings as a record may hold them.
// It fails only if this run's settings name no object store.
func (h Host) Remember(sandboxID string, e spec.Export) (_ spec.Export, err error) {
	switch {
	case isGit(e):
		e.Git = new(*e.Git)
		e.Git.Repository = h.Paths.RememberRepository(sandboxID, e.Git.Repository)
	case isStore(e):
		e.Store, err = h.Stores.Default()
	default:
		h.Paths.Claim(sandboxID, placeOf(e))
	}
	return e, err
}

// Pin gives the settings of an export with no resource in a form that means the same from anywhere.
func (h Host) Pin(e spec.Export) (_ spec.Export, err error) {
	if isStore(e) {
		e.Store, err = h.Stores.Default()
	} else {
		e.Destination, err = hoststate.Absolute(e.Destination)
	}
	return e, err
}

// Output gives what tells one export's output from another's. It fails for a directory that this host cannot find.
func (h Host) Output(sandboxID string, e spec.Export) (string, error) {
	switch {
	case isGit(e):
		return git.Output(*e.Git), nil
	case isStore(e):
		return s3.Output(e), nil
	}
	resolved, err := h.Paths.Resolve(sandboxID, placeOf(e))
	return dir.Output(e, resolved), err
}

// CurrentOutput is where the copy is or would be, given the receipt's output, which may be "". It is "" if there is no telling.
func (h Host) CurrentOutput(sandboxID string, e spec.Export, recorded string) string {
	output, err := h.Output(sandboxID, e)
	switch {
	case err != nil, isStore(e) && e.Format == spec.FormatDirectory:
		return recorded
	case !isDir(e), strings.HasPrefix(recorded, filepath.Dir(output)+string(filepath.Separator)):
		return cmp.Or(recorded, output)
	}
	return output
}

// PlannedOutput gives what a configuration's export would write, or "" if there is no telling.
func PlannedOutput(source, destination, format string) string {
	e := spec.Export{Path: source, Destination: destination, Format: format}
	if source == "" || format == "" {
		return ""
	} else if isStore(e) {
		return s3.Output(e)
	}
	resolved, err := hoststate.Absolute(destination)
	if err != nil {
		return ""
	}
	return dir.Output(e, resolved)
}

// Collides reports whether writing e's output would touch another output.
func Collides(e spec.Export, output, other string) bool {
	a, b := filepath.ToSlash(output), filepath.ToSlash(other)
	return output == other || isDir(e) && (paths.IsUnder(a, b) || paths.IsUnder(b, a))
}

// Same reports whether two configurations ask for the same copy, so that going from one to the other takes nothing.
func Same(a, b spec.Export) bool {
	sameTarget := isGit(a) == isGit(b) && (!isGit(a) || git.Output(*a.Git) == git.Output(*b.Git)) && a.Store.Same(b.Store)
	return sameTarget && paths.Same(a.Path, b.Path) && filepath.Clean(a.Destination) == filepath.Clean(b.Destination) &&
		a.Format == b.Format && slices.Equal(a.Exclude, b.Exclude) && maps.Equal(a.Triggers, b.Triggers)
}

// Target spells where an export goes, as `forget --to` takes it.
func Target(e spec.Export) string {
	if isGit(e) {
		return e.Git.Repository + "#" + e.Git.Branch
	}
	return e.Destination
}

// GoesTo takes a destination as the export spells it, any other spelling of that place, or the output itself.
func (h Host) GoesTo(sandboxID string, e spec.Export, typed string) bool {
	output, unknown := h.Output(sandboxID, e)
	switch {
	case isGit(e):
		return typed == Target(e) || typed == output
	case isStore(e):
		return path.Clean(typed) == path.Clean(e.Destination) || typed == output || typed == output+"."+spec.FormatTarGz
	}
	resolved, invalid := hoststate.Absolute(typed)
	return filepath.Clean(typed) == filepath.Clean(e.Destination) ||
		unknown == nil && invalid == nil && (resolved == output || resolved == filepath.Dir(output))
}

// RelativeDir gives the directory of an export that goes to one relative to Terraform's working directory.
func RelativeDir(e spec.Export) (string, bool) {
	return e.Destination, isDir(e) && hoststate.IsRelative(e.Destination)
}

// AssignDir says which absolute directory an export's [RelativeDir] stands for. It ignores any other export, and a URL.
func (h Host) AssignDir(sandboxID string, e spec.Export, absolute string) {
	if _, ok := RelativeDir(e); ok && !spec.IsObjectURL(absolute) {
		h.Paths.Assign(sandboxID, placeOf(e), absolute)
	}
}

// Sweep clears what killed runs left in an export's directory, if this host can find it, and returns those paths.
func (h Host) Sweep(sandboxID string, e spec.Export, dryRun bool) ([]string, error) {
	if isDir(e) {
		if resolved, err := h.Paths.Resolve(sandboxID, placeOf(e)); err == nil {
			return dir.Sweep(resolved, dryRun)
		}
	}
	return nil, nil
}

// SweepTemp clears the temporary directories that killed runs of this user left, and the caches that are out of use. It returns their paths.
func (h Host) SweepTemp(dryRun bool) ([]string, error) {
	swept, err := git.Sweep(dryRun)
	return append(swept, git.SweepMirrors(h.Paths.Caches(), dryRun)...), err
}

// Unpack reads a path into an empty host directory, as safely as an export does, and gives the name that it has there.
func Unpack(ctx context.Context, src export.Source, what export.Spec, work *os.Root) (string, error) {
	return dir.Unpack(ctx, src, what, work)
}

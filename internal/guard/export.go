package guard

import (
	"fmt"
	"path"
	"slices"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/text"
	"terraform-provider-sandbox/internal/units"
)

// ExportStatus says how a declared export stands.
type ExportStatus = export.Status

// The statuses.
const (
	Pending = export.StatusPending
	Current = export.StatusCurrent
	Stale   = export.StatusStale
	Missing = export.StatusMissing
	Damaged = export.StatusDamaged

	Unverified = export.StatusUnverified
)

// Export is a declaration and what was found of it.
type Export struct {
	record.Declaration
	Status   ExportStatus
	Findings []export.Finding
	// Output is where the copy is, or would be.
	Output string
	// Target is the destination as `forget --to` takes it.
	Target string
	// Unresolved says that the destination is relative to a directory that this host does not know.
	Unresolved bool
	// Selective and Leftover are as the [export.Destination] has them.
	Selective bool
	Leftover  export.Leftover
}

// With adds findings. The first of all gives the status.
func (e Export) With(findings ...export.Finding) Export {
	if e.Findings = slices.Concat(e.Findings, findings); len(e.Findings) > 0 {
		e.Status = e.Findings[0].Status
	}
	return e
}

// LeavesWork reports whether there is work under its path that it does not carry.
func (e Export) LeavesWork() bool { return len(e.Leftover.Work) > 0 }

// LeftIn gives the paths that a plain copy must hold for that work to be safe.
func (e Export) LeftIn() []string {
	if !e.LeavesWork() {
		return nil
	}
	return append([]string{path.Clean(e.Path)}, e.Leftover.Elsewhere...)
}

// Summary says in a line what was taken.
func (e Export) Summary() string {
	if e.Receipt == nil || e.Receipt.Skipped {
		return e.Path + ": nothing to export"
	}
	files, size := text.Count(e.Receipt.Files, "file"), units.RoughSize(e.Receipt.Bytes)
	return fmt.Sprintf("%s -> %s: %s, %s", e.Path, e.Output, files, size)
}

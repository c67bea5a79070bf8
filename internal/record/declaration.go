package record

import (
	"cmp"
	"time"

	"terraform-provider-sandbox/internal/spec"
)

// Declaration is a promise to export a path. It outlives its resource, because
// Terraform deletes an export before the sandbox that it guards.
type Declaration struct {
	spec.Export
	ID string `json:"id"`
	// Live says that a Terraform resource stands behind the declaration.
	Live bool `json:"live,omitempty"`
	// Manual says that the command line declared it, so that a resource which imports it has nothing to mend.
	Manual bool `json:"manual,omitempty"`
	// Run is the Terraform run that last declared or released it.
	Run string `json:"run,omitempty"`
	// Failure says why the last final take failed, if none has succeeded since.
	Failure Failure `json:"failure,omitempty"`
	// Settled says that the disk it guarded was reclaimed with its consent. That
	// excuses an empty path on a later disk, and says nothing of any files there.
	Settled bool     `json:"settled,omitempty"`
	Receipt *Receipt `json:"receipt,omitempty"`
}

// Failure is a kind of reason why an export could not be taken.
type Failure string

// The kinds.
const (
	FailedEmpty       Failure = "empty"
	FailedOutputTaken Failure = "output_taken"
	FailedOtherwise   Failure = "other"
)

// Receipt says what the last take of an export did. The guard does not rely on
// it for files: it checks the copy itself.
type Receipt struct {
	At time.Time `json:"at"`
	// Skipped says that the path was absent or empty.
	Skipped bool   `json:"skipped,omitempty"`
	Output  string `json:"output,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
	Files   int    `json:"files,omitempty"`
	Bytes   int64  `json:"bytes,omitempty"`
	// Watch is the path with its links resolved, as a wire.Scope, for an export so large that plans go by its fingerprint.
	Watch string `json:"watch,omitempty"`
	// OutsideWorkspace says that the sandbox has a workspace, and that no link led from the path to its files.
	OutsideWorkspace bool `json:"outside_workspace,omitempty"`
	// Push is set for a git destination.
	Push *Push `json:"push,omitempty"`
	// Upload is set for an object store.
	Upload Upload `json:"upload,omitzero"`
}

// Upload is what an export put in an object store.
type Upload struct {
	// ID is in the object's metadata, and in its manifest's name.
	ID   string `json:"id"`
	ETag string `json:"etag"`
	// Fingerprint is of the sandbox's files just before they were read.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// PushedBranch is where a git export last went, or "".
func (d Declaration) PushedBranch() string {
	if d.Git == nil || d.Receipt == nil || d.Receipt.Push == nil {
		return ""
	}
	return cmp.Or(d.Receipt.Push.Branch, d.Git.Branch)
}

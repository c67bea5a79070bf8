package record

import (
	"time"

	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Workspace is a workspace's record.
type Workspace struct {
	ID           string        `json:"id"`
	Name         string        `json:"name"`
	Owner        string        `json:"owner,omitempty"`
	ExpiresAfter spec.Duration `json:"expires_after"`
	Retain       bool          `json:"retain"`
	DiskSize     spec.Size     `json:"disk_size,omitempty"`
	// Claimed says that a Terraform state holds it. A retained workspace is left unclaimed.
	Claimed  bool      `json:"claimed"`
	LastUsed time.Time `json:"last_used"`
	// Sandbox is the one in it, for as long as that sandbox's record exists.
	Sandbox  string   `json:"sandbox,omitempty"`
	Contents Contents `json:"contents,omitzero"`
}

// Contents is what a workspace carries from one sandbox to the next. It expires as a whole.
type Contents struct {
	// Workdir is the volume with the working directory. It is set once the source is in it whole.
	Workdir string `json:"workdir,omitempty"`
	// Repository and Ref are what was cloned, and SourceDigest what was last copied from a directory.
	Repository   string `json:"repository,omitempty"`
	Ref          string `json:"ref,omitempty"`
	SourceDigest string `json:"source_digest,omitempty"`
	// SourceSums and FileSums identify, in 8 bytes each, the entries that source and files put in the
	// working directory. Whatever differs from them is work.
	SourceSums []byte `json:"source_sums,omitempty"`
	FileSums   []byte `json:"file_sums,omitempty"`
	// Snapshot is the image of the rest of the disk, which serves a sandbox with the same SnapshotKey.
	Snapshot    string `json:"snapshot,omitempty"`
	SnapshotKey string `json:"snapshot_key,omitempty"`
	// Storage is the storage driver that the engine keeps the snapshot with. An old record may lack it.
	Storage string `json:"storage,omitempty"`
	// Pushed holds the last commit pushed to each repository and branch.
	Pushed map[string]string `json:"pushed,omitempty"`
}

// Policy is empty: no supervisor reads a workspace's record.
func (Workspace) Policy() wire.Policy { return wire.Policy{} }

package record

// DiskState says whether a sandbox has a disk to keep.
type DiskState string

// A container found in any state but DiskReady is scrap.
const (
	DiskPreparing DiskState = "preparing"
	DiskReady     DiskState = "ready"
	DiskReclaimed DiskState = "reclaimed"
)

// Disk is a sandbox's current disk. Each cold start makes a new one.
type Disk struct {
	ID    string    `json:"id"`
	State DiskState `json:"state"`
	// Supervisor is the wire.Generation of the one that it was made with.
	Supervisor int `json:"supervisor,omitempty"`
	UID        int `json:"uid,omitempty"`
	GID        int `json:"gid,omitempty"`
	// SourceDigest is of the source directory as it was copied.
	SourceDigest string `json:"source_digest,omitempty"`
	// SourceCommit is what a clone had checked out.
	SourceCommit string `json:"source_commit,omitempty"`
	// Writes counts those by `cp` and `fetch`, which a stopped disk shows in no other way.
	Writes int `json:"writes,omitempty"`
	// Kept has the directories that a stop keeps, or nothing if it keeps all.
	Kept []string `json:"kept,omitempty"`
	// Files lists every path written from the configuration, since a snapshot must leave them out.
	Files []string `json:"files,omitempty"`
	// Fingerprints are of the watched paths, as the latest run left them.
	Fingerprints map[string]string `json:"fingerprints,omitempty"`
	// Workdir is the workspace's volume, if there is one.
	Workdir string `json:"workdir,omitempty"`
}

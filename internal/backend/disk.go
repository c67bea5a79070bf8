package backend

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

var (
	// ErrAbsent means that the disk was looked at, and has no such path. No other error says so.
	ErrAbsent = paths.ErrAbsent
	// ErrUnreadable means that the back end has the disk but cannot show it, as when a mount's source is gone.
	ErrUnreadable = errors.New("the engine cannot open the sandbox's disk")
	// ErrHoldsMount means that a directory was not opened, because its copy would lack a mount inside it.
	ErrHoldsMount = errors.New("the directory has a mount in it")
	// ErrNoUser means that the disk cannot be shown because its image lacks the sandbox's user.
	ErrNoUser = errors.New("unknown user")
)

// Disk is a sandbox's files. Paths are absolute, and links are resolved inside the disk.
type Disk interface {
	// Stat does not follow a last link. A path below a file is ErrAbsent, or an error that is not sure of it.
	Stat(ctx context.Context, path string) (FileInfo, error)
	// Open streams a path as a tar archive, rooted at its last element and with parents before their children.
	// An archive without its trailer was cut.
	Open(ctx context.Context, path string) (io.ReadCloser, error)
	// Write unpacks a tar archive into a directory, with the owners that its headers give. It makes hard links to what
	// is there already. Unless replace is set, a directory and a file never take each other's place.
	Write(ctx context.Context, dir string, archive io.Reader, replace bool) error
	// Close frees what was made to show the files, and does nothing for an instance's own.
	Close(ctx context.Context)
}

// FileInfo describes a path.
type FileInfo struct {
	Size    int64
	Mode    fs.FileMode
	ModTime time.Time
	// LinkTarget is where a link leads in the end, as an absolute path.
	LinkTarget string
}

// Survey is a tree that has been listed, and can still send its entries.
type Survey interface {
	Listing() wire.Listing
	// Fetch gives a tar archive of just these entries, which is cut if one is no longer as it was listed. It works once.
	Fetch(ctx context.Context, wanted []wire.Listed) (io.ReadCloser, error)
	io.Closer
}

// Browser reads a running instance's files from the inside, one call at a time. That is quicker than its [Disk],
// and can leave things unread, but may be denied a file that the disk shows.
type Browser interface {
	Stat(ctx context.Context, path string) (FileInfo, error)
	// Open may show the files and directories in without, which are relative to path, as empty.
	Open(ctx context.Context, path string, without ...string) (io.Reader, error)
	// Fingerprint is as the instance's.
	Fingerprint(ctx context.Context, scope string) string
	// Broken reports whether it can take no call now.
	Broken() bool
	io.Closer
}

// Capture says what a snapshot is to hold.
type Capture struct {
	// For is the ID of the workspace, template or sandbox that the snapshot will be a part of.
	For string
	// Doc is the record of the sandbox that is captured.
	Doc *record.Sandbox
	// LeaveOut names files that must be in no part of the snapshot.
	LeaveOut []string
	// WithWorkdir also takes in a workspace's volume.
	WithWorkdir bool
}

// Snapshot is a saved disk. Its name serves as an image's ID too.
type Snapshot struct {
	Name string
	// Size counts what it rests on too.
	Size int64
}

// Snapshots keeps the parts that outlive instances: volumes for working directories, and snapshots of disks.
type Snapshots interface {
	// CreateVolume makes an empty volume and gives its name. The first instance to use it fills it from its image.
	// like has its size, and where it is to be.
	CreateVolume(ctx context.Context, workspaceID string, like spec.Sandbox) (string, error)
	// OpenVolume shows a volume, which no instance need have, at a path.
	OpenVolume(ctx context.Context, name, at string) (Disk, error)
	// Capture saves the disk of a stopped or frozen instance, without its mounts, logs, variables and supervisor.
	// It gives a name only once the snapshot is whole.
	Capture(ctx context.Context, instance Instance, what Capture) (Snapshot, error)
	// ListParts names the volumes and snapshots that were made for an ID.
	ListParts(ctx context.Context, id string) ([]string, error)
	// ConfirmSnapshotLost is for one that ListParts lacks, and was kept in that storage. It is as Runtime.ConfirmLost.
	ConfirmSnapshotLost(ctx context.Context, storage string) error
	// DeletePart gives ErrInUse while an instance needs the part. One that is gone already is no error.
	DeletePart(ctx context.Context, name string) error
}

// DeleteParts deletes the parts of whatever the lock is for, but for one.
func DeleteParts(ctx context.Context, b Snapshots, lock Lock, id, keep string) error {
	parts, err := b.ListParts(ctx, id)
	if parts = slices.DeleteFunc(parts, func(name string) bool { return name == keep }); err != nil || len(parts) == 0 {
		return err
	}
	// The list may have the parts of whoever has taken over.
	if err := lock.Check(ctx); err != nil {
		return err
	}
	for _, name := range parts {
		err = errors.Join(err, b.DeletePart(ctx, name))
	}
	return err
}

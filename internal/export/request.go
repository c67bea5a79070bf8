package export

import (
	"context"
	"errors"
	"io"
	"path"
	"time"

	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// Files is what a destination reads of a sandbox.
type Files interface {
	Source
	// Stat follows links. Its error wraps paths.ErrAbsent only for a path that is surely absent, which
	// includes one below a file, and one on a part of the disk that is lost.
	Stat(ctx context.Context, path string) (FileInfo, error)
	// Env gives the variables that the sandbox's commands run with, as NAME=value.
	Env(ctx context.Context) ([]string, error)
	// Fingerprint is a cheap value that changes whenever exclude or the files under a path do, or "" if there is no telling.
	// It may overlook what is in the paths of without, which are relative.
	Fingerprint(ctx context.Context, at FileInfo, exclude []string, without ...string) string
	// Browse gives nil if the sandbox cannot be read from the inside. The caller closes the browser.
	Browse(ctx context.Context) Browser
	// Survey lists a directory from the inside, or gives nil if the sandbox cannot. The caller calls [Survey.Close].
	Survey(ctx context.Context, at FileInfo, exclude []string) *Survey
}

// Browser is the same files, read from the inside and one call at a time. It may be denied a file that they show.
type Browser interface {
	Files
	// OpenWithout may show the files and directories in without, which are relative to path, as empty.
	OpenWithout(ctx context.Context, path string, without []string) (io.ReadCloser, error)
	Close()
}

// FileInfo describes a path in a sandbox.
type FileInfo struct {
	// Path is where it leads, if it is a link.
	Path    string
	Dir     bool
	Size    int64
	ModTime time.Time
}

// Sandbox is where an export comes from.
type Sandbox struct {
	Files Files
	ID    string
	// Label names it in messages.
	Label string
	// Disk is an ID that changes at each cold start.
	Disk string
	// Lineage is the ID of its workspace, or else its own.
	Lineage string
	// User is who its commands run as.
	User string
	// Partial says that only the workspace is left of its disk.
	Partial bool
	// MountedAt, if set, gives the places where its mounts show a host path, by each mount's target.
	MountedAt func(hostPath string) map[string]string
}

// Request is the sandbox's side of one export.
type Request struct {
	Sandbox Sandbox
	// At is the declared path with every link resolved, and Exists says whether anything is there.
	At     FileInfo
	Exists bool
	// Last is the declaration's receipt, or nil. Verify and Compare need one that is not Skipped.
	Last *record.Receipt
	// Thorough has Verify and Compare read every byte, and trust no fingerprint.
	Thorough bool
}

// Spec says what to read for an export with these settings.
func (r Request) Spec(e spec.Export) Spec {
	return Spec{
		Origin:   Origin{Sandbox: r.Sandbox.ID, Disk: r.Sandbox.Disk, Path: path.Clean(e.Path)},
		ReadPath: r.At.Path, Format: Format(e.Format), Exclude: e.Exclude, MaxSize: e.MaxSize.Bytes(),
	}
}

// Take is a request to export. Only Progress may be nil.
type Take struct {
	Request
	// Final says that the disk is about to go.
	Final bool
	// Freeze runs read while nothing in the sandbox can write. Stage returns its error as it is, or wrapped.
	Freeze func(ctx context.Context, read func(context.Context) error) error
	// MayPublish fails if this run has lost its right to publish, as when another has taken the sandbox's lock.
	MayPublish func(context.Context) error
	// MustSpare is asked before overwrite replaces a copy of another sandbox or path, and has it set aside instead.
	MustSpare func(ctx context.Context, from Origin, exportedAt time.Time) bool
	History   History
	// Now is the clock of the sandbox's record.
	Now func() time.Time
	// Progress is told the running totals, on the calling goroutine.
	Progress func(files int, bytes int64)
	// CommandLine spells a command of this program, and SuggestedDir gives a host directory, for an error's advice.
	CommandLine  func(args ...string) string
	SuggestedDir func() string
}

// History keeps the version that was last published to each output, such as a commit, for the
// later sandboxes of a workspace. Without a workspace it keeps nothing.
type History interface {
	// LastPublished gives "" if there is none.
	LastPublished(ctx context.Context, output string) (version string, err error)
	RecordPublished(ctx context.Context, output, version string) error
}

// HasContent reports whether an existing path is a file, or a directory with something in it that is not excluded.
func HasContent(ctx context.Context, src Source, at FileInfo, exclude []string) (bool, error) {
	if !at.Dir {
		return true, nil
	}
	found := errors.New("found")
	_, err := Walk(ctx, src, Spec{Origin: Origin{Path: at.Path}, Exclude: exclude}, func(item *Item) error {
		if item.Path == "" {
			return nil
		}
		return found
	})
	if errors.Is(err, found) {
		return true, nil
	}
	return false, err
}

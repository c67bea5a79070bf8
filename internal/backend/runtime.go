package backend

import (
	"context"
	"errors"
	"time"

	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

var (
	// ErrRanAgain means that an instance runs, or has run since it was inspected.
	ErrRanAgain = errors.New("the sandbox has been started since it was looked at")
	// ErrThawed means that a sandbox ran during a read that needed it still. The caller may inspect it and try again.
	ErrThawed = errors.New("the sandbox did not stay frozen while it was read")
)

// HiddenError explains why a back end may have an instance that it does not show.
type HiddenError struct{ Explanation string }

func (e HiddenError) Error() string { return e.Explanation }

// Runtime makes and finds instances. An instance is a sandbox's disk and the means to run it, and a sandbox has one at most.
type Runtime interface {
	// Supports is the part of Check that makes no call, for a plan. It warns of a setting that has no effect here.
	Supports(ctx context.Context, config spec.Sandbox) error
	// Check refuses settings that this back end cannot serve, before anything is made.
	Check(ctx context.Context, config spec.Sandbox) error
	// ResolveImage finds an image by its name or ID, and fetches it as pull says. One that it may not fetch is ErrNotFound.
	ResolveImage(ctx context.Context, image string, pull spec.Pull) (record.Base, error)
	// ProbeImage says why ResolveImage would fail, as far as it can tell without fetching. Its words begin a warning.
	ProbeImage(ctx context.Context, image string, pull spec.Pull) error

	// Create makes a stopped instance from doc.Base, or from a snapshot if one is named, with the
	// workspace's volume doc.Disk.Workdir, if any. Until the first Put it follows doc.Policy().
	// If a stop will not keep all of the disk, it sets doc.Disk.Kept.
	Create(ctx context.Context, r Record, doc *record.Sandbox, snapshot string) error
	// Inspect gives nil if the sandbox has no instance. It may wait for another run's copy.
	Inspect(ctx context.Context, r Record) (Instance, error)
	// Glance is Inspect, but in place of waiting for long it gives an instance whose State is Busy, and good for nothing else.
	Glance(ctx context.Context, r Record) (Instance, error)
	// ConfirmLost is for a sandbox with a disk on record and no instance. It gives a HiddenError unless the instance is gone for sure.
	ConfirmLost(ctx context.Context, doc *record.Sandbox) error

	// ConfirmGone is for a sandbox with no record. It fails if there is an instance all the same, and otherwise drops any cache.
	ConfirmGone(ctx context.Context, id string) error

	// SweepLocks clears the locks of this owner's dead runs, and SweepShared what is unused and made again when it is needed.
	// Both go on past a failure, and say what they removed or, in a dry run, would.
	SweepLocks(ctx context.Context, dryRun bool) ([]Collected, error)
	SweepShared(ctx context.Context, dryRun bool) ([]Collected, error)
}

// Collected is one thing that was cleared away, or would be.
type Collected struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// State is an instance at the moment when it was inspected.
type State struct {
	ID string
	// Running is true of a frozen instance too. Paused is a freeze that only its holder, or taking its lock, undoes.
	Running, Paused bool
	// Dead says that a removal was cut short. It can no longer be started or read, only removed.
	Dead bool
	// Busy says that only ID, Running and Dead are known.
	Busy bool
	// StartedAt and FinishedAt are of the latest run, and zero before the first.
	StartedAt, FinishedAt time.Time
	ExitCode              int
	// EndUnknown says that the back end found the latest run dead, so that FinishedAt is later than its real end.
	EndUnknown bool
	// LogCommand is the back end's own command that shows what the latest run printed.
	LogCommand string
	// Endpoints maps "8080/tcp" to "127.0.0.1:49153".
	Endpoints map[string]string
}

// Session is a command or terminal that is running.
type Session struct {
	// ID is empty for a process that the provider did not start, which has a Program instead.
	ID                 string
	Program            string
	Terminal, Detached bool
}

// Instance is an instance as it was inspected. Its State never changes: inspect it again.
type Instance interface {
	State() State
	// Events gives what the supervisor has reported since a time, in order. It may leave out all but the last of beats in a row.
	Events(ctx context.Context, since time.Time) ([]wire.Event, error)
	// Sessions lists what is at work, less that many idle terminals. A command may be listed
	// for a moment after its end. open has the commands whose end has not been reported.
	Sessions(ctx context.Context, open []string, idleTerminals int) ([]Session, error)

	// Start returns once it runs. doc is for messages, and for what must be put back first.
	Start(ctx context.Context, doc *record.Sandbox) error
	// Stop ends a freeze, asks every process to end, and kills them after patience.
	Stop(ctx context.Context, patience time.Duration) error
	// Resume ends a pause that no live run is behind.
	Resume(ctx context.Context) error
	// Resize changes the limits on CPU, memory and processes in place.
	Resize(ctx context.Context, config spec.Sandbox) error
	// Remove deletes the instance with its disk, but not a workspace's volume. It gives
	// ErrRanAgain, and deletes nothing, unless it is stopped and has not run since it was inspected.
	Remove(ctx context.Context) error

	Commands

	// Environment gives the variables that its commands start with, the image's included.
	Environment(ctx context.Context) ([]string, error)
	// Disk gives its files, whether it runs or not, and neither starts nor bills it.
	Disk() Disk
	// OpenImage gives the files of doc's image, as a fresh disk would have them.
	OpenImage(ctx context.Context, doc *record.Sandbox) (Disk, error)
	// Freeze calls read while nothing in a running instance can write. A client that falls silent keeps
	// neither the freeze nor the lock. The freeze gives way to the timebox, which is due at due unless that is
	// zero: read's context then ends, and Freeze gives ErrThawed. So it does whenever the instance did not hold still.
	Freeze(ctx context.Context, lock Lock, due time.Time, read func(context.Context) error) error
	// Fingerprint is a cheap value that changes whenever the files under a path of a running instance do.
	// It is empty if there is no telling. The path may be a wire.Scope.
	Fingerprint(ctx context.Context, path string) string
	// Browse gives nil if the instance is not running, or cannot be read from the inside. The caller closes the browser.
	Browse(ctx context.Context) Browser
	// Survey lists a tree of a running instance to add, until that returns false. It gives nil if it could not list it all.
	Survey(ctx context.Context, path string, add func(wire.Listed) bool) Survey
}

package export

import (
	"context"
	"strings"

	"terraform-provider-sandbox/internal/record"
)

// Destination is where one declared export goes, such as a host directory or a git branch. It is made from the
// export's settings, holds nothing open, and may be used concurrently. A destination that this host cannot find
// says so when it is used. Package exporttest checks these promises.
type Destination interface {
	// Check finds, without reading the sandbox or leaving anything behind, what would make a later Stage fail. It ignores req.At.
	Check(ctx context.Context, req Request) error

	// Stage reads the path, which must exist, to a place where it is not yet taken for the export. The error
	// wraps [ErrEmpty] if there is nothing to take. Otherwise the caller calls [Staged.Discard] in the end.
	Stage(ctx context.Context, take Take) (Staged, error)

	// Verify says whether the destination still has what was published: it finds [StatusMissing], [StatusDamaged],
	// [StatusUnverified] or nothing. It does not read the sandbox, and what it cannot confirm is a finding.
	Verify(ctx context.Context, req Request) Result

	// Compare says whether the sandbox still has what was published: it finds [StatusStale] or nothing, or
	// what Verify does if that leaves it nothing to compare with. A sandbox that cannot be read is an error.
	Compare(ctx context.Context, req Request) (Result, error)

	// Covers says which of the files under dir an export taken now would hold. dir is relative to the exported
	// path, and "" is all of it. Only a Selective destination reads the sandbox, or req.At, for this.
	Covers(ctx context.Context, req Request, dir string) (Coverage, error)

	// Selective reports whether it leaves files out by rules of its own, as git does with ignored ones.
	// Any other holds every file that exclude does not match.
	Selective() bool

	// Leftover gives the work that the export with this receipt, which may be nil, does not carry.
	Leftover(receipt *record.Receipt) Leftover
}

// Staged is an export that has been read, and that nobody sees yet.
type Staged interface {
	// Publish puts it in place, whole or not at all, and only if [Take.MayPublish] agrees at the last moment.
	// It never destroys what may be the last copy of something else: it sets that aside, or fails.
	// Its steps and warnings go to the context's reporter.
	Publish(ctx context.Context) (record.Receipt, error)
	// Discard drops what was not published. It may be called more than once, and after Publish.
	Discard()
}

// Status says how an export stands.
type Status string

// The statuses. A [Finding] has any but the first two.
const (
	StatusPending Status = "pending"
	StatusCurrent Status = "current"
	StatusStale   Status = "stale"
	StatusMissing Status = "missing"
	StatusDamaged Status = "damaged"
	// StatusUnverified says that an object store could not be asked, and nothing of what it holds.
	StatusUnverified Status = "unverified"
)

// Finding is one thing that is wrong with an export.
type Finding struct {
	Status Status
	Diff   Diff
	Detail string
	// Empty says that the path has nothing to export now, so that taking it again fails unless it may be skipped.
	Empty bool
}

// PathGone is the finding for a path that was exported, and has nothing in it now.
func PathGone() Finding {
	return Finding{Status: StatusStale, Detail: "the path is now absent or empty in the sandbox", Empty: true}
}

// Result is what a look at an export found.
type Result struct {
	// Findings is empty if nothing is wrong.
	Findings []Finding
	// Receipt, if set, is more up to date than the request's: it has where the copy is now, or the work now left over.
	Receipt *record.Receipt
}

// Found is the result with one finding.
func Found(f Finding) Result { return Result{Findings: []Finding{f}} }

// Coverage says how an export treats a file, by its name relative to the exported path.
type Coverage func(rel string) Cover

// Cover is how an export treats one file. Of several exports, the greatest counts.
type Cover int

// The ways.
const (
	// Omitted is left out, and goes with the sandbox.
	Omitted Cover = iota
	// Accounted is not held as a file, but any work in it is either carried or named as a [Leftover].
	Accounted
	// Held is in the export.
	Held
)

// Leftover is work under an exported path that the export does not carry, such as a stash. Its zero value is none.
type Leftover struct {
	// Work has sorted phrases for a message, such as `branch "spike"`.
	Work []string
	// OnlyIn, if set, says that all of it is in directories of this name. Otherwise it may be in any file.
	OnlyIn string
	// Elsewhere has the sandbox's directories outside the exported path that hold a part of it, such as a linked worktree.
	Elsewhere []string
}

// MayBeIn reports whether a file, relative to the exported path, may hold some of the work.
func (l Leftover) MayBeIn(rel string) bool {
	return l.OnlyIn == "" || strings.Contains("/"+rel+"/", "/"+l.OnlyIn+"/")
}

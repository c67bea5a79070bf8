package exporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
)

// ErrNothingThere marks the failure of an export whose path is absent or empty.
var ErrNothingThere = errors.New("nothing to export")

// Locked is what only the holder of a sandbox's lock can do.
type Locked struct {
	Lock backend.Lock
	// Now is the clock of the sandbox's record.
	Now func() time.Time
	// Refresh inspects the sandbox again.
	Refresh func(context.Context) error
	// Note adds to the journal.
	Note func(record.Event)
	// LastPush and RecordPush are as [export.History].
	LastPush   func(ctx context.Context, output string) (string, error)
	RecordPush func(ctx context.Context, output, commit string) error
}

type history struct{ Locked }

func (h history) LastPublished(ctx context.Context, output string) (string, error) {
	return h.LastPush(ctx, output)
}

func (h history) RecordPublished(ctx context.Context, output, version string) error {
	return h.RecordPush(ctx, output, version)
}

// CheckOutput finds at apply what would otherwise first show as a refused destroy.
func (x *Exporter) CheckOutput(ctx context.Context, decl record.Declaration) error {
	if err := disk.CheckKept(x.s.Sandbox, decl.Path); err != nil {
		return err
	}
	return x.explain(ctx, decl, x.destination(decl.Export).Check(ctx, x.request(decl.Receipt)))
}

// Take exports a declared path and notes that in the declaration. The caller saves the record.
func (x *Exporter) Take(ctx context.Context, locked Locked, decl *record.Declaration) error {
	return x.take(ctx, locked, decl, false)
}

// take is told whether the disk is about to go.
func (x *Exporter) take(ctx context.Context, locked Locked, decl *record.Declaration, final bool) error {
	problem.Step(ctx, fmt.Sprintf("exporting %s from %s", decl.Path, x.s.Label()))
	const attempts = 3
	var req export.Request
	var receipt record.Receipt
	var err error
	for range attempts {
		if req, err = x.locate(ctx, decl.Path, decl.Receipt); err == nil {
			receipt, err = x.stageAndPublish(ctx, locked, *decl, req, final)
		}
		if !errors.Is(err, backend.ErrThawed) {
			break
		} else if failure := locked.Refresh(ctx); failure != nil {
			err = failure
			break
		}
	}

	event := record.Event{Kind: record.Exported, ID: decl.ID, Path: decl.Path, Detail: receipt.Output}
	switch empty := errors.Is(err, export.ErrEmpty); {
	case empty && decl.Settled:
		decl.Failure = ""
		return nil
	case empty && decl.SkipMissing:
		receipt, event.Status = record.Receipt{At: locked.Now(), Skipped: true}, "skipped"
	case empty:
		return x.nothingThere(*decl, req.Exists)
	case err != nil:
		return x.explain(ctx, *decl, err)
	}
	receipt.OutsideWorkspace = x.isOutsideWorkspace(ctx, req)
	decl.Receipt, decl.Settled, decl.Failure = &receipt, false, ""
	locked.Note(event)
	return nil
}

// isOutsideWorkspace is false when in doubt.
func (x *Exporter) isOutsideWorkspace(ctx context.Context, req export.Request) bool {
	if x.s.Disk.Workdir == "" || !req.Exists {
		return false
	}
	workdir, err := x.locate(ctx, x.s.Spec.Workdir, nil)
	return err == nil && !overlap(req.At.Path, workdir.At.Path)
}

func (x *Exporter) stageAndPublish(
	ctx context.Context, locked Locked, decl record.Declaration, req export.Request, final bool,
) (record.Receipt, error) {
	if !req.Exists {
		return record.Receipt{}, export.ErrEmpty
	}
	staged, err := x.destination(decl.Export).Stage(ctx, export.Take{
		Request: req, Final: final, MayPublish: locked.Lock.Check, History: history{locked}, Now: locked.Now,
		Freeze: func(ctx context.Context, read func(context.Context) error) error {
			return x.freeze(ctx, locked.Lock, read)
		},
		MustSpare: func(ctx context.Context, from export.Origin, exportedAt time.Time) bool {
			return x.mustSpare(ctx, decl, from, exportedAt, locked.Now())
		},
		Progress:     progressOf(ctx, decl, req.At),
		CommandLine:  x.env.CommandLine.Spell,
		SuggestedDir: func() string { return SuggestedDir(x.s.Sandbox) },
	})
	if err != nil {
		return record.Receipt{}, err
	}
	defer staged.Discard()
	return staged.Publish(ctx)
}

// freeze runs read while nothing in the sandbox can write, and fails unless this run still has the lock afterwards.
func (x *Exporter) freeze(ctx context.Context, lock backend.Lock, read func(context.Context) error) (err error) {
	if x.s.State.Running && !x.s.State.Paused {
		err = x.s.Instance.Freeze(ctx, lock, x.s.Due(), read)
	} else {
		err = read(ctx)
	}
	if errors.Is(err, problem.ErrUnreachable) {
		return err
	}
	return cmp.Or(lock.Check(ctx), err)
}

// mustSpare reports whether a copy is more than an earlier export, which is all that overwrite gives up:
// the guard still counts on it, or its sandbox lived beside this one.
func (x *Exporter) mustSpare(ctx context.Context, decl record.Declaration, from export.Origin, exportedAt, now time.Time) bool {
	if from.Sandbox == x.s.ID {
		return slices.ContainsFunc(x.s.Exports, func(other record.Declaration) bool {
			return other.ID != decl.ID && other.Protect && paths.Same(other.Path, from.Path)
		})
	}
	created, _ := x.s.Journal.Last(record.Created, "")
	// Ages are compared, since the two times are from different clocks.
	return time.Since(exportedAt) < now.Sub(created.Time) || x.env.SandboxExists(ctx, from.Sandbox)
}

func progressOf(ctx context.Context, decl record.Declaration, at export.FileInfo) func(int, int64) {
	report := problem.ReporterOf(ctx).Progress
	if report == nil {
		return nil
	}
	var expected int64
	if !at.Dir {
		expected = at.Size
	} else if decl.Receipt != nil {
		expected = decl.Receipt.Bytes
	}
	return func(files int, bytes int64) { report(decl.Path, files, bytes, expected) }
}

func (x *Exporter) nothingThere(decl record.Declaration, exists bool) error {
	why := "does not exist"
	switch {
	case !x.Reaches(decl.Path):
		why = "is gone with the disk, which was " + string(x.s.Status())
	case exists && len(decl.Exclude) > 0:
		why = "is empty but for what is excluded"
	case exists:
		why = "is an empty directory"
	}
	advice := "Correct the path, or export it with --if-missing=skip."
	// A declaration that this very take made is withdrawn, and leaves nothing to forget.
	if known, declared := x.s.Declaration(decl.ID); x.env.Terraform {
		advice = `Correct the path, make the export depend on the command that writes it, or set if_missing = "skip".`
	} else if declared && (known.Live || known.Run != x.env.Run) {
		advice = "Put the files there, or give that export up with forget:\n  " +
			x.env.CommandLine.Spell("forget", x.s.ID, decl.Path, "--to", destination.Target(decl.Export))
	}
	p := problem.New("Nothing to export", "In sandbox %s, %q %s. %s", x.s.Label(), decl.Path, why, advice)
	return p.At("path").Because(ErrNothingThere)
}

// explain words a destination's failure, if there is one and it has no words yet.
func (x *Exporter) explain(ctx context.Context, decl record.Declaration, err error) error {
	if err == nil || errors.As(err, new(*problem.Problem)) || ctx.Err() != nil {
		return err
	}
	p := problem.New("Export failed",
		"Exporting %q from sandbox %s failed: %w\n\nThe sandbox's files and any earlier export are as they were.",
		decl.Path, x.s.Label(), err)
	switch {
	case errors.Is(err, export.ErrTooLarge):
		p.Title, p.Attribute = "Export too large", "max_size"
	case errors.Is(err, export.ErrForeign):
		p.Title, p.Attribute = "Output path is taken", "destination"
	}
	return p
}

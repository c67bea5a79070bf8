package dir

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"

	"github.com/gofrs/flock"
)

// What a staging directory holds.
const (
	stagedOutput    = "new"
	stagedManifest  = "manifest"
	stagedChecksums = "sha256"
	stagedPlan      = "plan"
	stagingLock     = "lock"
	replacedOutput  = "old"

	workIDLength = 12
)

// Options says how to treat what is already at the output.
type Options struct {
	// Overwrite replaces a copy that would be set aside. It never applies to
	// something that has no manifest.
	Overwrite bool
	// WroteBefore says that this declaration wrote this output before, so
	// output without a readable manifest is set aside and is not ErrForeign.
	WroteBefore bool
	// StayAside renews this origin's kept copy, if it has one, when the output
	// now belongs to another sandbox.
	StayAside bool
	// MayPublish, if set, is asked at the last moment, under the output's lock. An error leaves the old copy.
	MayPublish func(context.Context) error

	faults faults
}

// Staged is a copy that has been read but is not yet synced or in place.
type Staged struct {
	spec Spec
	opts Options
	slot slot
	dir  string       // the staging directory; empty once it is committed or removed
	live *flock.Flock // tells Sweep that dir is in use

	grownDirs []string // host directories in which the destination was made
	readAt    time.Time
	entries   []export.Entry
	archive   export.Content
	base      *base
	hardLinks []hardLink
}

// Stage reads the source into a temporary place in the destination. It is the
// only step that needs the sandbox to hold still, so it leaves all it can to
// [Staged.Publish]. The caller must call [Staged.Discard] in the end.
func Stage(ctx context.Context, src export.Source, spec Spec, opts Options) (*Staged, error) {
	return stage(ctx, spec, opts, func(*base) (export.Source, error) { return src, nil })
}

// stage asks for the source once it knows what the earlier copy holds.
func stage(ctx context.Context, spec Spec, opts Options, sourceFor func(*base) (export.Source, error)) (*Staged, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	s := &Staged{spec: spec, opts: opts}
	var err error
	if s.grownDirs, err = makeDestination(spec.Destination); err == nil {
		s.slot, err = openSlot(spec)
	}
	if err != nil {
		return nil, explain(spec.Destination, fmt.Errorf("create the destination: %w", err))
	}
	var src export.Source
	if err = s.begin(ctx); err == nil {
		src, err = sourceFor(s.base)
	}
	if err == nil {
		err = s.read(ctx, src)
	}
	if err != nil {
		s.Discard()
		return nil, explain(spec.Destination, err)
	}
	return s, nil
}

// begin holds the output's lock, so that no sweep sees the staging directory
// before it is marked live.
func (s *Staged) begin(ctx context.Context) error {
	lock, err := s.slot.enter(ctx)
	if err != nil {
		return err
	}
	defer lock.release()
	_, _ = sweepOutput(s.slot.root, manifest.Stem(s.slot.name), sweepAll) // only frees space
	occ, err := findOccupant(s.slot, s.spec, s.opts)
	if err != nil {
		return err
	}
	s.base = loadBase(occ, s.spec)

	dir := s.slot.meta("." + rand.Text()[:workIDLength] + stagingExt)
	if err := s.slot.root.Mkdir(dir, 0o700); err != nil {
		return err
	}
	s.dir, s.live = dir, newLock(s.slot.root, dir+"/"+stagingLock)
	return s.live.Lock()
}

func (s *Staged) read(ctx context.Context, src export.Source) error {
	work, err := s.slot.root.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer func() { _ = work.Close() }()
	s.readAt = time.Now()
	if s.spec.Format.IsArchive() {
		err = writeNew(work, stagedOutput, func(out io.Writer) (err error) {
			s.entries, s.archive, err = export.Pack(ctx, src, s.spec.Spec, out)
			return err
		})
	} else {
		s.entries, s.hardLinks, err = extract(ctx, src, s.spec, newTree(work, s.spec, s.opts.faults), s.base)
	}
	if err != nil {
		return err
	}
	return s.spec.CheckNotEmpty(s.entries)
}

// Discard removes what was staged and not published. It may be called more than once.
func (s *Staged) Discard() {
	if s.live != nil {
		_ = s.live.Close()
	}
	if s.dir != "" {
		_ = removeAll(s.slot.root, s.dir) // or the next sweep will
		s.dir = ""
	}
	s.slot.close()
	s.entries, s.base, s.hardLinks = nil, nil, nil
}

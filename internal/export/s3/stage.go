package s3

import (
	"context"
	"fmt"
	"io"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
)

// packingBytes is the most that headers, names and padding add to the files of an archive.
const packingBytes = 4 << 30

// staged is an [export.Staged]: an upload that has all its parts.
type staged struct {
	Destination
	take        export.Take
	spec        export.Spec
	slot        slot
	id          string
	fingerprint string
	upload      upload
	manifest    *manifest.Manifest
	// discard is nil once the upload is complete or aborted.
	discard func()
}

// Stage streams the path to the store, so the sandbox is frozen for as long as the upload takes.
func (d Destination) Stage(ctx context.Context, take export.Take) (export.Staged, error) {
	s := &staged{Destination: d, take: take, spec: d.spec(take.Request), id: newID()}
	s.spec.Progress = take.Progress
	var err error
	if s.slot, err = s.chooseSlot(ctx); err != nil {
		return nil, err
	}
	if s.upload, err = s.slot.begin(ctx, s.slot.bucket.Begin, s.slot.key(), map[string]string{idField: s.id}); err != nil {
		return nil, err
	}
	s.discard = func() { _ = s.upload.abort(ctx) }
	if err := s.send(ctx); err != nil {
		s.Discard()
		return nil, err
	}
	return s, nil
}

// chooseSlot leaves the output to a sandbox that has taken it over, if this one is about to go.
func (s *staged) chooseSlot(ctx context.Context) (slot, error) {
	occupant, err := s.occupant(ctx, s.take.Request)
	taken := occupant.header != nil && occupant.header.Sandbox != s.spec.Origin.Sandbox
	if err != nil || !taken || !s.take.Final || s.take.Last == nil || s.take.Last.Skipped {
		return occupant.slot, err
	}
	own, err := s.find(ctx, s.take.Request)
	if own.isCopyFrom(s.spec.Origin) && own.name == occupant.name {
		return own.slot, err
	}
	return occupant.slot, err
}

func (s *staged) send(ctx context.Context) error {
	checked, err := s.upload.ChecksChecksums(ctx)
	if err != nil {
		return err
	}
	// A plan reads a small file again in any case.
	if at := s.take.At; !s.take.Final && (at.Dir || at.Size > manifest.SmallBytes) {
		s.fingerprint = s.take.Sandbox.Files.Fingerprint(ctx, at, s.spec.Exclude)
	}
	parts := s.upload.NewWriter(ctx, s.spec.MaxSize+packingBytes)
	defer parts.Stop()
	if err := s.take.Freeze(ctx, func(ctx context.Context) error { return s.read(ctx, parts) }); err != nil {
		return err
	}
	checksums, err := parts.Finish()
	if checked {
		s.manifest.Checksums = checksums
	}
	return err
}

func (s *staged) read(ctx context.Context, to io.Writer) (err error) {
	var entries []export.Entry
	var archive export.Content
	readAt := time.Now()
	if s.spec.Format.IsArchive() {
		entries, archive, err = export.Pack(ctx, s.take.Sandbox.Files, s.spec, to)
	} else {
		entries, err = export.Walk(ctx, s.take.Sandbox.Files, s.spec, func(it *export.Item) error {
			if it.Type != export.TypeFile {
				return fmt.Errorf(`%q is a %s, and only a regular file can be stored as itself: set format = "tar.gz"`, s.spec.Origin.Path, it.Type)
			}
			return it.CopyTo(to)
		})
	}
	if err != nil {
		return err
	}
	s.manifest = manifest.New(s.spec, entries, archive, readAt)
	return s.spec.CheckNotEmpty(entries)
}

func (s *staged) Discard() {
	if s.discard != nil {
		s.discard()
		s.discard = nil
	}
}

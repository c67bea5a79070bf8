package s3

import (
	"bytes"
	"context"
	"io"

	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
)

func (s *staged) Publish(ctx context.Context) (record.Receipt, error) {
	// Asked first as well, since a run that has lost its right must not abort the upload of the one that has it.
	if err := s.take.MayPublish(ctx); err != nil {
		return record.Receipt{}, err
	}
	outdated, err := s.slot.abortOthers(ctx, s.upload)
	if err != nil {
		return record.Receipt{}, err
	}
	old, err := s.slot.lookToWrite(ctx, s.take.Request)
	if err != nil {
		return record.Receipt{}, err
	}
	kept, err := s.keep(ctx, old)
	if err != nil {
		return record.Receipt{}, err
	}
	etag, err := s.commit(ctx, old.object)
	if err != nil {
		return record.Receipt{}, err
	}
	if s.discard = nil; kept != nil {
		problem.Warn(ctx, kept)
	}
	s.tidy(ctx, outdated)

	receipt := s.manifest.Receipt(s.slot.url())
	receipt.Upload = record.Upload{ID: s.id, ETag: etag}
	if !s.manifest.Small() {
		receipt.Watch, receipt.Upload.Fingerprint = s.spec.ReadPath, s.fingerprint
	}
	return receipt, nil
}

func (s slot) put(ctx context.Context, key string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return s.bucket.Put(ctx, key, content.Bytes())
}

func (s *staged) commit(ctx context.Context, replaced *objectstore.Object) (etag string, err error) {
	if err = s.slot.put(ctx, s.slot.manifestKey(s.id), s.manifest.Write); err == nil {
		err = s.take.MayPublish(ctx)
	}
	if err != nil {
		return "", err
	}
	if etag, err = s.upload.Complete(ctx, replaced); err == nil {
		return etag, nil
	}
	// The answer may be all that was lost.
	if now, _ := s.slot.bucket.Stat(ctx, s.slot.key()); now != nil && now.Metadata[idField] == s.id {
		return now.ETag, nil
	}
	return "", err
}

// tidy does what the export is whole without. The next one does whatever fails here.
func (s *staged) tidy(ctx context.Context, outdated []string) {
	ctx, cancel := poll.Cleanup(ctx)
	defer cancel()
	if err := s.slot.putChecksums(ctx, s.manifest); err != nil {
		problem.Warn(ctx, problem.New("Checksum file not written", "%s is whole, but the file for sha256sum beside it is out of date: %w", s.slot.url(), err))
	}
	for _, key := range append(outdated, s.upload.note) {
		_ = s.slot.bucket.Delete(ctx, key)
	}
}

func (s slot) putChecksums(ctx context.Context, m *manifest.Manifest) error {
	return s.put(ctx, s.meta(manifest.ChecksumsExt), func(w io.Writer) error { return m.WriteChecksums(w, s.name) })
}

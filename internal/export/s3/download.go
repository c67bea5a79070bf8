package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/spec"
)

// Download copies any object of up to limit bytes. If an export wrote it and its manifest is there, it gives the header of that.
func Download(ctx context.Context, stores *objectstore.Stores, store spec.Store, at spec.Object, limit int64, to io.Writer) (*manifest.Header, error) {
	bucket, err := stores.Bucket(store, at.Bucket)
	if err != nil {
		return nil, err
	} else if at.Key == "" {
		return nil, errors.New("it is a bucket: name an object in it")
	}
	found, err := slot{bucket: bucket, home: export.Parent(at.Key), name: path.Base(at.Key)}.look(ctx)
	switch {
	case err != nil:
		return nil, err
	case found.object == nil:
		return nil, fmt.Errorf("%w: check the URL, which for an export is its output_path", objectstore.ErrAbsent)
	case errors.Is(found.flaw, manifest.ErrDamaged):
		return nil, fmt.Errorf("%w. To use the object unchecked, download it", found.flaw)
	case found.object.Size > limit:
		return nil, fmt.Errorf("it has %d bytes, and may have %d", found.object.Size, limit)
	}
	return found.header, bucket.Read(ctx, at.Key, found.object.ETag, func(body io.Reader) error {
		_, err := io.CopyN(to, body, found.object.Size)
		return err
	})
}

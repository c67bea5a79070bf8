package objectstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"terraform-provider-sandbox/internal/spec"
)

// maxListed bounds the keys of one listing.
const maxListed = 100_000

// Bucket is one bucket of one store. It is safe for concurrent use.
type Bucket struct {
	client *s3.Client
	store  spec.Store
	name   string
}

// Object is one version of what is at a key.
type Object struct {
	Key, ETag string
	Size      int64
	Metadata  map[string]string
	// Checksum is the store's CRC32C, if it gives one. That of an upload in parts is made from those of the parts.
	Checksum string
}

// URL names a key in a message or an output.
func (b *Bucket) URL(key string) string { return spec.Object{Bucket: b.name, Key: key}.String() }

// Stat gives nil for an object that is surely absent.
func (b *Bucket) Stat(ctx context.Context, key string) (*Object, error) {
	head, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &key, ChecksumMode: types.ChecksumModeEnabled})
	if err == nil {
		return &Object{
			Key: key, ETag: aws.ToString(head.ETag), Size: aws.ToInt64(head.ContentLength),
			Metadata: head.Metadata, Checksum: aws.ToString(head.ChecksumCRC32C),
		}, nil
	}
	status := answerIn(err).status
	if status == 0 {
		return nil, b.explain(ctx, "GetObject", key, err)
	}
	// The answer to a HEAD has no body, so it cannot tell a missing key from a missing bucket, nor one refusal from another.
	page, listErr := b.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{
		Bucket: &b.name, Prefix: &key, MaxKeys: new(int32(1)), EncodingType: types.EncodingTypeUrl,
	})
	switch {
	case listErr != nil:
		return nil, b.explain(ctx, "ListBucket", key, listErr)
	case len(page.Contents) == 0 || keyOf(page, page.Contents[0]) != key:
		return nil, nil
	case status == http.StatusNotFound:
		return nil, fmt.Errorf("%s: %w: run again", b.URL(key), ErrConflict)
	}
	return nil, b.explain(ctx, "GetObject", key, err)
}

func keyOf(page *s3.ListObjectsV2Output, listed types.Object) string {
	key := aws.ToString(listed.Key)
	if plain, err := url.QueryUnescape(key); err == nil && page.EncodingType == types.EncodingTypeUrl {
		return plain
	}
	return key
}

// List gives the keys that begin with prefix.
func (b *Bucket) List(ctx context.Context, prefix string) (keys []string, err error) {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, EncodingType: types.EncodingTypeUrl})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain(ctx, "ListBucket", prefix, err)
		}
		for _, listed := range page.Contents {
			keys = append(keys, keyOf(page, listed))
		}
		if len(keys) > maxListed {
			return nil, fmt.Errorf("more than %d keys begin with %s: delete some, or choose another prefix", maxListed, b.URL(prefix))
		}
	}
	return keys, nil
}

// Read gives an object's bytes to read, and returns its error. If etag is set, the object must have it.
func (b *Bucket) Read(ctx context.Context, key, etag string, read func(io.Reader) error) error {
	got, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key, IfMatch: optional(etag)})
	if answerIn(err).status == http.StatusForbidden {
		// That is also the answer for an absent key, where the right to list is limited to a prefix.
		if found, statErr := b.Stat(ctx, key); found == nil && statErr == nil {
			return fmt.Errorf("%s: %w", b.URL(key), ErrAbsent)
		}
	}
	if err != nil {
		return b.explain(ctx, "GetObject", key, err)
	}
	defer got.Body.Close()
	body := &watchedReader{Reader: got.Body}
	// Whatever read made of a broken connection, that is the cause.
	err = read(body)
	return cmp.Or(b.explain(ctx, "GetObject", key, body.failure), err)
}

type watchedReader struct {
	io.Reader
	failure error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}

// Put stores a small object.
func (b *Bucket) Put(ctx context.Context, key string, content []byte) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: &key, Body: bytes.NewReader(content), ChecksumCRC32C: new(encodeChecksum(crc32.Checksum(content, castagnoli))),
	})
	return b.explain(ctx, "PutObject", key, err)
}

// Delete succeeds for an object that is absent.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key})
	return b.explain(ctx, "DeleteObject", key, err)
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

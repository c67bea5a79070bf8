package objectstore

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// CopyBytes is the most that one request copies, since a store may say nothing until it is done.
const CopyBytes = 512 << 20

// source spells a key as a request to copy it does. Stores disagree on what a bare "+" means.
func (b *Bucket) source(key string) *string {
	return new(strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(b.name + "/" + key)))
}

// Copy has the store copy an object of up to CopyBytes, with its metadata.
func (b *Bucket) Copy(ctx context.Context, from Object, key string) error {
	_, err := b.client.CopyObject(ctx, &s3.CopyObjectInput{
		Bucket: &b.name, Key: &key, CopySource: b.source(from.Key), CopySourceIfMatch: &from.ETag,
	})
	return b.explain(ctx, "PutObject", key, err)
}

// CopyParts has the store fill an upload from an object of any size.
func (u *Upload) CopyParts(ctx context.Context, from Object) error {
	b, size := u.bucket, max(CopyBytes, from.Size/maxParts+1)
	for start := int64(0); start < from.Size; start += size {
		part := u.nextPart()
		copied, err := b.client.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
			Bucket: &b.name, Key: &u.Key, UploadId: &u.ID, PartNumber: part.PartNumber,
			CopySource: b.source(from.Key), CopySourceIfMatch: &from.ETag,
			CopySourceRange: new(fmt.Sprintf("bytes=%d-%d", start, min(start+size, from.Size)-1)),
		})
		if err != nil {
			return b.explain(ctx, "PutObject", u.Key, err)
		}
		if result := copied.CopyPartResult; result != nil {
			part.ETag = result.ETag
		}
	}
	return nil
}

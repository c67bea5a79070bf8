package objectstore

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func encodeChecksum(sum uint32) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, sum))
}

// Upload is an object in parts, of which nothing shows until it is complete.
type Upload struct {
	Key, ID string

	bucket *Bucket
	parts  []*types.CompletedPart
}

// Begin starts an upload for [Upload.NewWriter]. The caller completes or aborts it.
func (b *Bucket) Begin(ctx context.Context, key string, metadata map[string]string) (*Upload, error) {
	return b.begin(ctx, key, metadata, types.ChecksumAlgorithmCrc32c)
}

// BeginCopy starts one for [Upload.CopyParts]. It has no checksum, since not every store can give one for a copied part.
func (b *Bucket) BeginCopy(ctx context.Context, key string, metadata map[string]string) (*Upload, error) {
	return b.begin(ctx, key, metadata, "")
}

func (b *Bucket) begin(ctx context.Context, key string, metadata map[string]string, checksum types.ChecksumAlgorithm) (*Upload, error) {
	begun, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &b.name, Key: &key, Metadata: metadata, ChecksumAlgorithm: checksum,
	})
	if err != nil {
		return nil, b.explain(ctx, "PutObject", key, err)
	}
	return &Upload{Key: key, ID: aws.ToString(begun.UploadId), bucket: b}, nil
}

// Abort frees an upload's parts. Afterwards it is either complete already, or never will be.
func (b *Bucket) Abort(ctx context.Context, key, uploadID string) error {
	_, err := b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: &key, UploadId: &uploadID})
	if answerIn(err).is("NoSuchUpload") {
		return nil
	}
	return b.explain(ctx, "AbortMultipartUpload", key, err)
}

// nextPart gives a part its place, for whoever sends it to fill in.
func (u *Upload) nextPart() *types.CompletedPart {
	part := &types.CompletedPart{PartNumber: new(int32(len(u.parts) + 1))}
	u.parts = append(u.parts, part)
	return part
}

func (u *Upload) send(ctx context.Context, part *types.CompletedPart, content []byte) error {
	sent, err := u.bucket.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: &u.bucket.name, Key: &u.Key, UploadId: &u.ID,
		PartNumber: part.PartNumber, ChecksumCRC32C: part.ChecksumCRC32C, Body: bytes.NewReader(content),
	}, s3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)) // as the signature covers the checksum
	if err == nil {
		part.ETag = sent.ETag
	}
	return err
}

// ChecksChecksums sends a first part with a wrong checksum, and reports whether the store refuses it.
// A store that does not may still repeat checksums back, and those then prove nothing.
func (u *Upload) ChecksChecksums(ctx context.Context) (bool, error) {
	err := u.send(ctx, &types.CompletedPart{PartNumber: new(int32(1)), ChecksumCRC32C: new(encodeChecksum(0))}, []byte("probe"))
	if answerIn(err).status == http.StatusBadRequest && answerIn(err).is("BadDigest", "XAmzContentChecksumMismatch", "InvalidRequest") {
		return true, nil
	}
	return false, u.bucket.explain(ctx, "PutObject", u.Key, err)
}

// Complete puts the object in the place of the given one, or of none, and gives its ETag.
func (u *Upload) Complete(ctx context.Context, replaced *Object) (string, error) {
	in := &s3.CompleteMultipartUploadInput{Bucket: &u.bucket.name, Key: &u.Key, UploadId: &u.ID, MultipartUpload: &types.CompletedMultipartUpload{}}
	for _, part := range u.parts {
		in.MultipartUpload.Parts = append(in.MultipartUpload.Parts, *part)
	}
	if replaced == nil {
		in.IfNoneMatch = new("*")
	} else {
		in.IfMatch = &replaced.ETag
	}
	done, err := u.bucket.client.CompleteMultipartUpload(ctx, in)
	if err = u.bucket.explain(ctx, "PutObject", u.Key, err); errors.Is(err, ErrAbsent) {
		return "", fmt.Errorf("%s: %w, and deleted it: run again", u.bucket.URL(u.Key), ErrConflict)
	} else if err != nil {
		return "", err
	}
	return aws.ToString(done.ETag), nil
}

//go:build unix

package storetest

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"terraform-provider-sandbox/internal/enginetest"
)

// Prefix is the one that the documented policy is for.
const Prefix = "ci"

// Bucket goes behind the product's back, with every right. Its methods take a key or a URL.
type Bucket struct {
	*Server
	Name string
	t    enginetest.T
}

// URL gives that of a key below Prefix, or of Prefix.
func (b *Bucket) URL(below ...string) string {
	return strings.Join(append([]string{"s3://" + b.Name, Prefix}, below...), "/")
}

func (b *Bucket) key(url string) *string { return new(strings.TrimPrefix(url, "s3://"+b.Name+"/")) }

// LeastPolicy is the policy that the guide shows, for this bucket.
func (b *Bucket) LeastPolicy() string {
	_, here, _, _ := runtime.Caller(0)
	policy, err := os.ReadFile(filepath.Join(here, "../../../../examples/object-storage-policy.json"))
	check(b.t, err)
	return strings.ReplaceAll(string(policy), "my-bucket", b.Name)
}

// LeastRights gives credentials with just that policy.
func (b *Bucket) LeastRights() aws.Credentials { return b.Limited(b.t, b.LeastPolicy()) }

// Get gives an object's bytes and metadata.
func (b *Bucket) Get(url string) ([]byte, map[string]string) {
	b.t.Helper()
	got, err := b.client.GetObject(context.Background(), &s3.GetObjectInput{Bucket: &b.Name, Key: b.key(url)})
	check(b.t, err)
	defer got.Body.Close()
	content, err := io.ReadAll(got.Body)
	check(b.t, err)
	return content, got.Metadata
}

// Text gives an object's bytes.
func (b *Bucket) Text(url string) string {
	b.t.Helper()
	content, _ := b.Get(url)
	return string(content)
}

// Unpack gives the files of an archive, by their names below its top folder.
func (b *Bucket) Unpack(url string) map[string]string {
	b.t.Helper()
	var packed io.Reader
	if content, _ := b.Get(url); strings.HasSuffix(url, ".zst") {
		unpacker, err := zstd.NewReader(bytes.NewReader(content))
		check(b.t, err)
		defer unpacker.Close()
		packed = unpacker
	} else {
		unpacker, err := gzip.NewReader(bytes.NewReader(content))
		check(b.t, err)
		packed = unpacker
	}
	files := map[string]string{}
	for archive := tar.NewReader(packed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(b.t, err)
		if _, name, _ := strings.Cut(header.Name, "/"); header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(archive)
			check(b.t, err)
			files[name] = string(content)
		}
	}
}

// Put stores an object.
func (b *Bucket) Put(url string, content []byte, metadata map[string]string) {
	b.t.Helper()
	_, err := b.client.PutObject(context.Background(), &s3.PutObjectInput{Bucket: &b.Name, Key: b.key(url), Body: bytes.NewReader(content), Metadata: metadata})
	check(b.t, err)
}

// Tamper changes one byte of an object, and neither its size nor its metadata.
func (b *Bucket) Tamper(url string) {
	content, metadata := b.Get(url)
	content[len(content)/2]++
	b.Put(url, content, metadata)
}

// Delete removes an object.
func (b *Bucket) Delete(url string) {
	b.t.Helper()
	_, err := b.client.DeleteObject(context.Background(), &s3.DeleteObjectInput{Bucket: &b.Name, Key: b.key(url)})
	check(b.t, err)
}

// Keys gives the keys that end so.
func (b *Bucket) Keys(suffix string) (keys []string) {
	b.t.Helper()
	page, err := b.client.ListObjectsV2(context.Background(), &s3.ListObjectsV2Input{Bucket: &b.Name})
	check(b.t, err)
	for _, listed := range page.Contents {
		if strings.HasSuffix(*listed.Key, suffix) {
			keys = append(keys, *listed.Key)
		}
	}
	return keys
}

// Uploads counts the unfinished uploads to a key.
func (b *Bucket) Uploads(url string) int {
	b.t.Helper()
	page, err := b.client.ListMultipartUploads(context.Background(), &s3.ListMultipartUploadsInput{Bucket: &b.Name, Prefix: b.key(url)})
	check(b.t, err)
	return len(page.Uploads)
}

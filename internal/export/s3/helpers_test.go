//go:build unix

package s3

import (
	"archive/tar"
	"context"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/objectstore/storetest"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// lab is one sandbox that exports one file through a proxy, with the least rights.
type lab struct {
	*testing.T
	bucket   *storetest.Bucket
	proxy    *storetest.Proxy
	settings objectstore.Settings
	export   spec.Export
	take     export.Take
	file     *file
	warnings *strings.Builder
}

func useCredentials(t *testing.T, c aws.Credentials) {
	for _, variable := range append(storetest.Env(c), "AWS_MAX_ATTEMPTS=1") {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func newLab(t *testing.T, server *storetest.Server) *lab {
	l := &lab{T: t, bucket: server.Bucket(t), proxy: server.StartProxy(t), warnings: new(strings.Builder)}
	useCredentials(t, l.bucket.LeastRights())
	l.export = spec.Export{
		Path: "/work/note", Destination: l.bucket.URL(), Format: spec.FormatDirectory, MaxSize: spec.DefaultMaxSize,
		Store: spec.Store{Endpoint: l.proxy.Endpoint, Region: storetest.Region, PathStyle: true},
	}
	return l.sandbox("sbx-a", "one")
}

// sandbox gives another that exports to the same place.
func (l *lab) sandbox(id, content string) *lab {
	other := *l
	other.file = &file{content: content}
	other.take = export.Take{
		Request:    export.Request{Sandbox: export.Sandbox{Files: other.file, ID: id, Disk: "disk-1"}, Exists: true},
		Freeze:     func(ctx context.Context, read func(context.Context) error) error { return read(ctx) },
		MayPublish: func(context.Context) error { return nil },
		MustSpare:  func(context.Context, export.Origin, time.Time) bool { return false },
	}
	return &other
}

// file is a sandbox with one file, which is its content and then padding bytes of noise.
type file struct {
	export.Files
	content string
	padding int64
}

func (f *file) Fingerprint(context.Context, export.FileInfo, []string, ...string) string { return "" }

func (f *file) Browse(context.Context) export.Browser { return nil }

func (f *file) Open(_ context.Context, name string) (io.ReadCloser, error) {
	r, w := io.Pipe()
	go func() {
		archive := tar.NewWriter(w)
		_ = archive.WriteHeader(&tar.Header{Name: name[strings.LastIndexByte(name, '/')+1:], Size: int64(len(f.content)) + f.padding, Mode: 0o644})
		_, _ = io.Copy(archive, io.MultiReader(strings.NewReader(f.content), io.LimitReader(rand.NewChaCha8([32]byte{}), f.padding)))
		w.CloseWithError(archive.Close())
	}()
	return r, nil
}

func (l *lab) destination() Destination {
	return Destination{Plain: export.Plain{Export: l.export}, Stores: objectstore.New(l.settings)}
}

func (l *lab) context() context.Context {
	return problem.WithReporter(l.Context(), problem.Reporter{Warn: func(p *problem.Problem) { l.warnings.WriteString(p.Detail) }})
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) fails(err error, words string) {
	l.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		l.Fatalf("got %v, want an error with %q", err, words)
	}
}

func equal[T comparable](l *lab, what string, got, want T) {
	l.Helper()
	if got != want {
		l.Fatalf("%s: got %.200v, want %.200v", what, got, want)
	}
}

func (l *lab) stage() export.Staged {
	l.Helper()
	staged, err := l.destination().Stage(l.context(), l.take)
	l.must(err)
	return staged
}

func (l *lab) finish(staged export.Staged) error {
	defer staged.Discard()
	receipt, err := staged.Publish(l.context())
	if err == nil {
		l.take.Last = &receipt
	}
	return err
}

func (l *lab) try() error {
	staged, err := l.destination().Stage(l.context(), l.take)
	if err != nil {
		return err
	}
	return l.finish(staged)
}

func (l *lab) publish() record.Receipt {
	l.Helper()
	l.must(l.try())
	return *l.take.Last
}

// examine gives the first finding, or that it is current, and where the copy is.
func (l *lab) examine(thorough bool) (found export.Finding, output string) {
	l.Helper()
	req := l.take.Request
	req.Thorough = thorough
	result, err := export.Examine(l.Context(), l.destination(), req)
	l.must(err)
	if result.Receipt != nil {
		output = result.Receipt.Output
	}
	return append(result.Findings, export.Finding{Status: export.StatusCurrent})[0], output
}

// stands requires a quick look and a thorough one to agree, and gives where the copy is.
func (l *lab) stands(want export.Status) (output string) {
	l.Helper()
	for _, thorough := range []bool{false, true} {
		var found export.Finding
		if found, output = l.examine(thorough); found.Status != want {
			l.Fatalf("with Thorough %t, found %+v, want %s", thorough, found, want)
		}
	}
	return output
}

func (l *lab) output() string { return Output(l.export) }

// isTidy requires that nothing is left of any upload.
func (l *lab) isTidy() {
	l.Helper()
	equal(l, "unfinished uploads", l.bucket.Uploads(l.output()), 0)
	equal(l, "notes", len(l.bucket.Keys(noteExt)), 0)
}

package export

import (
	"context"
	"io"
	"slices"
	"sync"
)

// Examine verifies and compares at once. The destination's findings come first, and stand even after an error.
func Examine(ctx context.Context, d Destination, req Request) (Result, error) {
	// Verify may keep the destination busy for long, so it waits until Compare turns from there to the sandbox.
	verified := make(chan Result)
	verify := sync.OnceFunc(func() { go func() { verified <- d.Verify(ctx, req) }() })
	watched := req
	watched.Sandbox.Files = watchedFiles{req.Sandbox.Files, verify}
	compared, err := d.Compare(ctx, watched)
	verify()
	result := <-verified
	for _, f := range compared.Findings {
		if !slices.ContainsFunc(result.Findings, func(known Finding) bool { return known.Status == f.Status }) {
			result.Findings = append(result.Findings, f)
		}
	}
	if result.Receipt == nil {
		result.Receipt = compared.Receipt
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

type watchedFiles struct {
	Files
	onRead func()
}

func (w watchedFiles) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	w.onRead()
	return w.Files.Open(ctx, path)
}

func (w watchedFiles) Fingerprint(ctx context.Context, at FileInfo, exclude []string, without ...string) string {
	w.onRead()
	return w.Files.Fingerprint(ctx, at, exclude, without...)
}

func (w watchedFiles) Browse(ctx context.Context) Browser {
	w.onRead()
	return w.Files.Browse(ctx)
}

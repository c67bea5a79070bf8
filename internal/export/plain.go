package export

import (
	"context"

	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// Plain is the part of a [Destination] that holds every file that exclude does not match.
type Plain struct{ Export spec.Export }

// Selective is false.
func (Plain) Selective() bool { return false }

// Leftover is always none.
func (Plain) Leftover(*record.Receipt) Leftover { return Leftover{} }

// Covers goes by exclude alone.
func (p Plain) Covers(context.Context, Request, string) (Coverage, error) {
	return func(rel string) Cover {
		if Excluded(p.Export.Exclude, rel) {
			return Omitted
		}
		return Held
	}, nil
}

// Stale is the result for a path that differs from its copy.
func (p Plain) Stale(ctx context.Context, req Request, diff Diff) (Result, error) {
	has, err := HasContent(ctx, req.Sandbox.Files, req.At, p.Export.Exclude)
	return Found(Finding{Status: StatusStale, Diff: diff, Empty: !has && err == nil}), err
}

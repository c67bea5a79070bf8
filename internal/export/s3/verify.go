package s3

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// find gives the copy of the request's path, at the output or set aside, and prefers one from the same disk.
// If there is none, it gives what is at the output.
func (d Destination) find(ctx context.Context, req export.Request) (stored, error) {
	origin, last := d.spec(req).Origin, spec.ObjectAt(req.Last.Output).Key
	output, err := d.slot(path.Base(last))
	if err != nil {
		return stored{}, err
	}
	renewed := output
	renewed.home = export.Parent(last)
	var best stored
	for i, s := range slices.Compact([]slot{output, renewed, output.kept(req.Last.Upload.ID)}) {
		found, err := s.look(ctx)
		switch {
		case err != nil || found.isCopyFrom(origin) && found.header.Disk == origin.Disk:
			return found, err
		case i == 0 || found.isCopyFrom(origin) && !best.isCopyFrom(origin):
			best = found
		}
	}
	if best.object != nil && best.id == "" {
		// Something else has written there, and the receipt's manifest shows whether those are the same bytes.
		err = best.describe(ctx, req.Last.Upload.ID)
	}
	return best, err
}

// findOrExplain gives the copy, or else what is wrong.
func (d Destination) findOrExplain(ctx context.Context, req export.Request) (stored, *export.Finding) {
	c, err := d.find(ctx, req)
	switch {
	case err != nil:
		return c, findingOf(err)
	case c.flaw != nil:
		return c, findingOf(fmt.Errorf("%s has no manifest that can be read: %w", c.url(), c.flaw))
	case !c.isCopyFrom(d.spec(req).Origin):
		return c, &export.Finding{Status: export.StatusMissing}
	}
	return c, nil
}

func findingOf(err error) *export.Finding {
	f := &export.Finding{Status: export.StatusUnverified, Detail: err.Error()}
	if errors.Is(err, objectstore.ErrAbsent) {
		f.Status = export.StatusMissing
	} else if errors.Is(err, manifest.ErrDamaged) {
		f.Status = export.StatusDamaged
	}
	return f
}

// isIntact downloads the object only if nothing else vouches for it. An ETag is not a hash, so it is not enough for a thorough look.
func (c stored) isIntact(ctx context.Context, last *record.Receipt, thorough bool) (bool, error) {
	o, h := c.object, c.header
	// A copy that the store made has an ETag of its own.
	untouched := last != nil && last.Upload.ID == o.Metadata[idField] && (last.Upload.ETag == o.ETag || last.Output != c.url())
	switch comparable := len(h.Checksums) > 0 && o.Checksum != ""; {
	case o.Size != h.StoredBytes():
		return false, nil
	case comparable && slices.Contains(h.Checksums, o.Checksum), !comparable && !thorough && untouched:
		return true, nil
	}
	var intact bool
	err := c.bucket.Read(ctx, o.Key, o.ETag, func(body io.Reader) error {
		sum, err := export.Pump(io.Discard, body, o.Size, func(int) error { return nil })
		intact = hex.EncodeToString(sum[:]) == h.SHA256
		return err
	})
	return intact, err
}

// Verify goes by the copy's own manifest. The receipt only says where to look.
func (d Destination) Verify(ctx context.Context, req export.Request) export.Result {
	c, finding := d.findOrExplain(ctx, req)
	if finding != nil {
		return export.Found(*finding)
	}
	result := export.Result{Receipt: new(c.header.Receipt(c.url()))}
	if intact, err := c.isIntact(ctx, req.Last, req.Thorough); err != nil {
		result.Findings = []export.Finding{*findingOf(err)}
	} else if !intact {
		result.Findings = []export.Finding{{Status: export.StatusDamaged}}
		result.Findings[0].Diff.Add(export.Changed, "", c.name)
	}
	return result
}

// Compare reads nothing of a large path whose fingerprint is the one that it had when it was taken.
func (d Destination) Compare(ctx context.Context, req export.Request) (export.Result, error) {
	c, finding := d.findOrExplain(ctx, req)
	files, last := req.Sandbox.Files, req.Last.Upload
	switch {
	case finding != nil:
		return export.Found(*finding), nil
	case !req.Exists:
		return export.Found(export.PathGone()), nil
	case !req.Thorough && c.id == last.ID && last.Fingerprint != "" && last.Fingerprint == files.Fingerprint(ctx, req.At, d.Export.Exclude):
		return export.Result{}, nil
	}
	m, err := c.readManifest(ctx)
	if err != nil {
		return export.Found(*findingOf(err)), nil
	}
	diff, err := m.Compare(ctx, files, d.spec(req))
	if err != nil || diff.Total == 0 {
		return export.Result{}, err
	}
	return d.Stale(ctx, req, diff)
}

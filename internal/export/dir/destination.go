package dir

import (
	"context"
	"errors"
	"fmt"
	"path"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// Destination is an [export.Destination].
type Destination struct {
	export.Plain
	// Dir gives the absolute form of Export.Destination.
	Dir func() (string, error)
}

// Output gives the host path of an export's copy in an absolute directory.
func Output(e spec.Export, dir string) string {
	return Spec{Spec: export.Request{}.Spec(e), Destination: dir}.Output()
}

func (d Destination) spec(req export.Request) (Spec, error) {
	dir, err := d.Dir()
	return Spec{Spec: req.Spec(d.Export), Destination: dir}, err
}

// Check finds an output that is taken, or that is inside the exported path, before the first take of a protected export.
func (d Destination) Check(ctx context.Context, req export.Request) error {
	if !d.Export.Protect || req.Last != nil {
		return nil
	}
	req.At = export.FileInfo{Path: path.Clean(d.Export.Path)}
	s, err := d.specToWrite(req)
	if err != nil {
		return err
	}
	return CheckOutput(ctx, s, Options{})
}

func wroteBefore(req export.Request) bool { return req.Last != nil && !req.Last.Skipped }

// specToWrite refuses an export that would copy its own output through a mount, and so never be current.
func (d Destination) specToWrite(req export.Request) (Spec, error) {
	s, err := d.spec(req)
	if err != nil || req.Sandbox.MountedAt == nil {
		return s, err
	}
	root := req.At.Path
	for target, output := range req.Sandbox.MountedAt(s.Output()) {
		if !paths.IsUnder(output, root) || export.Excluded(s.Exclude, paths.RelativeTo(output, root)) {
			continue
		}
		advice := "Choose a destination outside the mounted directory"
		if target != root && paths.IsUnder(target, root) {
			advice += fmt.Sprintf(", or exclude %q, whose files are on the host already", paths.RelativeTo(target, root))
		}
		return s, problem.New("Export would copy itself",
			"The export of %q from sandbox %s writes to %s, which the mount at %q shows inside that path. %s.",
			d.Export.Path, req.Sandbox.Label, s.Output(), target, advice).At("destination")
	}
	return s, nil
}

// find gives the copy, or else what is wrong.
func (d Destination) find(ctx context.Context, req export.Request) (*Copy, export.Result) {
	s, err := d.spec(req)
	if err != nil {
		return nil, export.Found(export.Finding{Status: export.StatusMissing, Detail: err.Error()})
	}
	switch c, err := Find(ctx, s); {
	case errors.Is(err, ErrNoManifest):
		return nil, export.Found(export.Finding{Status: export.StatusMissing, Detail: err.Error()})
	case errors.Is(err, ErrNoCopy):
		return nil, export.Found(export.Finding{Status: export.StatusMissing})
	case err != nil:
		return nil, export.Found(damaged(err))
	default:
		return c, export.Result{}
	}
}

func damaged(err error) export.Finding {
	return export.Finding{Status: export.StatusDamaged, Detail: err.Error()}
}

func (c *Copy) receipt() record.Receipt { return c.header.Receipt(c.Path) }

// Verify goes by the copy's own manifest, and not by the receipt.
func (d Destination) Verify(ctx context.Context, req export.Request) export.Result {
	c, result := d.find(ctx, req)
	if c == nil {
		return result
	}
	result.Receipt = new(c.receipt())
	if diff, err := c.Verify(ctx, req.Thorough); err != nil {
		result.Findings = []export.Finding{damaged(err)}
	} else if diff.Total > 0 {
		result.Findings = []export.Finding{{Status: export.StatusDamaged, Diff: diff}}
	}
	return result
}

// Compare reads nothing of a large path whose fingerprint is the one that it had when it last was current.
func (d Destination) Compare(ctx context.Context, req export.Request) (export.Result, error) {
	c, result := d.find(ctx, req)
	if c == nil {
		return result, nil
	} else if !req.Exists {
		return export.Found(export.PathGone()), nil
	}
	files := req.Sandbox.Files
	var fingerprint string
	if !req.Thorough && !c.Small() {
		if fingerprint = files.Fingerprint(ctx, req.At, d.Export.Exclude); fingerprint != "" && fingerprint == c.Hint() {
			return result, nil
		}
	}
	switch diff, err := c.Compare(ctx, files, c.spec); {
	case errors.Is(err, manifest.ErrDamaged):
		return export.Found(damaged(err)), nil
	case err != nil:
		return result, err
	case diff.Total > 0:
		c.SetHint(ctx, "")
		// Whatever fooled a fingerprint could fool the marks, and the next export must mend this for sure.
		if req.Thorough {
			c.SetMarks(ctx, nil)
		}
		return d.Stale(ctx, req, diff)
	case fingerprint != "":
		c.SetHint(ctx, fingerprint)
	}
	return result, nil
}

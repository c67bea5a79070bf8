package dir

import (
	"cmp"
	"context"
	"os"

	"terraform-provider-sandbox/internal/export"
)

// Unpack reads a path into an empty directory as an export would, with no manifest, and gives the name that it has there.
func Unpack(ctx context.Context, src export.Source, spec export.Spec, work *os.Root) (name string, err error) {
	entries, links, err := extract(ctx, src, Spec{Spec: spec}, newTree(work, Spec{Spec: spec}, nil), nil)
	if err != nil {
		return "", err
	}
	for _, link := range links {
		if err := work.Link(export.Join(stagedOutput, link.first), export.Join(stagedOutput, link.path)); err != nil {
			return "", err
		}
	}
	for _, e := range entries {
		// The owner must be able to move it.
		if e.Type == export.TypeDir {
			err = cmp.Or(err, ignoreUnsupported(work.Chmod(export.Join(stagedOutput, e.Path), hostMode(e)|0o700)))
		}
	}
	return stagedOutput, err
}

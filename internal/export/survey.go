package export

import (
	"context"
	"io"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Survey lists a source as it was at one instant, in any order. An entry
// whose mark is that of an earlier survey has not changed since.
type Survey struct {
	Entries []wire.Listed
	// Fingerprint is what [Files.Fingerprint] would have given.
	Fingerprint string
	// Still says that nothing could write during the listing, so that its marks can be trusted.
	Still bool
	// Fetch gives a tar stream of just these entries, in this order and as they were surveyed.
	Fetch func(ctx context.Context, wanted []wire.Listed) (io.ReadCloser, error)
	Close func()

	exclude []string
	names   int
}

// NewSurvey begins a survey that leaves out what the patterns exclude.
func NewSurvey(exclude []string) *Survey { return &Survey{exclude: exclude} }

// Add reports false once the survey is past the limits of any export.
func (v *Survey) Add(l wire.Listed) bool {
	if !Excluded(v.exclude, l.Path) {
		v.Entries, v.names = append(v.Entries, l), v.names+len(l.Path)
	}
	return len(v.Entries) <= MaxEntries && v.names <= MaxNameBytes
}

package dir

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// maxChangedBytes is as much as is worth reading from inside a sandbox, at its own expense.
const maxChangedBytes = 64 << 20

// ErrNoShortcut means that the whole source has to be read.
var ErrNoShortcut = errors.New("too little of the earlier copy can be kept")

// Marks is what a copy must remember of the survey that came just before it was read.
type Marks []uint64

// marksOf gives a survey's marks, sorted.
func marksOf(v *export.Survey) Marks {
	marks := make(Marks, len(v.Entries))
	for i, l := range v.Entries {
		marks[i] = l.Mark
	}
	slices.Sort(marks)
	return marks
}

// SetMarks stores marks for [StageChanges], if it can. None drops them.
func (c *Copy) SetMarks(ctx context.Context, marks Marks) {
	value, _ := binary.Append(nil, binary.BigEndian, []uint64(marks))
	c.remember(ctx, marksExt, value)
}

func (s slot) savedMarks() (manifestID string, marks Marks) {
	saved := readCache[hint](s, marksExt)
	marks = make(Marks, len(saved.Value)/8)
	_, _ = binary.Decode(saved.Value, binary.BigEndian, []uint64(marks))
	return saved.Manifest, marks
}

// StageChanges is [Stage] for a tree that has an earlier copy with marks. It
// reads only what has changed since, and the sandbox need not hold still.
// After any error, Stage may still succeed.
func StageChanges(ctx context.Context, survey *export.Survey, spec Spec, opts Options) (*Staged, error) {
	s, err := openSlot(spec)
	if err != nil {
		return nil, ErrNoShortcut
	}
	marked, marks := s.savedMarks()
	s.close()

	var same, wanted []wire.Listed
	var size int64
	for _, l := range survey.Entries {
		// A stream begins with its root.
		if _, known := slices.BinarySearch(marks, l.Mark); known && l.Path != "" {
			same = append(same, l)
		} else {
			wanted, size = append(wanted, l), size+min(l.Size, maxChangedBytes+1)
		}
	}
	if len(same) == 0 || len(wanted) > max(len(same), manifest.SmallFiles) || size > maxChangedBytes {
		return nil, ErrNoShortcut
	}
	staged, err := stage(ctx, spec, opts, func(b *base) (export.Source, error) {
		if b == nil || b.ID() != marked {
			return nil, ErrNoShortcut
		}
		for _, l := range same {
			if i, held := export.Search(b.Entries, l.Path); held {
				b.unchanged = append(b.unchanged, i)
			} else {
				wanted = append(wanted, l)
			}
		}
		slices.Sort(b.unchanged)
		slices.SortFunc(wanted, func(a, b wire.Listed) int { return strings.Compare(a.Path, b.Path) })
		return changes{survey.Fetch, wanted}, nil
	})
	if err == nil && len(staged.entries) != len(survey.Entries) {
		staged.Discard()
		return nil, fmt.Errorf("%w: it has other entries than were asked for", export.ErrBadStream)
	}
	return staged, err
}

type changes struct {
	fetch  func(context.Context, []wire.Listed) (io.ReadCloser, error)
	wanted []wire.Listed
}

func (c changes) Open(ctx context.Context, _ string) (io.ReadCloser, error) {
	return c.fetch(ctx, c.wanted)
}

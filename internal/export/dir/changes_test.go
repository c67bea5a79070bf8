//go:build unix

package dir

import (
	"archive/tar"
	"context"
	"fmt"
	"hash/fnv"
	"io"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/tartest"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func (b box) survey(spec Spec) *export.Survey {
	v := export.NewSurvey(spec.Exclude)
	v.Fetch = b.fetch
	for rel, n := range b.complete() {
		mark := fnv.New64a()
		fmt.Fprint(mark, rel, n)
		v.Add(wire.Listed{Path: rel, Size: int64(len(n.Body)), Mark: mark.Sum64()})
	}
	return v
}

func (b box) fetch(ctx context.Context, wanted []wire.Listed) (io.ReadCloser, error) {
	all := b.complete()
	var members []tartest.Member
	for _, l := range wanted {
		members = append(members, all[l.Path].At(path.Join("work", l.Path)))
	}
	return tartest.Pack(members...).Open(ctx, "")
}

func exportWithMarks(t tb, b box, spec Spec) {
	t.Helper()
	exportOnce(t, b, spec).SetMarks(t.Context(), marksOf(b.survey(spec)))
}

// exportChanges gives the paths that it had to read.
func exportChanges(t tb, b box, spec Spec) (fetched string) {
	t.Helper()
	survey := b.survey(spec)
	survey.Fetch = func(ctx context.Context, wanted []wire.Listed) (io.ReadCloser, error) {
		for _, l := range wanted {
			fetched += export.OrDot(l.Path) + " "
		}
		return b.fetch(ctx, wanted)
	}
	staged, err := StageChanges(t.Context(), survey, spec, Options{})
	check(t, err)
	c, _, err := staged.Publish(t.Context())
	check(t, err)
	c.SetMarks(t.Context(), marksOf(b.survey(spec)))
	return strings.TrimSpace(fetched)
}

func TestAnExportOfAnyChangesEqualsAFreshOne(t *testing.T) {
	spec := newSpec(t)
	exportWithMarks(t, large(), spec)
	// Every case builds on the copy that the one before it left.
	rapid.Check(t, func(t *rapid.T) {
		b := drawBox(t)
		for range 2 {
			exportChanges(t, besideLarge(b), spec)
			holds(t, spec, besideLarge(b))
			b, _ = drawChange(t, b)
		}
	})
}

func TestOnlyWhatChangedIsRead(t *testing.T) {
	spec, b := newSpec(t), large().with("big", tartest.File(strings.Repeat("x", 2*export.SmallFile))).with("logs/a", tartest.File("a"))
	spec.Exclude = []string{"logs"}
	exportWithMarks(t, b, spec)
	equal(t, exportChanges(t, b, spec), ".")

	b = b.with("d1/f001", tartest.File("new")).with("top", tartest.Symlink("big")).with("logs/b", tartest.File("b")).without("d2/f002")
	equal(t, exportChanges(t, b, spec), ". d1/f001 top")
	holds(t, spec, b.without("logs"))

	spec.Exclude = nil
	equal(t, exportChanges(t, b, spec), ". logs logs/a logs/b")
	holds(t, spec, b)
}

func TestNoShortcutIsTakenOnACopyThatMarksCannotVouchFor(t *testing.T) {
	changed := large().with("d0/f000", tartest.File("new"))
	for name, spoil := range map[string]func(*testing.T, *Spec){
		"edited on the host":   func(t *testing.T, spec *Spec) { tamper(t, spec.Output()+"/d1/f001") },
		"added to":             func(t *testing.T, spec *Spec) { write(t, spec.Output()+"/mine", "") },
		"published again":      func(t *testing.T, spec *Spec) { exportOnce(t, large().with("d1/f001", tartest.File("other")), *spec) },
		"marks dropped":        func(t *testing.T, spec *Spec) { find(t, *spec).SetMarks(t.Context(), nil) },
		"marks torn":           func(t *testing.T, spec *Spec) { write(t, metaPath(*spec, marksExt), `{"manifest":"`) },
		"from an earlier disk": func(_ *testing.T, spec *Spec) { spec.Origin.Disk = "disk-2" },
	} {
		t.Run(name, func(t *testing.T) {
			spec := newSpec(t)
			exportWithMarks(t, large(), spec)
			spoil(t, &spec)
			_, err := StageChanges(t.Context(), changed.survey(spec), spec, Options{})
			fails(t, err, ErrNoShortcut)
			equal(t, len(litter(spec)), 0)
		})
	}
}

func TestChangesThatDoNotFitTheCopyAreRefused(t *testing.T) {
	spec, changed := newSpec(t), large().with("d0/f000", tartest.File("new"))
	exportWithMarks(t, large(), spec)
	root, edit := tartest.Dir(0o755).At("work"), tartest.File("new").At("work/d0/f000")
	whole := tartest.Pack(root, edit)
	for _, c := range []struct {
		answer tartest.Raw
		want   error
	}{
		{tartest.Pack(root), export.ErrBadStream},
		{tartest.Pack(root, edit, tartest.File("unasked").At("work/d1/f001")), export.ErrBadStream},
		{tartest.Pack(root, edit, tartest.Symlink("/").At("work/d1")), export.ErrBadStream},
		{tartest.Pack(root, tartest.Node{Flag: tar.TypeReg}.At("work/../d0")), export.ErrBadStream},
		{tartest.Pack(tartest.Symlink("/").At("work"), edit), export.ErrBadStream},
		{whole[:len(whole)-1024], export.ErrCutStream},
	} {
		survey := changed.survey(spec)
		survey.Fetch = func(ctx context.Context, _ []wire.Listed) (io.ReadCloser, error) {
			return c.answer.Open(ctx, "")
		}
		_, err := StageChanges(t.Context(), survey, spec, Options{})
		fails(t, err, c.want)
		holds(t, spec, large())
	}
}

func TestUnchangedFilesCountTowardsMaxSize(t *testing.T) {
	spec := newSpec(t)
	exportWithMarks(t, large(), spec)
	spec.MaxSize = 100
	_, err := StageChanges(t.Context(), large().survey(spec), spec, Options{})
	fails(t, err, export.ErrTooLarge)
}

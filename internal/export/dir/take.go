package dir

import (
	"context"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
)

// taken is an [export.Staged].
type taken struct {
	*Staged
	declaredPath string
	// The fingerprint and the marks let later runs read less of the sandbox.
	// They are gathered before the copy, so a change in between shows as one.
	fingerprint string
	marks       Marks
}

// Stage freezes the sandbox only if it has to read the whole path.
func (d Destination) Stage(ctx context.Context, take export.Take) (export.Staged, error) {
	s, err := d.specToWrite(take.Request)
	if err != nil {
		return nil, err
	}
	s.Progress = take.Progress
	s.Spare = func(from export.Origin, exportedAt time.Time) bool { return take.MustSpare(ctx, from, exportedAt) }
	opts := Options{
		Overwrite: d.Export.Overwrite, MayPublish: take.MayPublish, StayAside: take.Final, WroteBefore: wroteBefore(take.Request),
	}
	t := &taken{declaredPath: d.Export.Path}
	// A plan reads a small file again in any case.
	if !take.Final && (take.At.Dir || take.At.Size > manifest.SmallBytes) {
		t.stageChanges(ctx, take.Request, s, opts)
	}
	if t.Staged != nil {
		return t, nil
	}
	err = take.Freeze(ctx, func(ctx context.Context) (err error) {
		t.Staged, err = Stage(ctx, take.Sandbox.Files, s, opts)
		return err
	})
	if err == nil {
		return t, nil
	} else if t.Staged != nil {
		t.Discard()
	}
	return nil, err
}

// stageChanges gathers the fingerprint and the marks and, if they show that little has changed, stages from that little.
func (t *taken) stageChanges(ctx context.Context, req export.Request, s Spec, opts Options) {
	var survey *export.Survey
	if req.At.Dir && s.Format == export.Directory {
		survey = req.Sandbox.Files.Survey(ctx, req.At, s.Exclude)
	}
	if survey == nil {
		t.fingerprint = req.Sandbox.Files.Fingerprint(ctx, req.At, s.Exclude)
		return
	}
	defer survey.Close()
	if t.fingerprint = survey.Fingerprint; survey.Still {
		t.marks = marksOf(survey)
		// Whatever fails here is met again, and reported, when the whole tree is read.
		t.Staged, _ = StageChanges(ctx, survey, s, opts)
	}
}

func (t *taken) Publish(ctx context.Context) (record.Receipt, error) {
	c, notes, err := t.Staged.Publish(ctx)
	if err != nil {
		return record.Receipt{}, err
	}
	receipt := c.receipt()
	if !c.Small() {
		c.SetHint(ctx, t.fingerprint)
		c.SetMarks(ctx, t.marks)
		receipt.Watch = t.spec.ReadPath
	}
	if notes.SetAside != "" {
		problem.Warn(ctx, manifest.Kept(t.spec.Output(), notes.SetAsideWhy, notes.SetAside, t.opts.Overwrite))
	}
	if n := len(notes.Special); n > 0 {
		problem.Warn(ctx, problem.New("Special files left out",
			`%q has %d fifos or devices, such as %q, which a directory export does not create on the host. To keep them, set format = "tar.gz".`,
			t.declaredPath, n, slices.Min(notes.Special)))
	}
	return receipt, nil
}

package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

// taken is an [export.Staged].
type taken struct {
	reading              *reading
	work                 *Work
	take                 export.Take
	target               Target
	declaredPath, output string
	git                  spec.GitTarget
	// fingerprint is taken before the files are read, so a change in between shows as one.
	fingerprint string
}

// Stage reads the directory, and reaches no remote.
func (d Destination) Stage(ctx context.Context, take export.Take) (export.Staged, error) {
	t := &taken{take: take, declaredPath: d.Export.Path, output: Output(*d.Export.Git), git: *d.Export.Git}
	var err error
	if t.target, err = d.target(take.Request); err == nil && t.target.Previous == "" {
		t.target.Previous, err = take.History.LastPublished(ctx, t.output)
	}
	if err != nil {
		return nil, err
	}
	r := d.beginReading(ctx, take.Request)
	r.box.Pushed, r.spec.Progress, r.still, t.target.MayPush = t.target.Previous, take.Progress, take.Freeze, take.MayPublish
	t.reading = r
	if err = t.read(ctx); err == nil && r.browser != nil && !slices.Equal(t.work.state.Ignored, r.box.Ignored) {
		// Once more, for a fingerprint that leaves out what is ignored now.
		r.box.Ignored = t.work.state.Ignored
		t.work.Close()
		err = t.read(ctx)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return t, nil
}

func (t *taken) read(ctx context.Context) (err error) {
	unread := len(t.reading.box.Ignored)
	t.fingerprint = t.reading.fingerprint(ctx)
	if t.work, err = t.reading.inspect(ctx); len(t.reading.box.Ignored) != unread {
		// It was blind to a path that is no longer ignored.
		t.fingerprint = ""
	}
	return err
}

func (t *taken) Discard() {
	t.work.Close()
	t.reading.close()
}

func (t *taken) Publish(ctx context.Context) (record.Receipt, error) {
	problem.Step(ctx, "pushing to "+t.output)
	commit, otherBranch, err := t.push(ctx)
	if m := t.work.snapshot.mirror; m != nil && errors.As(err, new(*failure)) {
		// A crash of this host may have damaged it, and the next try must not fail for that too.
		_ = m.empty()
	}
	var state State
	if err == nil {
		state, err = t.work.Inspect(ctx)
	}
	if err == nil && otherBranch == "" {
		err = t.take.History.RecordPublished(ctx, t.output, commit)
	}
	if err != nil {
		return record.Receipt{}, err
	}
	if otherBranch != "" {
		t.output = Output(spec.GitTarget{Repository: t.git.Repository, Branch: otherBranch})
	}
	if len(state.Left) > 0 {
		problem.Warn(ctx, problem.New("Work not pushed", "The push from sandbox %s to %s does not carry: %s.\n\n"+
			"Destroy is blocked until that is committed, merged or deleted in the sandbox, or %q is also exported to a directory.",
			t.take.Sandbox.Label, t.output, strings.Join(state.Left, "; "), t.declaredPath))
	}
	ignored := t.reading.box.Ignored
	return record.Receipt{
		At: t.take.Now(), Output: t.output, Files: state.Files, Bytes: state.Bytes, Watch: wire.Scope(t.take.At.Path, ignored),
		Push: &record.Push{
			Commit: commit, Branch: otherBranch, Head: state.Head, Tree: state.Tree, Left: state.Left, Elsewhere: state.Elsewhere,
			Fingerprint: t.fingerprint, Ignored: ignored, Outside: state.Outside,
		},
	}, nil
}

// push tries the export's own branch first, even after one that went elsewhere. It gives the branch if it is another.
func (t *taken) push(ctx context.Context) (commit, otherBranch string, err error) {
	commit, err = t.work.Push(ctx, t.target)
	if last := pushOf(t.take.Last); err == nil && commit == last.Commit {
		otherBranch = last.Branch
	}
	if errors.Is(err, ErrMoved) && t.git.OnDiverged == spec.OnDivergedNewBranch {
		other := t.target
		other.Branch += "-" + t.take.Sandbox.ID
		if commit, err = t.work.Push(ctx, other); err == nil {
			problem.Warn(ctx, problem.New("Pushed to a new branch",
				"Branch %q has commits that sandbox %s has not merged, so its work is on %q. Merge the two on the remote, or %s",
				t.target.Branch, t.take.Sandbox.Label, other.Branch, t.howToMerge()))
		}
		otherBranch = other.Branch
	}
	switch {
	case errors.Is(err, ErrShallow):
		err = t.adviseOnShallow(err)
	case errors.Is(err, ErrMoved) && t.work.state.Head == "":
		err = fmt.Errorf(`%w. The sandbox has no commit to merge it with, so export to another branch, or set on_diverged = "new_branch"`, err)
	case errors.Is(err, ErrMoved):
		err = fmt.Errorf(`%w. Set on_diverged = "new_branch", or %s`, err, t.howToMerge())
	}
	return commit, otherBranch, err
}

func (t *taken) howToMerge() string {
	return fmt.Sprintf("bring the branch in as %q, commit and merge it in the sandbox, and export again:\n  %s",
		"origin/"+t.target.Branch, text.Line(t.take.CommandLine("fetch", t.take.Sandbox.ID)))
}

func (t *taken) adviseOnShallow(err error) error {
	id := t.take.Sandbox.ID
	fetch := t.take.CommandLine("exec", id) + " " + text.Shell("--", "git", "-C", t.declaredPath, "fetch", "--unshallow")
	elsewhere := t.take.CommandLine("export", id, t.declaredPath, "--to", t.take.SuggestedDir())
	return fmt.Errorf("%w\n\n"+
		"If git in the sandbox can reach the clone's origin, fetch the rest of the history, and then export again:\n  %s\n\n"+
		"Or push that history there from a full clone. Or keep the work in a directory instead:\n  %s",
		err, text.Line(fetch), text.Line(elsewhere))
}

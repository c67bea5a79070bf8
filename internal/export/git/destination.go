package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/gitref"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// Destination is an [export.Destination].
type Destination struct {
	Export spec.Export
	// Repository gives Export.Git.Repository as this host reaches it: with its credentials, or as an absolute path.
	Repository func() (string, error)
	// Cache is a directory of this sandbox and export alone, or "". Losing it costs only time.
	Cache string
}

// Output names a branch, the same for every spelling of its repository.
func Output(t spec.GitTarget) string { return gitref.Identity(t.Repository) + "#" + t.Branch }

func pushOf(receipt *record.Receipt) record.Push {
	if receipt == nil || receipt.Push == nil {
		return record.Push{}
	}
	return *receipt.Push
}

func (d Destination) target(req export.Request) (Target, error) {
	repository, err := d.Repository()
	return Target{
		Repository: repository, Branch: d.Export.Git.Branch, Message: d.Export.Git.Message,
		Lineage: req.Sandbox.Lineage, Previous: pushOf(req.Last).Commit,
	}, err
}

// Check finds nothing, since only a push shows whether a push would be taken.
func (Destination) Check(context.Context, export.Request) error { return nil }

// Selective is true: git's ignore rules apply.
func (Destination) Selective() bool { return true }

// leftInHistory matches the work that is wholly inside .git.
var leftInHistory = regexp.MustCompile(
	`^((branch|tag|linked worktree) ".*"|\d+ stash(es)?|Git LFS objects|(notes|work set aside) in ".*")$`)

// Leftover gives what a push does not carry.
func (Destination) Leftover(receipt *record.Receipt) export.Leftover {
	left := export.Leftover{Work: pushOf(receipt).Left, Elsewhere: pushOf(receipt).Elsewhere}
	if len(left.Work) > 0 && !slices.ContainsFunc(left.Work, func(work string) bool { return !leftInHistory.MatchString(work) }) {
		left.OnlyIn = dotGit
	}
	return left
}

// Covers works out what a push would hold now. Git's own files are accounted for.
func (d Destination) Covers(ctx context.Context, req export.Request, dir string) (export.Coverage, error) {
	var held int
	var omitted map[string]bool
	if req.Exists {
		r := d.beginReading(ctx, req)
		defer r.close()
		work, err := r.inspect(ctx)
		if err == nil {
			defer work.Close()
			held, omitted = work.omits(dir)
		} else if !errors.Is(err, export.ErrEmpty) {
			return nil, err
		}
	}
	return func(rel string) export.Cover {
		if paths.IsUnder(rel, dotGit) {
			return export.Accounted
		} else if held == 0 || underAny(omitted, rel) {
			return export.Omitted
		}
		return export.Held
	}, nil
}

// Verify counts a remote that does not answer as one that lacks the commit.
func (d Destination) Verify(ctx context.Context, req export.Request) export.Result {
	t, err := d.target(req)
	var holds bool
	if err == nil {
		holds, err = Holds(ctx, t.Repository, cmp.Or(pushOf(req.Last).Branch, t.Branch), t.Previous)
	}
	if holds && err == nil {
		return export.Result{}
	}
	detail := fmt.Sprintf("the remote no longer holds commit %.12s", t.Previous)
	if err != nil {
		detail = "the remote could not confirm the commit: " + err.Error()
	}
	return export.Found(export.Finding{Status: export.StatusMissing, Detail: detail})
}

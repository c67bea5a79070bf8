package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"terraform-provider-sandbox/internal/gitref"
)

// ErrMoved is wrapped in the error for a branch with commits from elsewhere.
var ErrMoved = errors.New("the branch has moved")

// ErrShallow is wrapped in the error for a push that needs history which the sandbox's clone lacks.
var ErrShallow = errors.New("the sandbox's repository is a shallow clone")

var errOtherFormat = errors.New("one of the two repositories uses SHA-1 and the other SHA-256")

// Target says where work goes.
type Target struct {
	Repository string
	Branch     string
	Message    string // for the commit of uncommitted changes; a default when ""
	Lineage    string // the ID of the sandbox or workspace
	Previous   string // the commit this lineage last pushed there, or ""
	// MayPush, if set, is asked at the last moment. An error leaves the branch as it is.
	MayPush func(context.Context) error
}

func (t Target) open() (remote, error) {
	switch {
	case t.Previous != "" && !isHash(t.Previous):
		return remote{}, fmt.Errorf("the commit on record, %q, is not a full hash: export to another branch", t.Previous)
	case strings.ContainsFunc(t.Lineage, unicode.IsControl):
		return remote{}, fmt.Errorf("%q is not the ID of a sandbox or workspace", t.Lineage)
	}
	r, err := newRemote(t.Repository)
	return r, errors.Join(err, gitref.ValidateBranch(t.Branch))
}

// Push makes the branch contain the sandbox's commits and its working directory,
// and returns the commit that holds both. It never forces, and does not bring back
// a branch whose work another ref holds. Work with no
// commits takes the remote's hash function, which changes what Inspect returns.
func (w *Work) Push(ctx context.Context, t Target) (string, error) {
	commit, err := w.push(ctx, t)
	if errors.Is(err, errOtherFormat) && w.state.Head == "" {
		if w.snapshot.format, w.state = sha256Format, nil; w.repo.format == sha256Format {
			w.snapshot.format = sha1Format
		}
		commit, err = w.push(ctx, t)
	}
	if errors.Is(err, errOtherFormat) {
		err = fmt.Errorf("cannot push to %q: %w. Export to a repository made with --object-format=%s, or to a destination", gitref.Redact(t.Repository), err, w.repo.format)
	}
	return commit, err
}

func (w *Work) push(ctx context.Context, t Target) (commit string, err error) {
	r, err := t.open()
	if err != nil {
		return "", err
	}
	state, err := w.Inspect(ctx)
	if err != nil {
		return "", err
	}
	p := &push{repo: w.repo, target: t, head: state.Head, tree: state.Tree}
	if p.tip, err = r.tip(ctx, w.repo, t.Branch); p.tip != "" && formatOf(p.tip) != p.format {
		return "", errOtherFormat
	} else if err == nil && p.tip != "" && p.tip != p.head {
		p.tip, err = r.fetch(ctx, w.repo, headsPrefix+t.Branch)
	}
	if err != nil {
		return "", err
	}
	shallow := w.snapshot.at(dotGit+"/shallow").size > 0
	if commit, err = p.choose(ctx); t.Previous != "" && (errors.Is(err, ErrMoved) || err == nil && p.tip == "") {
		// The branch may have been merged, and then deleted or begun anew.
		if merged, err := p.findElsewhere(ctx, r); merged != "" || err != nil {
			return merged, err
		}
	}
	if errors.Is(err, ErrMoved) && shallow && saidNo(p.run(ctx, "merge-base", p.tip, cmp.Or(p.head, p.tip))) {
		return "", fmt.Errorf("%w, and its history ends before it meets branch %q of %q", ErrShallow, t.Branch, r.label)
	} else if err != nil {
		return "", err
	}
	held, err := p.contains(ctx, p.tip, commit)
	if err == nil && t.MayPush != nil {
		if err := t.MayPush(ctx); err != nil {
			return "", err
		}
	}
	if err == nil && !held {
		err = r.in(w.repo).withEnv("LANGUAGE=en").with(setting{"advice.pushUpdateRejected", "false"}).run(ctx,
			"push", "--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no",
			"--", remoteName, commit+":"+headsPrefix+t.Branch)
	}
	switch {
	case said(err, "does not support this repository's hash algorithm"):
		return "", errOtherFormat
	case shallow && (said(err, "shallow update") || said(err, "missing necessary objects")):
		return "", fmt.Errorf("%w, and %q lacks the history before it: %w", ErrShallow, r.label, err)
	case err != nil:
		return "", explain(err, fmt.Sprintf("cannot push to branch %q of %q", t.Branch, r.label),
			"Check that you may push there and try again, or export to another branch.")
	}
	return commit, nil
}

// push decides which commit a branch should hold. head and tip are "" if absent.
type push struct {
	repo
	target          Target
	head, tree, tip string
}

func (p *push) choose(ctx context.Context) (string, error) {
	forward, err := p.contains(ctx, p.head, p.tip)
	if err != nil {
		return "", err
	}
	if forward {
		return p.buildOn(ctx, p.head)
	}
	own, err := p.ownsTip(ctx)
	if err != nil {
		return "", err
	}
	if own {
		return p.buildOn(ctx, p.tip)
	}
	return p.findContained(ctx)
}

// carries reports whether commit holds all the work.
func (p *push) carries(ctx context.Context, commit string) (bool, error) {
	if tree, err := p.treeOf(ctx, commit); err != nil || tree != p.tree {
		return false, err
	}
	return p.contains(ctx, commit, p.head)
}

// buildOn returns base if it carries the work, and otherwise a child that does.
func (p *push) buildOn(ctx context.Context, base string) (string, error) {
	if done, err := p.carries(ctx, base); err != nil || done {
		return base, err
	}
	var parents []string
	if base != "" {
		parents = append(parents, base)
	}
	merged, err := p.contains(ctx, base, p.head)
	if err != nil {
		return "", err
	}
	if !merged {
		parents = append(parents, p.head)
	}
	return p.commit(ctx, p.tree, parents, p.target)
}

// ownsTip also reads the trailer, since a run may be killed between its push
// and its record of it.
func (p *push) ownsTip(ctx context.Context) (bool, error) {
	if p.tip == p.target.Previous || p.target.Lineage == "" {
		return p.tip == p.target.Previous, nil
	}
	raw, err := p.output(ctx, "cat-file", "commit", p.tip)
	return strings.HasSuffix(raw, "\n"+trailer(p.target.Lineage)), err
}

// findContained accepts someone else's branch only if it has the work already.
func (p *push) findContained(ctx context.Context) (string, error) {
	for _, commit := range []string{p.head, p.target.Previous} {
		held, err := p.contains(ctx, p.tip, commit)
		if held {
			held, err = p.carries(ctx, commit)
		}
		if err != nil || held {
			return commit, err
		}
	}
	return "", fmt.Errorf("%w: %q of %q is at %.12s, which the sandbox has not merged, and an export never overwrites it",
		ErrMoved, p.target.Branch, gitref.Redact(p.target.Repository), p.tip)
}

// findElsewhere gives a commit that carries the work and that some ref of the remote holds, or "".
func (p *push) findElsewhere(ctx context.Context, r remote) (string, error) {
	if err := r.fetchEverything(ctx, p.repo); err != nil {
		return "", err
	}
	for _, commit := range []string{p.target.Previous, p.head} {
		held, err := p.reaches(ctx, "--glob="+remoteRefs, commit)
		if held {
			held, err = p.carries(ctx, commit)
		}
		if err != nil || held {
			return commit, err
		}
	}
	return "", nil
}

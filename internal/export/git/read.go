package git

import (
	"context"
	"errors"

	"terraform-provider-sandbox/internal/export"
)

// reading is one look at a sandbox's work. It first tries the short ways, none of which
// can change the result: from the inside, past what is ignored, and with a mirror.
type reading struct {
	box  Sandbox
	spec export.Spec
	at   export.FileInfo
	// files is a browser if the sandbox has one, and plain is never one.
	files, plain export.Files
	browser      export.Browser
	// still runs its argument, in a freeze if the reading needs one.
	still func(context.Context, func(context.Context) error) error
}

func unfrozen(ctx context.Context, read func(context.Context) error) error { return read(ctx) }

// beginReading leaves the caller to call close.
func (d Destination) beginReading(ctx context.Context, req export.Request) *reading {
	last, files := pushOf(req.Last), req.Sandbox.Files
	r := &reading{
		box:  Sandbox{User: req.Sandbox.User, Pushed: last.Commit, PushedTree: last.Tree, Ignored: last.Ignored, Cache: d.Cache},
		spec: req.Spec(d.Export), at: req.At, files: files, plain: files, still: unfrozen,
	}
	if req.Sandbox.Partial && !Stamps(last.Outside).FoundNothing() {
		r.box.Doubt = "those outside the workspace were lost with the container"
	}
	if r.browser = files.Browse(ctx); r.browser != nil {
		r.files = r.browser
	}
	return r
}

func (r *reading) close() {
	if r.browser != nil {
		r.browser.Close()
	}
}

func (r *reading) fingerprint(ctx context.Context) string {
	return r.files.Fingerprint(ctx, r.at, r.spec.Exclude, r.box.Ignored...)
}

// inspect gives work that has been inspected. Afterwards box.Ignored has what was left unread.
func (r *reading) inspect(ctx context.Context) (w *Work, err error) {
	if r.box.Env, err = r.plain.Env(ctx); err != nil {
		return nil, err
	}
	for repacked := false; ; {
		w, r.box.Files = nil, r.files
		err = r.still(ctx, func(ctx context.Context) (err error) {
			w, err = Capture(ctx, r.box, r.spec)
			return err
		})
		captured := err == nil
		if captured {
			if _, err = w.Inspect(ctx); err == nil {
				return w, nil
			}
		}
		_, unreadable := errors.AsType[*export.SourceError](err)
		retry := ctx.Err() == nil
		switch _, inside := r.files.(export.Browser); {
		case !retry:
		case errors.Is(err, errNeeded):
			r.box.Ignored = nil
		case errors.Is(err, errOutdated) && !repacked:
			repacked = true
		case unreadable && inside:
			r.files = r.plain
		case captured && !unreadable && w.snapshot.mirror != nil:
			// The fault may be the mirror's.
			_, r.box.Cache = w.snapshot.mirror.empty(), ""
		default:
			retry = false
		}
		if w != nil {
			w.Close()
		}
		if !retry {
			return nil, err
		}
	}
}

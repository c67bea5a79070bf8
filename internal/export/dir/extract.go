package dir

import (
	"context"
	"fmt"
	"runtime"

	"terraform-provider-sandbox/internal/export"

	"golang.org/x/sync/errgroup"
)

const (
	maxWriters = 4
	batchFiles = 64
	batchBytes = 256 << 10
)

// hardLink is a further name for a file. It is made at Publish, when the file
// is sure to have been written or carried over.
type hardLink struct{ path, first string }

// extractor turns a walk into a tree. Creating a small file costs more than
// reading it, so those go to workers, in batches.
type extractor struct {
	ctx     context.Context
	tree    *tree
	base    *base
	links   []hardLink
	batches chan []*export.Item
	batch   []*export.Item
	pending int64
}

func extract(ctx context.Context, src export.Source, spec Spec, t *tree, b *base) ([]export.Entry, []hardLink, error) {
	defer t.close()
	group, ctx := errgroup.WithContext(ctx)
	x := &extractor{ctx: ctx, tree: t, base: b, batches: make(chan []*export.Item, maxWriters)}
	for range min(maxWriters, runtime.GOMAXPROCS(0)) {
		group.Go(func() error { return x.writeBatches(t.fork()) })
	}
	var earlier export.Earlier
	if b != nil {
		earlier = export.Earlier{Entries: b.Entries, Unchanged: b.unchanged}
	}
	entries, err := export.WalkOver(ctx, src, spec.Spec, earlier, x.visit)
	if err == nil {
		err = x.flush()
	}
	close(x.batches)
	// A worker's failure cancels the walk, so it is the cause of both.
	if workerErr := group.Wait(); workerErr != nil {
		err = workerErr
	}
	return entries, x.links, err
}

func (x *extractor) visit(it *export.Item) error {
	switch {
	case it.Type.Special() && it.Path == "":
		return fmt.Errorf("%q is a special file, which a directory export cannot hold: use format %q", x.tree.label, export.TarGz)
	case it.Type.Special():
		return nil
	case it.LinkTo != "":
		x.links = append(x.links, hardLink{it.Path, it.LinkTo})
		return nil
	case it.Type == export.TypeFile && it.Unchanged:
		x.base.reused = append(x.base.reused, it.Path)
		return nil
	case it.Type != export.TypeFile || it.Size > export.SmallFile:
		return x.tree.create(it)
	case x.base.offer(it.Entry):
		return nil
	}
	x.batch = append(x.batch, it)
	if x.pending += it.Size; len(x.batch) < batchFiles && x.pending < batchBytes {
		return nil
	}
	return x.flush()
}

func (x *extractor) flush() error {
	select {
	case x.batches <- x.batch:
		x.batch, x.pending = nil, 0
		return nil
	case <-x.ctx.Done():
		return context.Cause(x.ctx)
	}
}

func (x *extractor) writeBatches(t *tree) error {
	defer t.close()
	for batch := range x.batches {
		for _, it := range batch {
			if err := t.create(it); err != nil {
				return err
			}
		}
	}
	return nil
}

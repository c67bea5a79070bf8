package export

import (
	"context"
	"fmt"
	"runtime"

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
	batches chan []*Item
	batch   []*Item
	pending int64
}

func extract(ctx context.Context, src Source, spec Spec, t *tree, b *base) ([]Entry, []hardLink, error) {
	defer t.close()
	group, ctx := errgroup.WithContext(ctx)
	x := &extractor{ctx: ctx, tree: t, base: b, batches: make(chan []*Item, maxWriters)}
	for range min(maxWriters, runtime.GOMAXPROCS(0)) {
		group.Go(func() error { return x.writeBatches(t.fork()) })
	}
	w := newWalker(spec, x.visit, 0)
	if b != nil {
		w = newWalker(spec, x.visit, b.Entries)
		w.earlier, w.unchanged = b.entries, b.unchanged
	}
	entries, err := w.run(ctx, src)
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

func (x *extractor) visit(it *Item) error {
	switch {
	case it.Type.special() && it.Path == "":
		return fmt.Errorf("%q is a special file, which a directory export cannot hold: use format %q", x.tree.label, TarGz)
	case it.Type.special():
		return nil
	case it.LinkTo != "":
		x.links = append(x.links, hardLink{it.Path, it.LinkTo})
		return nil
	case it.Type == TypeFile && it.unchanged:
		x.base.reused = append(x.base.reused, it.Path)
		return nil
	case it.Type != TypeFile || it.Size > smallFile:
		return x.tree.create(it)
	case x.base.offer(it.Entry):
		return nil
	}
	x.batch = append(x.batch, &Item{Entry: it.Entry, data: it.data})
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

package backendtest

import (
	"context"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func testRecords(f *fixture) {
	r, second, workspace := f.newRecord(backend.KindSandbox), f.newRecord(backend.KindSandbox), f.newRecord(backend.KindWorkspace)
	ref, stranger := r.Ref(), f.newClient(f.owner+"-other")
	equal(f, "owner", ref.Owner, f.owner)
	equal(f, "it has a time of creation", ref.Created.IsZero(), false)
	equal(f, "a new record", f.get(r), "")
	equal(f, "its ref for another owner", f.find(stranger, r).Ref(), ref)
	_, err := stranger.FindRecord(f.ctx, backend.KindWorkspace, ref.ID)
	f.is("finding it as another kind", err, backend.ErrNotFound)

	list := func(like backend.Ref, want ...string) {
		f.Helper()
		records, err := stranger.ListRecords(f.ctx, like)
		f.ok(err)
		var ids []string
		for _, r := range records {
			ids = append(ids, r.Ref().ID)
		}
		slices.Sort(ids)
		slices.Sort(want)
		equal(f, "listed records", ids, want)
	}
	list(backend.Ref{Kind: backend.KindSandbox, Owner: f.owner}, ref.ID, second.Ref().ID)
	list(backend.Ref{Kind: backend.KindWorkspace, Owner: f.owner}, workspace.Ref().ID)
	list(backend.Ref{Kind: backend.KindSandbox, Name: ref.Name}, ref.ID)
	list(backend.Ref{Kind: backend.KindSandbox, Name: ref.Name, Owner: f.owner + "-other"})

	seen := f.find(stranger, r)
	lock, _ := f.lock(r)
	for _, document := range []string{"one", "two, which is longer", "3"} {
		f.ok(lock.Put(f.ctx, []byte(document), wire.Policy{}))
		equal(f, "the document, read while it is locked", f.get(seen), document)
	}
	again, err := stranger.CreateRecord(f.ctx, backend.Ref{Kind: ref.Kind, ID: ref.ID, Name: "another"})
	f.ok(err)
	equal(f, "the ref of a record made twice", again.Ref(), ref)
	equal(f, "its document", f.get(again), "3")

	f.ok(lock.Delete(f.ctx))
	_, err = seen.Get(f.ctx)
	f.is("Get after Delete", err, backend.ErrNotFound)
	_, _, err = seen.Lock(f.ctx)
	f.is("Lock after Delete", err, backend.ErrNotFound)
	_, err = stranger.FindRecord(f.ctx, ref.Kind, ref.ID)
	f.is("FindRecord after Delete", err, backend.ErrNotFound)
	list(backend.Ref{Kind: backend.KindSandbox, Owner: f.owner}, second.Ref().ID)
	f.ok(f.client.ConfirmGone(f.ctx, ref.ID))
}

func testLock(f *fixture) {
	r := f.newRecord(backend.KindSandbox)
	other := f.find(f.newClient(f.owner), r)
	isLocked := func() bool {
		locked, err := other.IsLocked(f.ctx)
		f.ok(err)
		return locked
	}
	equal(f, "locked at first", isLocked(), false)
	lock, held := f.lock(r)
	equal(f, "locked", isLocked(), true)

	// A holder that is alive keeps its lock for longer than a silent one would.
	waiting, cancel := context.WithTimeout(f.ctx, wire.ClientPatience+time.Second)
	defer cancel()
	if stolen, _, err := other.Lock(waiting); err == nil {
		stolen.Release(f.ctx)
		f.Fatal("two clients had the lock")
	}
	f.is("the end of the wait", waiting.Err(), context.DeadlineExceeded)
	swept, err := f.newClient(f.owner).SweepLocks(f.ctx, false)
	f.ok(err)
	equal(f, "live locks swept", len(swept), 0)
	f.ok(held.Err())
	f.ok(lock.Check(f.ctx))
	f.ok(lock.Put(f.ctx, []byte("first"), wire.Policy{}))

	lock.Release(waiting)
	equal(f, "locked after a release whose context had ended", isLocked(), false)
	next, _ := f.lock(other)
	lock.Release(f.ctx)
	f.ok(next.Check(f.ctx))
	document, err := next.Get(f.ctx)
	f.ok(err)
	equal(f, "the document for the next holder", string(document), "first")
}

// testSilentClient suspends a client that has a lock and a freeze.
func testSilentClient(f *fixture) {
	b := f.newBox()
	b.create("")
	b.start()
	sleeper, stall := f.harness.StallableClient(f.T, f.owner)
	f.Cleanup(sleeper.Close)
	r := f.find(sleeper, b.record)
	late, held := f.lock(r)
	f.ok(late.Put(f.ctx, []byte("early"), b.doc.Policy()))
	instance, err := sleeper.Inspect(f.ctx, r)
	f.ok(err)

	err = instance.Freeze(f.ctx, late, time.Time{}, func(context.Context) error {
		defer stall()()
		equal(f, "the document of a silent holder", f.get(b.record), "early")
		lock, _ := f.lock(b.record)
		f.ok(lock.Put(f.ctx, []byte("taken"), b.doc.Policy()))
		equal(f, "a command after the takeover", b.run("echo thawed"), "thawed\n")
		lock.Release(f.ctx)
		return nil
	})
	f.is("Freeze", err, problem.ErrLockLost)
	f.is("a late Put", late.Put(f.ctx, []byte("late"), wire.Policy{}), problem.ErrLockLost)
	f.is("a late Check", late.Check(f.ctx), problem.ErrLockLost)
	_, err = late.Get(f.ctx)
	f.is("a late Get", err, problem.ErrLockLost)
	f.await("the lock's context to end", func() bool { return held.Err() != nil })
	f.is("its cause", context.Cause(held), problem.ErrLockLost)

	f.ok(b.stop().Remove(f.ctx))
	f.is("a late Delete", late.Delete(f.ctx), problem.ErrLockLost)
	equal(f, "the document", f.get(b.record), "taken")
}

// testSweep leaves a lock that no later run wants. Until it is swept, gc takes the record for one that is being worked on.
func testSweep(f *fixture) {
	r := f.newRecord(backend.KindSandbox)
	sleeper, stall := f.harness.StallableClient(f.T, f.owner)
	f.Cleanup(sleeper.Close)
	f.lock(f.find(sleeper, r))
	defer stall()()
	f.await("the lock to be swept", func() bool {
		_, err := f.client.SweepLocks(f.ctx, false)
		f.ok(err)
		locked, err := r.IsLocked(f.ctx)
		f.ok(err)
		return !locked
	})
}

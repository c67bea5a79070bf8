package export

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

const lockRetry = 5 * time.Millisecond

func newLock(root *os.Root, name string) *flock.Flock {
	return flock.New(hostPath(root, name), flock.SetPermissions(0o644))
}

// lockOutput excludes other processes and goroutines from one output and its
// kept copies. The kernel drops the lock when its holder dies.
func lockOutput(ctx context.Context, root *os.Root, stem string) (unlock func(), err error) {
	// The lock is opened by path, so check first that the path stays in the destination.
	name := metaDir + "/" + stem + lockExt
	if _, err := root.Stat(name); err != nil && !isAbsent(err) {
		return nil, err
	}
	lock := newLock(root, name)
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("lock %q: %w", lock.Path(), err)
	}
	return func() { _ = lock.Close() }, nil
}

// enter locks the output and finishes any publish of it that was interrupted.
func (s slot) enter(ctx context.Context) (unlock func(), err error) {
	unlock, err = lockOutput(ctx, s.root, stem(s.name))
	if err != nil {
		return nil, err
	}
	if _, err := sweepOutput(s.root, stem(s.name), sweepCommits); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// enterToRead is enter for callers that must work where nothing can be
// written. They see an unfinished publish there as a missing or damaged copy.
func (s slot) enterToRead(ctx context.Context) (unlock func(), err error) {
	unlock, err = s.enter(ctx)
	if err != nil && (isAbsent(err) || isReadOnly(err) || isDiskFull(err)) {
		return func() {}, nil
	}
	return unlock, err
}

package dir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

const lockRetry = 5 * time.Millisecond

// lockPatience is how long an output's lock may go without a heartbeat. A busy disk can delay one.
var lockPatience = 2 * wire.ClientPatience

var errLockTaken = errors.New("another export took the output over while this one was stalled. Run again")

func newLock(root *os.Root, name string) *flock.Flock {
	return flock.New(hostPath(root, name), flock.SetPermissions(0o644))
}

// outputLock excludes other processes and goroutines from one output and its kept
// copies. The kernel drops it when its holder dies. A holder that is only suspended
// stops touching the file, and a waiter then deletes that and locks a new one.
type outputLock struct {
	file *flock.Flock
	stop context.CancelFunc
	// tookOver says that a suspended holder was displaced.
	tookOver bool
}

func lockOutput(ctx context.Context, root *os.Root, stem string) (*outputLock, error) {
	// The lock is opened by path, so check first that the path stays in the destination.
	name := metaDir + "/" + stem + lockExt
	if _, err := root.Stat(name); err != nil && !isAbsent(err) {
		return nil, err
	}
	l := &outputLock{file: newLock(root, name)}
	if err := l.acquire(ctx); err != nil {
		return nil, fmt.Errorf("lock %q: %w", l.file.Path(), err)
	}
	var beating context.Context
	beating, l.stop = context.WithCancel(context.Background())
	go wire.Heartbeat(beating, func() error {
		err := l.check()
		if err == nil {
			err = os.Chtimes(l.file.Path(), time.Time{}, time.Now())
		}
		return err
	})
	return l, nil
}

func (l *outputLock) acquire(ctx context.Context) error {
	var lastBeat os.FileInfo
	// Patience is counted in tries, so that a sleep of the whole machine does not use it up.
	for waited := time.Duration(0); ; waited += lockRetry {
		locked, err := l.file.TryLock()
		if err != nil || locked && l.check() == nil {
			return err
		} else if locked {
			_ = l.file.Close() // The file was deleted just as it was opened.
		}
		beat, err := os.Stat(l.file.Path())
		if err != nil || lastBeat == nil || !os.SameFile(beat, lastBeat) || !beat.ModTime().Equal(lastBeat.ModTime()) {
			lastBeat, waited = beat, 0
		} else if waited > lockPatience {
			l.tookOver = os.Remove(l.file.Path()) == nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockRetry):
		}
	}
}

// check fails once the lock has been taken over.
func (l *outputLock) check() error {
	held, err := l.file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(l.file.Path()); err != nil || !os.SameFile(held, named) {
		return errLockTaken
	}
	return nil
}

func (l *outputLock) release() {
	l.stop()
	_ = l.file.Close()
}

// enter locks the output and finishes any publish of it that was interrupted.
func (s slot) enter(ctx context.Context) (*outputLock, error) {
	lock, err := lockOutput(ctx, s.root, manifest.Stem(s.name))
	if err != nil {
		return nil, err
	}
	mode := sweepCommits
	if lock.tookOver {
		// What the suspended holder had staged goes, so that it has nothing to publish when it wakes.
		mode = sweepAll
	}
	if _, err := sweepOutput(s.root, manifest.Stem(s.name), mode); err != nil {
		lock.release()
		return nil, err
	}
	return lock, nil
}

// enterToRead is enter for callers that must work where nothing can be
// written. They see an unfinished publish there as a missing or damaged copy.
func (s slot) enterToRead(ctx context.Context) (unlock func(), err error) {
	lock, err := s.enter(ctx)
	if err == nil {
		return lock.release, nil
	} else if isAbsent(err) || isReadOnly(err) || isDiskFull(err) {
		return func() {}, nil
	}
	return nil, err
}

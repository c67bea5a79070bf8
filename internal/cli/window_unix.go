//go:build unix

package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// windowChanges ticks whenever the window may have changed size, until ctx ends.
func windowChanges(ctx context.Context) <-chan os.Signal {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	context.AfterFunc(ctx, func() { signal.Stop(changes); close(changes) })
	return changes
}

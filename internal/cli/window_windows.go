package cli

import (
	"context"
	"time"
)

// windowChanges polls, since Windows has no signal for a change of size. It lasts as long as the process.
func windowChanges(context.Context) <-chan time.Time { return time.Tick(250 * time.Millisecond) }

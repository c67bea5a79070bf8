package engine

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"
)

// logEntry is one line of the engine's log of a container.
type logEntry struct {
	time time.Time
	// text is empty for standard error, whose entries only need counting.
	text []byte
}

// CopyLog writes what PID 1 has printed on standard output since a time.
//
// A crash or a full disk can tear a line of the engine's log. Docker stops reading
// there, and from version 28 says nothing of it. So the log's end is asked for
// as well, and what lies past the tear is read from that side.
func (e *Engine) CopyLog(ctx context.Context, id string, since time.Time, to io.Writer) error {
	tail := func(n int) (entries []logEntry, err error) {
		err = e.readLog(ctx, id, container.LogsOptions{Tail: strconv.Itoa(n)}, func(entry logEntry) error {
			entries = append(entries, entry)
			return nil
		})
		return entries, err
	}
	end, err := tail(1)
	if err == nil && len(end) == 0 {
		// The last line may be the torn one.
		end, err = tail(2)
	}
	if err != nil {
		return err
	}

	var options container.LogsOptions
	if !since.IsZero() {
		options.Since = since.Format(time.RFC3339Nano)
	}
	reached := since
	write := func(entry logEntry) error {
		if entry.time.After(reached) {
			reached = entry.time
		}
		_, err := to.Write(entry.text)
		return err
	}
	if err := e.readLog(ctx, id, options, write); err != nil || len(end) == 0 || !end[len(end)-1].time.After(reached) {
		return err
	}
	hidden, err := entriesAfter(reached, tail)
	for _, entry := range hidden {
		if err == nil {
			err = write(entry)
		}
	}
	return err
}

// entriesAfter reads a torn log backwards, one whole stretch at a time. tail gives
// the entries from the nth last line up to the next tear.
func entriesAfter(reached time.Time, tail func(n int) ([]logEntry, error)) ([]logEntry, error) {
	const mostTears = 32
	var found []logEntry
	old := func(entry logEntry) bool { return !entry.time.After(reached) }
	for tears, passed := 0, 0; tears < mostTears && !slices.ContainsFunc(found, old); tears++ {
		// The stretch has at least whole lines, and fewer than torn once that is known.
		var stretch []logEntry
		whole, torn := 0, 0
		for torn != whole+1 && !slices.ContainsFunc(stretch, old) {
			n := 2*whole + 1
			if torn > 0 {
				n = (whole + torn) / 2
			}
			entries, err := tail(passed + n)
			if err != nil {
				return nil, err
			}
			if len(entries) >= n {
				whole, stretch = n, entries
			} else {
				torn = n
			}
		}
		found, passed = append(stretch, found...), passed+whole+1
	}
	// Stretches overlap if the log grows meanwhile.
	slices.SortStableFunc(found, func(a, b logEntry) int { return a.time.Compare(b.time) })
	found = slices.CompactFunc(found, func(a, b logEntry) bool { return a.time.Equal(b.time) && bytes.Equal(a.text, b.text) })
	return slices.DeleteFunc(found, old), nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// readLog visits entries up to the first tear.
func (e *Engine) readLog(ctx context.Context, id string, options container.LogsOptions, visit func(logEntry) error) error {
	options.ShowStdout, options.ShowStderr, options.Timestamps = true, true, true
	// Each entry is one frame, and so one write.
	stream := func(keepText bool) writerFunc {
		return func(frame []byte) (int, error) {
			stamp, text, _ := bytes.Cut(frame, []byte(" "))
			entry := logEntry{time: engineTime(string(stamp))}
			if keepText {
				entry.text = bytes.Clone(text)
			}
			return len(frame), visit(entry)
		}
	}
	// The log is small, and polling it must not pass for a transfer that holds other calls up.
	return vanished(e.call(ctx, func(ctx context.Context, c *client.Client) error {
		log, err := c.ContainerLogs(ctx, id, options)
		if err != nil {
			return err
		}
		defer log.Close()
		_, err = stdcopy.StdCopy(stream(true), stream(false), log)
		if err != nil && strings.HasPrefix(err.Error(), "error from daemon in stream") {
			return nil
		}
		return err
	}))
}

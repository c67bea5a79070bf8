package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/text"
	"terraform-provider-sandbox/internal/units"
)

// stream is standard output or error, or one sandbox's share of it.
type stream struct {
	to io.Writer
	// file is nil unless it is a terminal that is this stream's alone.
	file *os.File
	// shown says that a person may be reading it, so that a sandbox's control codes must not reach it unasked.
	shown  bool
	status *statusLine
}

func newStream(file *os.File, status *statusLine) *stream {
	s := &stream{to: file, shown: isTerminal(file), status: status}
	if s.shown {
		s.file = file
	}
	return s
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (s *stream) Write(p []byte) (int, error) {
	s.status.erase()
	return s.to.Write(p)
}

type colour string

const red, green, yellow colour = "31", "32", "33"

func (s *stream) paint(c colour, words string) string {
	if s.file == nil || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return words
	}
	return "\x1b[" + string(c) + "m" + words + "\x1b[0m"
}

// statusLine shows what long work is at, on a line that is erased before anything else is printed. It is nil in a pipe.
type statusLine struct {
	to    *os.File
	mu    sync.Mutex
	drawn time.Time
}

const eraseLine = "\r\x1b[K"

func newStatusLine(to *os.File) *statusLine {
	if !isTerminal(to) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &statusLine{to: to}
}

func (l *statusLine) reporter(warn func(*problem.Problem)) problem.Reporter {
	if l == nil {
		return problem.Reporter{Warn: warn}
	}
	return problem.Reporter{
		Warn: warn,
		Step: func(message string) { l.draw(0, message) },
		Progress: func(_ string, files int, bytes, expected int64) {
			l.draw(100*time.Millisecond, fmt.Sprintf("[%s] %s, %s", bar(bytes, expected, time.Now()), text.Count(files, "file"), units.RoughSize(bytes)))
		},
	}
}

// draw does nothing sooner than pause after the last time.
func (l *statusLine) draw(pause time.Duration, message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.drawn) < pause {
		return
	}
	// A line that wraps could not be erased.
	columns, _, _ := term.GetSize(int(l.to.Fd()))
	l.drawn = time.Now()
	fmt.Fprintf(l.to, "%s%.*s", eraseLine, cmp.Or(columns, 80)-1, text.Line(message))
}

func (l *statusLine) erase() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.drawn.IsZero() {
		l.drawn = time.Time{}
		fmt.Fprint(l.to, eraseLine)
	}
}

// bar fills as the bytes come, or shows a moving mark when there is no telling how many will.
func bar(done, expected int64, now time.Time) string {
	const width = 30
	if expected <= 0 || done > expected {
		at := int(now.UnixMilli() / 100 % (width - 2))
		return strings.Repeat(" ", at) + "===" + strings.Repeat(" ", width-3-at)
	}
	filled := int(float64(done) / float64(expected) * width)
	return strings.Repeat("=", filled) + strings.Repeat(" ", width-filled)
}

func printTable(to io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.Line(cell)
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	return table.Flush()
}

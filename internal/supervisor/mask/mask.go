// Package mask takes secrets out of streams.
package mask

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

// Writer replaces secrets in a stream, also those split between writes.
type Writer struct {
	to      io.Writer
	secrets [][]byte
	masks   []string
	pending []byte
	// hidden is how much of pending belongs to a secret whose mask is written.
	hidden int
}

// New takes pairs of a secret and its mask. The caller calls Flush in the end.
func New(to io.Writer, pairs ...string) *Writer {
	m := &Writer{to: to}
	for pair := range slices.Chunk(pairs, 2) {
		m.secrets, m.masks = append(m.secrets, []byte(pair[0])), append(m.masks, pair[1])
	}
	return m
}

// Variables masks the values of NAME=value with stars.
func Variables(to io.Writer, variables []string) *Writer {
	var pairs []string
	for _, variable := range variables {
		_, value, _ := strings.Cut(variable, "=")
		// A value read from a file ends in a newline, which the shell drops.
		if value = strings.TrimSpace(value); value != "" {
			pairs = append(pairs, value, "***")
		}
	}
	return New(to, pairs...)
}

func (m *Writer) Write(p []byte) (int, error) {
	if len(m.secrets) == 0 {
		return m.to.Write(p)
	}
	m.pending = append(m.pending, p...)
	return len(p), m.release(m.undecidedFrom())
}

// Flush writes what was held back.
func (m *Writer) Flush() { _ = m.release(len(m.pending)) }

// undecidedFrom finds the first place where a secret may begin and not yet be complete.
func (m *Writer) undecidedFrom() int {
	first := len(m.pending)
	for _, secret := range m.secrets {
		for at := max(0, len(m.pending)-len(secret)+1); at < first; at++ {
			if bytes.HasPrefix(secret, m.pending[at:]) {
				first = at
			}
		}
	}
	return first
}

// release writes pending[:end], hiding every byte of every match even where matches overlap.
func (m *Writer) release(end int) error {
	type span struct{ from, to, secret int }
	var spans []span
	for n, secret := range m.secrets {
		for at := 0; ; at++ {
			i := bytes.Index(m.pending[at:], secret)
			if at += i; i < 0 || at >= end {
				break
			}
			spans = append(spans, span{at, at + len(secret), n})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })

	var out []byte
	at := m.hidden
	for _, s := range spans {
		if s.from >= at {
			out = append(append(out, m.pending[at:s.from]...), m.masks[s.secret]...)
		}
		at = max(at, s.to)
	}
	if at < end {
		out = append(out, m.pending[at:end]...)
	}
	m.hidden = max(0, at-end)
	m.pending = append(m.pending[:0], m.pending[end:]...)
	if len(out) == 0 {
		return nil
	}
	_, err := m.to.Write(out)
	return err
}

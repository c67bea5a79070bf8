//go:build linux

package main

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

const maskText = "***"

// masker replaces secrets in a stream, also those split between writes.
type masker struct {
	to      io.Writer
	secrets [][]byte
	pending []byte
	// hidden is how much of pending belongs to a secret whose mask is written.
	hidden int
}

// newMasker takes secrets as NAME=value.
func newMasker(to io.Writer, variables []string) *masker {
	m := &masker{to: to}
	for _, variable := range variables {
		_, value, _ := strings.Cut(variable, "=")
		// A value read from a file ends in a newline, which the shell drops.
		if value = strings.TrimSpace(value); value != "" {
			m.secrets = append(m.secrets, []byte(value))
		}
	}
	return m
}

func (m *masker) Write(p []byte) (int, error) {
	if len(m.secrets) == 0 {
		return m.to.Write(p)
	}
	m.pending = append(m.pending, p...)
	return len(p), m.release(m.undecidedFrom())
}

func (m *masker) flush() { _ = m.release(len(m.pending)) }

// undecidedFrom finds the first place where a secret may begin and not yet be complete.
func (m *masker) undecidedFrom() int {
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
func (m *masker) release(end int) error {
	type span struct{ from, to int }
	var spans []span
	for _, secret := range m.secrets {
		for at := 0; ; at++ {
			i := bytes.Index(m.pending[at:], secret)
			if at += i; i < 0 || at >= end {
				break
			}
			spans = append(spans, span{at, at + len(secret)})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })

	var out []byte
	at := m.hidden
	for _, s := range spans {
		if s.from >= at {
			out = append(append(out, m.pending[at:s.from]...), maskText...)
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

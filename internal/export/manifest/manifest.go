// Package manifest is the record of what an export holds, which is kept beside it in a directory or an object store.
// templates/guides/export-format.md describes the format.
package manifest

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/record"
)

const (
	version      = 1
	maxLineBytes = 1 << 20

	// SmallFiles and SmallBytes bound a copy that is so small that hashing it beats any shortcut.
	SmallFiles = 256
	SmallBytes = 8 << 20
)

// These errors are always wrapped with detail: test with errors.Is.
var (
	ErrDamaged = errors.New("damaged manifest")
	ErrNewer   = errors.New("manifest from a newer release")
)

// Header is the first line of a manifest.
type Header struct {
	Version      int           `json:"version"`
	Sandbox      string        `json:"sandbox"`
	Disk         string        `json:"disk"`
	Path         string        `json:"path"`
	Format       export.Format `json:"format"`
	Exclude      []string      `json:"exclude,omitempty"`
	Count        int           `json:"entries"`
	Files        int           `json:"files"`
	Bytes        int64         `json:"bytes"`
	Digest       string        `json:"digest"`
	SHA256       string        `json:"sha256"`
	ArchiveBytes int64         `json:"archive_bytes,omitempty"`
	ExportedAt   time.Time     `json:"exported_at"`
	// Checksums are the forms in which an object store may give the output's CRC32C. They are
	// left out for a store that was not seen to check them.
	Checksums []string `json:"crc32c,omitempty"`
}

// Origin says where the copy came from.
func (h Header) Origin() export.Origin {
	return export.Origin{Sandbox: h.Sandbox, Disk: h.Disk, Path: h.Path}
}

// Small reports whether the copy is within SmallFiles and SmallBytes.
func (h Header) Small() bool { return h.Files <= SmallFiles && h.Bytes <= SmallBytes }

// StoredBytes is the size of an output that is one file or an archive.
func (h Header) StoredBytes() int64 {
	if h.Format.IsArchive() {
		return h.ArchiveBytes
	}
	return h.Bytes
}

// Receipt describes the copy, which is now at output.
func (h Header) Receipt(output string) record.Receipt {
	return record.Receipt{At: h.ExportedAt, Output: output, SHA256: h.SHA256, Files: h.Files, Bytes: h.Bytes}
}

// ID tells one publication from another, even of the same bytes.
func (h Header) ID() string {
	return fmt.Sprintf("%s/%s/%d", h.Digest, h.Sandbox, h.ExportedAt.UnixNano())
}

// Manifest is a header and the entries, sorted by path.
type Manifest struct {
	Header
	Entries []export.Entry
}

// New describes sorted entries. archive is the file that holds them, if any.
func New(spec export.Spec, entries []export.Entry, archive export.Content, now time.Time) *Manifest {
	m := &Manifest{Entries: entries, Header: Header{
		Version: version, Sandbox: spec.Origin.Sandbox, Disk: spec.Origin.Disk, Path: spec.Origin.Path,
		Format: spec.Format, Exclude: spec.Exclude, Count: len(entries), Digest: export.Digest(entries),
		ArchiveBytes: archive.Size, ExportedAt: now.UTC(),
	}}
	m.Files, m.Bytes = export.Totals(entries)
	if spec.Format.IsArchive() {
		m.SHA256 = hex.EncodeToString(archive.SHA256[:])
	} else {
		m.SHA256 = m.treeSum()
	}
	return m
}

func (m *Manifest) treeSum() string {
	if top := m.Entries[0]; top.Type == export.TypeFile {
		return hex.EncodeToString(top.SHA256[:])
	}
	return m.Digest
}

// Stored returns the entries of the output itself, which for an archive is one file.
func (m *Manifest) Stored() []export.Entry {
	if !m.Format.IsArchive() {
		return m.Entries
	}
	sum, _ := parseSum(m.SHA256)
	return []export.Entry{{Content: export.Content{Type: export.TypeFile, Size: m.ArchiveBytes, SHA256: sum}}}
}

// Compare hashes the source and reports how it differs, in anything but times. What spec excludes is ignored on both sides.
func (m *Manifest) Compare(ctx context.Context, src export.Source, spec export.Spec) (export.Diff, error) {
	entries := m.Entries
	if spec.Format = m.Format; !slices.Equal(spec.Exclude, m.Exclude) {
		entries = slices.DeleteFunc(slices.Clone(entries), func(e export.Entry) bool { return export.Excluded(spec.Exclude, e.Path) })
	}
	return export.Compare(ctx, src, spec, entries)
}

// Write writes one line of JSON for the header, and one for each entry.
func (m *Manifest) Write(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(m.Header); err != nil {
		return err
	}
	for _, e := range m.Entries {
		if err := enc.Encode(encodeEntry(e)); err != nil {
			return err
		}
	}
	return nil
}

package manifest

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"terraform-provider-sandbox/internal/export"
)

// reader reads the header alone, or the header and then the entries.
type reader struct{ lines *bufio.Scanner }

func newReader(r io.Reader) reader {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 16<<10), maxLineBytes)
	return reader{lines}
}

func (r reader) line() ([]byte, error) {
	if r.lines.Scan() {
		return r.lines.Bytes(), nil
	}
	if err := r.lines.Err(); err != nil && !errors.Is(err, bufio.ErrTooLong) {
		return nil, err
	}
	return nil, fmt.Errorf("%w: it is cut short", ErrDamaged)
}

func (r reader) header() (Header, error) {
	line, err := r.line()
	if err != nil {
		return Header{}, err
	}
	var h Header
	// Unmarshal fills in what it can, so the version is known even if a later
	// release has changed the type of another field.
	err = json.Unmarshal(line, &h)
	if h.Version > version {
		return Header{}, fmt.Errorf("%w: it has format version %d and this release reads up to %d: upgrade the provider",
			ErrNewer, h.Version, version)
	}
	_, digestOK := parseSum(h.Digest)
	_, sumOK := parseSum(h.SHA256)
	if err != nil || h.Version < 1 || !h.Format.Valid() || !digestOK || !sumOK || h.Count < 1 || h.Count > export.MaxEntries {
		return Header{}, fmt.Errorf("%w: its first line is not a header", ErrDamaged)
	}
	return h, nil
}

// ReadHeader reads no more than the start of a manifest.
func ReadHeader(from io.Reader) (Header, error) { return newReader(from).header() }

// Read reads a whole manifest, and checks that it adds up.
func Read(from io.Reader) (*Manifest, error) {
	r := newReader(from)
	h, err := r.header()
	if err != nil {
		return nil, err
	}
	m := &Manifest{Header: h, Entries: make([]export.Entry, 0, min(h.Count, 1<<12))}
	dirs := map[string]bool{}
	for i := range h.Count {
		line, err := r.line()
		if err != nil {
			return nil, err
		}
		e, ok := decodeEntry(line)
		if i == 0 {
			ok = ok && e.Path == ""
		} else {
			ok = ok && e.Path > m.Entries[i-1].Path && dirs[export.Parent(e.Path)]
		}
		if !ok {
			return nil, fmt.Errorf("%w: line %d is not an entry in its place", ErrDamaged, i+2)
		}
		if e.Type == export.TypeDir {
			dirs[e.Path] = true
		}
		m.Entries = append(m.Entries, e)
	}
	files, bytes := export.Totals(m.Entries)
	if r.lines.Scan() || r.lines.Err() != nil || files != h.Files || bytes != h.Bytes ||
		export.Digest(m.Entries) != h.Digest || !h.Format.IsArchive() && m.treeSum() != h.SHA256 {
		return nil, fmt.Errorf("%w: its entries do not add up to its header", ErrDamaged)
	}
	return m, nil
}

func parseSum(text string) (sum [sha256.Size]byte, ok bool) {
	if len(text) != hex.EncodedLen(len(sum)) {
		return sum, false
	}
	_, err := hex.Decode(sum[:], []byte(text))
	return sum, err == nil
}

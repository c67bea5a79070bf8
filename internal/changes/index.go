package changes

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"maps"
	"os"
	"path/filepath"
)

const (
	// MaxTextBytes is the largest file that a patch shows.
	MaxTextBytes = 1 << 20
	// maxKeptBytes bounds the texts that are kept on the host's disk for one patch.
	maxKeptBytes = 256 << 20
)

// version is all that is compared of a file or a link. Like git, it has no directories and no mode but "executable".
type version struct {
	sum        [sha256.Size]byte
	size       int64
	link       bool
	executable bool
	// modeless says that executable is not known.
	modeless bool
	binary   bool
}

func (v version) same(other version) bool {
	return v.sum == other.sum && v.link == other.link && (v.executable == other.executable || v.modeless || other.modeless)
}

// index gives the versions that layers have of the files that count. keep is shown each text of up to MaxTextBytes.
func index(ctx context.Context, layers []layer, counts func(string) bool, keep func(name string, v version, text []byte) error) (map[string]version, error) {
	all := map[string]version{}
	var current *tar.Header
	var body contents
	finish := func() error {
		if current == nil {
			return nil
		}
		v := version{
			sum: [sha256.Size]byte(body.hash.Sum(nil)), size: body.size, link: current.Typeflag == tar.TypeSymlink,
			executable: current.Typeflag == tar.TypeReg && current.Mode&0o100 != 0, modeless: current.Mode == 0,
			binary: bytes.IndexByte(body.start, 0) >= 0,
		}
		name := current.Name
		if all[name], current = v, nil; v.binary || v.size > MaxTextBytes || !counts(name) {
			return nil
		}
		return keep(name, v, body.start)
	}
	for _, walk := range layers {
		err := walk(ctx, func(header *tar.Header) (io.Writer, error) {
			err := finish()
			switch header.Typeflag {
			case tar.TypeLink:
				all[header.Name] = all[header.Linkname]
			case tar.TypeReg, tar.TypeSymlink:
				current, body = header, contents{hash: sha256.New(), start: body.start[:0]}
				_, _ = io.WriteString(&body, header.Linkname)
				return &body, err
			}
			return io.Discard, err
		})
		if err != nil {
			return nil, err
		}
	}
	err := finish()
	maps.DeleteFunc(all, func(name string, _ version) bool { return !counts(name) })
	return all, err
}

// contents hashes a file, and holds its start.
type contents struct {
	hash  hash.Hash
	size  int64
	start []byte
}

func (c *contents) Write(p []byte) (int, error) {
	c.size, c.start = c.size+int64(len(p)), append(c.start, p[:min(len(p), MaxTextBytes-len(c.start))]...)
	return c.hash.Write(p)
}

// texts keeps files in a temporary directory, by their hashes.
type texts struct {
	dir  string
	size int
}

func (t *texts) name(v version) string { return filepath.Join(t.dir, hex.EncodeToString(v.sum[:])) }

func (t *texts) put(v version, text []byte) error {
	if t.size += len(text); t.size > maxKeptBytes {
		return nil
	}
	return os.WriteFile(t.name(v), text, 0o600)
}

// get gives an absent version as empty.
func (t *texts) get(v *version) (text []byte, kept bool) {
	if v == nil {
		return nil, true
	}
	text, err := os.ReadFile(t.name(*v))
	return text, err == nil
}

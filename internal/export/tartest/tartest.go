// Package tartest makes the archives that a sandbox might send, for tests of what reads them.
package tartest

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"time"
)

// Epoch is the time, in Unix seconds, that each Mtime counts from.
const Epoch = 1_700_000_000

// Node is an entry without its name.
type Node struct {
	Flag byte
	// Body is the bytes of a file, or the target of a link.
	Body        string
	Mode, Mtime int64
	UID, Major  int
}

// File is a regular file.
func File(body string) Node { return Node{Flag: tar.TypeReg, Body: body, Mode: 0o644} }

// Dir is a directory.
func Dir(mode int64) Node { return Node{Flag: tar.TypeDir, Mode: mode} }

// Symlink is a symbolic link.
func Symlink(target string) Node { return Node{Flag: tar.TypeSymlink, Body: target, Mode: 0o777} }

// Hardlink is another name of an earlier member.
func Hardlink(first string) Node { return Node{Flag: tar.TypeLink, Body: first} }

// WithMode gives a copy with other permissions.
func (n Node) WithMode(mode int64) Node { n.Mode = mode; return n }

// At names a node.
func (n Node) At(name string) Member { return Member{name, n} }

// Member is an entry of an archive.
type Member struct {
	name string
	node Node
}

// Pack writes the members in order. It panics at one that tar cannot hold.
func Pack(members ...Member) Raw {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, m := range members {
		n := m.node
		h := &tar.Header{
			Typeflag: n.Flag, Name: m.name, Mode: n.Mode, Uid: n.UID, Devmajor: int64(n.Major),
			ModTime: time.Unix(Epoch+n.Mtime, 0), Linkname: n.Body,
		}
		if n.Flag == tar.TypeReg {
			h.Size, h.Linkname = int64(len(n.Body)), ""
		}
		err := w.WriteHeader(h)
		if err == nil {
			_, err = io.WriteString(w, n.Body[:h.Size])
		}
		if err != nil {
			panic(err)
		}
	}
	_ = w.Close()
	return buf.Bytes()
}

// Raw is a source that sends the same bytes for any path.
type Raw []byte

// Open implements export.Source.
func (r Raw) Open(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(r)), nil
}

// SourceFunc is a source that sends what it returns for any path.
type SourceFunc func() (io.ReadCloser, error)

// Open implements export.Source.
func (f SourceFunc) Open(context.Context, string) (io.ReadCloser, error) { return f() }

package dir

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"terraform-provider-sandbox/internal/export/manifest"
)

const (
	metaDir = manifest.Dir
	keptDir = manifest.KeptDir

	manifestExt  = manifest.Ext
	checksumsExt = manifest.ChecksumsExt
	stampExt     = ".stamp"
	hintExt      = ".hint"
	marksExt     = ".marks"
	lockExt      = ".lock"
	stagingExt   = ".staging"
	commitExt    = ".commit"
)

type header = manifest.Header

// slot is a place for one output and the files that describe it. Its paths
// are relative to the destination, and go through root so that none leaves it.
type slot struct {
	root *os.Root
	home string // "." or a directory in keptDir
	name string
}

func openSlot(spec Spec) (slot, error) {
	root, err := os.OpenRoot(spec.Destination)
	return slot{root, ".", spec.OutputName()}, err
}

func (s slot) in(home string) slot    { return slot{s.root, home, s.name} }
func (s slot) output() string         { return path.Join(s.home, s.name) }
func (s slot) meta(ext string) string { return path.Join(s.home, manifest.Beside(s.name, ext)) }
func (s slot) hostPath() string       { return hostPath(s.root, s.output()) }
func (s slot) close()                 { _ = s.root.Close() }

func (s slot) readHeader() (header, error)          { return readManifest(s, manifest.ReadHeader) }
func (s slot) readAll() (*manifest.Manifest, error) { return readManifest(s, manifest.Read) }

func readManifest[T header | *manifest.Manifest](s slot, read func(io.Reader) (T, error)) (result T, err error) {
	name := s.meta(manifestExt)
	info, err := s.root.Lstat(name)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%w: it is not a file", manifest.ErrDamaged)
	}
	var f *os.File
	if err == nil {
		f, err = s.root.Open(name)
	}
	if err == nil {
		defer func() { _ = f.Close() }()
		result, err = read(f)
	}
	return result, entryError("read", hostPath(s.root, name), err)
}

// lstat returns nil for a name that is absent. Any other failure is an error,
// since "cannot tell" must never pass for "nothing there".
func lstat(root *os.Root, name string) (fs.FileInfo, error) {
	info, err := root.Lstat(name)
	if isAbsent(err) {
		return nil, nil
	}
	return info, entryError("inspect", name, err)
}

func hostPath(root *os.Root, name string) string {
	return filepath.Join(root.Name(), filepath.FromSlash(name))
}

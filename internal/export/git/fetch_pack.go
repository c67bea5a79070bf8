package git

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// incomingFile takes each file first. That then gets its name by a link, so that a kill leaves none in part.
const incomingFile = "sandbox-fetch"

// packer writes an archive to unpack in a git directory.
type packer struct {
	archive *tar.Writer
	owned   tar.Header
	dirs    map[string]bool
}

// Pack writes the objects, and then the refs that lead to them.
func (f *Fetched) Pack(archive *tar.Writer, uid, gid int) error {
	p := packer{archive, tar.Header{Uid: uid, Gid: gid, Mode: 0o644, ModTime: time.Now().Truncate(time.Second)}, map[string]bool{}}
	for _, ext := range []string{".pack", ".idx"} {
		if f.pack == "" {
			break
		} else if err := p.addHostFile("objects/pack/"+filepath.Base(f.pack)+ext, f.pack+ext); err != nil {
			return err
		}
	}
	for _, u := range f.Updates {
		if err := p.add(u.Ref, int64(len(u.To)+1), strings.NewReader(u.To+"\n")); err != nil {
			return err
		}
	}
	return p.header(tar.TypeReg, incomingFile, 0)
}

func (p packer) addHostFile(name, hostPath string) error {
	file, err := os.Open(hostPath)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return p.add(name, info.Size(), file)
}

func (p packer) add(name string, size int64, content io.Reader) error {
	for i, char := range name {
		if char == '/' && !p.dirs[name[:i]] {
			p.dirs[name[:i]] = true
			if err := p.header(tar.TypeDir, name[:i], 0); err != nil {
				return err
			}
		}
	}
	if err := p.header(tar.TypeReg, incomingFile, size); err != nil {
		return err
	}
	if _, err := io.Copy(p.archive, content); err != nil {
		return err
	}
	return p.header(tar.TypeLink, name, 0)
}

func (p packer) header(kind byte, name string, size int64) error {
	h := p.owned
	switch h.Typeflag, h.Name, h.Size = kind, name, size; kind {
	case tar.TypeDir:
		h.Mode = 0o755
	case tar.TypeLink:
		h.Linkname = incomingFile
	}
	return p.archive.WriteHeader(&h)
}

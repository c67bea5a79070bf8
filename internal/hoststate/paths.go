// Package hoststate is what this host keeps beside the records: where relative paths
// point, credentials in URLs, caches, and the journals of sandboxes that are gone.
package hoststate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/gitref"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
)

// Paths remembers what a record cannot hold: the absolute form of a relative path as Terraform last resolved
// it, and a repository's URL with its credentials. There is a file for each, so that runs never overwrite each other's.
type Paths struct {
	dir string
	// terraform says that relative paths mean this working directory, unless readOnly is set.
	terraform, readOnly bool
	// seen serves this run when the directory cannot be written.
	seen *sync.Map
}

// NewPaths keeps its files under a state directory.
func NewPaths(stateDir string, terraform bool) *Paths {
	return &Paths{dir: filepath.Join(stateDir, "places"), terraform: terraform, seen: new(sync.Map)}
}

// ReadOnly is for looking at a sandbox that may belong to another working directory. It takes
// relative paths to mean what they last did, and does not tell the command line that they now mean this directory.
func (p *Paths) ReadOnly() *Paths {
	view := *p
	view.readOnly = true
	return &view
}

func (p *Paths) file(id, key string) string {
	return filepath.Join(p.dir, id, fmt.Sprintf("%.12x", sha256.Sum256([]byte(key))))
}

func (p *Paths) get(id, key string) (string, bool) {
	if value, ok := p.seen.Load(p.file(id, key)); ok {
		return value.(string), true
	}
	value, err := os.ReadFile(p.file(id, key))
	return string(value), err == nil && len(value) > 0
}

func (p *Paths) set(id, key, value string) {
	if known, _ := p.get(id, key); known != value && value != key && spec.IsSandboxID(id) {
		p.seen.Store(p.file(id, key), value)
		_ = WriteFile(p.file(id, key), []byte(value))
	}
}

// Forget drops all that is kept for a sandbox.
func (p *Paths) Forget(id string) {
	if spec.IsSandboxID(id) {
		_ = os.RemoveAll(filepath.Join(p.dir, id))
	}
}

const cachePrefix = "cache-"

// Cache names a directory, which need not exist, for what may be lost at any time. It goes with the sandbox.
func (p *Paths) Cache(id, key string) string {
	if !spec.IsSandboxID(id) {
		return ""
	}
	dir, name := filepath.Split(p.file(id, key))
	return filepath.Join(dir, cachePrefix+name)
}

// Caches gives those of all sandboxes.
func (p *Paths) Caches() []string {
	found, _ := fs.Glob(os.DirFS(p.dir), "*/"+cachePrefix+"*")
	for i, rel := range found {
		found[i] = filepath.Join(p.dir, rel)
	}
	return found
}

// Note gives a hint that an earlier run left about a sandbox, or "". Hints may be lost.
func (p *Paths) Note(id, topic string) string {
	note, _ := p.get(id, "\x00"+topic)
	return note
}

// SetNote leaves a hint, or with "" takes it back.
func (p *Paths) SetNote(id, topic, note string) { p.set(id, "\x00"+topic, note) }

// ClaimSandbox notes that Terraform manages a sandbox from this working directory.
func (p *Paths) ClaimSandbox(id string) {
	if dir, err := os.Getwd(); err == nil && p.terraform {
		p.SetNote(id, "home", dir)
	}
}

// IsGuest reports whether Terraform manages a sandbox from another directory, and only uses it from this one.
func (p *Paths) IsGuest(id string) bool {
	dir, _ := os.Getwd()
	return cmp.Or(p.Note(id, "home"), dir) != dir
}

// Place is a host path as it was typed. An export's destination also has the clean path
// that it is for, since two configurations that use one sandbox may each have an "out".
type Place struct{ Typed, For string }

func (p Place) key() string {
	if p.For == "" {
		return p.Typed
	}
	return p.Typed + "\x00" + p.For
}

// IsRelative reports whether a path depends on the working directory.
func IsRelative(typed string) bool {
	return !filepath.IsAbs(typed) && typed != "~" && !strings.HasPrefix(filepath.ToSlash(typed), "~/")
}

// Claim notes that a path of this configuration is relative to this working directory.
// One that does not resolve is reported when it is used.
func (p *Paths) Claim(id string, place Place) {
	if !IsRelative(place.Typed) || !p.terraform {
		return
	}
	if dir, err := Absolute(place.Typed); err == nil {
		p.Assign(id, place, dir)
	}
}

// Assign says which directory a relative path stands for.
func (p *Paths) Assign(id string, place Place, dir string) { p.set(id, place.key(), dir) }

// Resolve gives a path from a sandbox's record. A relative one means Terraform's working
// directory, so the command line and other configurations go by where that last was.
func (p *Paths) Resolve(id string, place Place) (string, error) {
	switch {
	case !IsRelative(place.Typed):
	case p.terraform && !p.readOnly && !p.IsGuest(id):
		p.Claim(id, place)
	default:
		// The first release kept some destinations by their text alone.
		for _, key := range []string{place.key(), place.Typed} {
			if dir, ok := p.get(id, key); ok {
				return dir, nil
			}
		}
		if !p.terraform {
			return "", problem.New("Unknown directory",
				"%q is relative to a Terraform working directory that this user has not used on this host. "+
					"Run `terraform plan` there first or, for an export, name the directory with --to.", place.Typed)
		}
	}
	return Absolute(place.Typed)
}

// RememberRepository keeps a URL's credentials on this host, and gives the URL without them.
func (p *Paths) RememberRepository(id, repository string) string {
	if gitref.IsLocal(repository) {
		p.Claim(id, Place{Typed: repository})
		return repository
	}
	redacted := gitref.Redact(repository)
	if known, _ := p.get(id, redacted); redacted != repository || known == "" {
		p.set(id, redacted, repository)
	}
	return redacted
}

// Repository undoes RememberRepository, as far as this host can.
func (p *Paths) Repository(id, recorded string) (string, error) {
	if gitref.IsLocal(recorded) {
		return p.Resolve(id, Place{Typed: recorded})
	}
	actual, _ := p.get(id, recorded)
	return cmp.Or(actual, recorded), nil
}

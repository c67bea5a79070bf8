package lifecycle

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/record"
)

// places remembers on this host what a record cannot hold: the absolute form of
// a relative path as Terraform last resolved it, and a repository's URL with its
// credentials. There is a file for each, so that runs never overwrite each other's.
type places struct {
	dir string
	// seen serves this run when the directory cannot be written.
	seen *sync.Map
}

func (p places) file(id, recorded string) string {
	return filepath.Join(p.dir, id, fmt.Sprintf("%.12x", sha256.Sum256([]byte(recorded))))
}

func (p places) get(id, recorded string) (string, bool) {
	if actual, ok := p.seen.Load(p.file(id, recorded)); ok {
		return actual.(string), true
	}
	actual, err := os.ReadFile(p.file(id, recorded))
	return string(actual), err == nil && len(actual) > 0
}

func (p places) set(id, recorded, actual string) {
	if known, _ := p.get(id, recorded); known != actual && actual != recorded {
		p.seen.Store(p.file(id, recorded), actual)
		_ = record.WriteFile(p.file(id, recorded), []byte(actual), false)
	}
}

func (p places) drop(id, recorded string) {
	p.seen.Delete(p.file(id, recorded))
	_ = os.Remove(p.file(id, recorded))
}

func (p places) forget(id string) {
	if IsSandboxID(id) {
		_ = os.RemoveAll(filepath.Join(p.dir, id))
	}
}

// ResolveHostPath gives the absolute form of a path on this host, as a user typed it.
func ResolveHostPath(typed string) (string, error) { return export.ResolveDestination(typed) }

func isRelative(typed string) bool {
	return !filepath.IsAbs(typed) && typed != "~" && !strings.HasPrefix(filepath.ToSlash(typed), "~/")
}

// place is a host path as it was typed. An export's destination also has the path that it is
// for, since two configurations that use one sandbox may each have an "out".
type place struct{ typed, of string }

func destinationOf(spec record.ExportSpec) place {
	return place{spec.Destination, path.Clean(spec.Path)}
}

func (p place) key() string {
	if p.of == "" {
		return p.typed
	}
	return p.typed + "\x00" + p.of
}

// homeKey is for the working directory of the configuration that has the sandbox's own resource.
const homeKey = "\x00home"

// claimSandbox notes that Terraform manages a sandbox from this working directory.
func (m *Manager) claimSandbox(id string) {
	if dir, err := os.Getwd(); err == nil && m.options.Terraform && IsSandboxID(id) {
		m.places.set(id, homeKey, dir)
	}
}

// isGuest reports whether Terraform manages a sandbox from another directory, and only uses it from this one.
func (m *Manager) isGuest(id string) bool {
	home, known := m.places.get(id, homeKey)
	dir, _ := os.Getwd()
	return known && home != dir
}

// claimPath notes that a path of this configuration is relative to this working directory.
// One that does not resolve is reported when it is used.
func (m *Manager) claimPath(id string, p place) {
	if actual, err := ResolveHostPath(p.typed); err == nil && isRelative(p.typed) && m.options.Terraform {
		m.places.set(id, p.key(), actual)
	}
}

// isPlacedHere reports whether a path is known to mean what it would in this working directory.
func (m *Manager) isPlacedHere(id string, p place) bool {
	known, _ := m.places.get(id, p.key())
	actual, err := ResolveHostPath(p.typed)
	return !isRelative(p.typed) || err == nil && known == actual
}

// hostPath resolves a path from a sandbox's record. A relative one means Terraform's working
// directory, so the command line and other configurations go by where that last was.
func (m *Manager) hostPath(id string, p place) (string, error) {
	switch {
	case !isRelative(p.typed):
	case m.options.Terraform && !m.bystander && !m.isGuest(id):
		m.claimPath(id, p)
	default:
		// The first release kept destinations by their text alone.
		for _, key := range []string{p.key(), p.typed} {
			if actual, ok := m.places.get(id, key); ok {
				return actual, nil
			}
		}
		if !m.options.Terraform {
			return "", problem("Unknown directory",
				"%q is relative to a Terraform working directory that this user has not used on this host. "+
					"Run `terraform plan` there first or, for an export, name the directory with --to.", p.typed)
		}
	}
	return ResolveHostPath(p.typed)
}

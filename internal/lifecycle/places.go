package lifecycle

import (
	"crypto/sha256"
	"fmt"
	"os"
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

// hostPath resolves a path from a sandbox's configuration. A relative one means
// Terraform's working directory, so the command line goes by where that last was.
func (m *Manager) hostPath(id, typed string) (string, error) {
	if isRelative(typed) && (!m.options.Terraform || m.bystander) {
		if actual, ok := m.places.get(id, typed); ok {
			return actual, nil
		} else if m.bystander {
			return ResolveHostPath(typed)
		}
		return "", problem("Unknown directory",
			"%q is relative to a Terraform working directory that this user has not used on this host. "+
				"Run `terraform plan` there first or, for an export, name the directory with --to.", typed)
	}
	actual, err := ResolveHostPath(typed)
	if err == nil && isRelative(typed) {
		m.places.set(id, typed, actual)
	}
	return actual, err
}

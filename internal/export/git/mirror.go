package git

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/paths"
)

// mirror keeps on the host the objects of one sandbox's repository that have been checked, so that
// each is read once. It never serves another sandbox, which could then push objects that it never had.
type mirror struct {
	dir  string
	lock *flock.Flock
	holdings
}

// holdings is saved after the objects and removed before any is added, so a mirror without it is worthless.
type holdings struct {
	// Files has the size of each file of objects that was taken in, by its name in the snapshot.
	Files map[string]int64 `json:"files"`
	// Tips are known to lack no object, and Head to be a commit, as far back as Shallow lets history go.
	Tips    []string `json:"tips"`
	Head    string   `json:"head"`
	Shallow string   `json:"shallow"`
}

const (
	holdingsName = "holdings.json"
	// mirrorLife is how long one is kept unused, for a sandbox that may have been destroyed from another host.
	mirrorLife = 7 * 24 * time.Hour
)

var errOutdated = errors.New("the repository was repacked while it was read: try again")

// openMirror gives nil if dir cannot be used, as when another run has it.
func openMirror(dir string) *mirror {
	if dir == "" || os.MkdirAll(dir, 0o700) != nil {
		return nil
	}
	m := &mirror{dir: dir, lock: flock.New(filepath.Join(dir, lockName))}
	if free, _ := m.lock.TryLock(); !free {
		return nil
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now())
	if data, err := os.ReadFile(m.path(holdingsName)); err != nil || json.Unmarshal(data, &m.holdings) != nil {
		if m.empty() != nil {
			m.close()
			return nil
		}
	}
	return m
}

func (m *mirror) path(name string) string { return filepath.Join(m.dir, name) }

// Packs and loose objects are kept apart, since fsck reads every loose object that it can see.
func (m *mirror) packs() string { return m.path("packs") }
func (m *mirror) loose() string { return m.path("loose") }

func (m *mirror) empty() error {
	m.holdings = holdings{Files: map[string]int64{}}
	return errors.Join(os.RemoveAll(m.path(holdingsName)), os.RemoveAll(m.packs()), os.RemoveAll(m.loose()),
		os.MkdirAll(filepath.Join(m.packs(), "pack"), 0o700), os.Mkdir(m.loose(), 0o700))
}

func (m *mirror) close() {
	if m != nil {
		_ = m.lock.Close()
	}
}

// known gives the paths that need not be read, each with the size that counts towards max_size.
func (m *mirror) known() map[string]int64 {
	known := map[string]int64{}
	if m == nil {
		return known
	}
	for name, size := range m.Files {
		if stem, isPack := strings.CutSuffix(name, ".pack"); isPack {
			known[stem+".idx"], known[stem+".rev"], known[stem+".bitmap"] = 0, 0, 0
		}
		known[name] = size
	}
	return known
}

// follow empties the mirror once the sandbox has dropped a file that it holds, which bounds its size.
func (m *mirror) follow(s *snapshot) error {
	if m == nil {
		return nil
	}
	for name := range m.Files {
		if s.at(name).kind != export.TypeFile {
			return errors.Join(errOutdated, m.empty())
		}
	}
	return nil
}

// update takes in and checks the objects that are new, and lends all of them to h.
func (m *mirror) update(ctx context.Context, s *snapshot, h *history, tips []string) error {
	fresh := slices.DeleteFunc(s.objectFiles(dotGit), func(n node) bool { _, held := m.Files[n.path]; return held })
	shallow, err := s.blobName(s.at(dotGit+"/shallow"), sha256Format)
	if err != nil {
		return err
	}
	if len(fresh) == 0 && h.head == m.Head && shallow == m.Shallow && slices.Equal(tips, m.Tips) {
		return errors.Join(h.borrow(m.packs(), m.loose()), h.nameTips(tips))
	}
	if err := os.RemoveAll(m.path(holdingsName)); err != nil {
		return err
	}
	if err := s.copyObjects(ctx, h, fresh, m.packs()); err != nil {
		return err
	}
	if slices.ContainsFunc(fresh, node.isPack) || shallow != m.Shallow || m.checkNew(ctx, h, tips, len(fresh) > 0) != nil {
		if err := errors.Join(h.borrow(m.packs(), m.loose()), h.nameTips(tips)); err != nil {
			return err
		} else if err := h.fsck(ctx, "--full"); err != nil {
			return err
		}
	}
	for _, n := range fresh {
		if m.Files[n.path] = n.size; !n.isPack() {
			err = errors.Join(err, createFile(filepath.Join(m.loose(), paths.RelativeTo(n.path, dotGit+"/objects")), s.open(n)))
		}
	}
	if err != nil {
		return err
	}
	m.Tips, m.Head, m.Shallow = tips, h.head, shallow
	data, err := json.Marshal(m.holdings)
	return errors.Join(err, hoststate.WriteFile(m.path(holdingsName), data))
}

// checkNew does what a full fsck would, for the loose objects in h itself and the history that is new.
func (m *mirror) checkNew(ctx context.Context, h *history, tips []string, hasLoose bool) error {
	// With no refs yet, fsck follows no history.
	if err := h.borrow(m.packs()); err != nil {
		return err
	} else if hasLoose {
		if err := h.fsck(ctx, "--no-full"); err != nil {
			return err
		}
	}
	if err := errors.Join(h.borrow(m.packs(), m.loose()), h.nameTips(tips)); err != nil {
		return err
	}
	revisions := slices.Clone(tips)
	if h.head != "" {
		if kind, err := h.output(ctx, "cat-file", "-t", h.head); kind != "commit" {
			return errors.Join(errors.New("HEAD is not a commit"), err)
		}
	}
	for _, tip := range m.Tips {
		revisions = append(revisions, "^"+tip)
	}
	return h.fed(revisions, "\n").run(ctx, "rev-list", "--objects", "--quiet", "--stdin")
}

// SweepMirrors removes those of the caches that have long been unused, and returns them.
func SweepMirrors(caches []string, dryRun bool) []string {
	return slices.DeleteFunc(caches, func(dir string) bool {
		info, err := os.Stat(dir)
		return err != nil || time.Since(info.ModTime()) < mirrorLife || !dryRun && os.RemoveAll(dir) != nil
	})
}

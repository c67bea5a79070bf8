package lifecycle_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/record"
)

// modelFiles has contents by name. No two writes have the same content.
type modelFiles map[string]string

// modelIsWork tells what a command wrote from what the configuration did.
func modelIsWork(content string) bool { return strings.HasPrefix(content, "work-") }

func (f modelFiles) has(content string) bool {
	return slices.Contains(slices.Collect(maps.Values(f)), content)
}

// check has the invariants.
func (w *modelWorld) check() {
	synctest.Wait()
	for _, s := range w.all {
		if !s.gone {
			w.checkDisk(s)
			w.checkUsedTime(s)
		}
	}
	if lost := w.uncopied(slices.Sorted(maps.Keys(w.owed))); len(lost) > 0 {
		w.fail("%s was declared, and %q is now on no disk and in no copy", w.owed[lost[0]], lost[0])
	}
}

// checkDisk accounts for all that has left a disk since it was last seen.
func (w *modelWorld) checkDisk(s *modelSandbox) {
	before, sameDisk := s.disk, s.instance
	w.look(s)
	for _, content := range s.disk {
		delete(w.owed, content)
	}
	if s.instance == sameDisk {
		for name, content := range before {
			if modelIsWork(content) && !s.disk.has(content) && !modelIsWork(s.disk[name]) && name != s.removing {
				w.fail("%q was in %s, and has left the disk although no command touched it", content, name)
			}
		}
		return
	} else if s.discarding {
		return
	}
	for _, names := range s.declared(before) {
		var contents []string
		for _, name := range names {
			contents = append(contents, before[name])
		}
		if slices.ContainsFunc(contents, func(content string) bool { return !modelIsWork(content) || s.disk.has(content) }) {
			continue
		}
		// The first that has a copy must keep it. If none has, the first is reported.
		lost := w.uncopied(contents)
		i := max(0, slices.IndexFunc(contents, func(content string) bool { return !slices.Contains(lost, content) }))
		w.owed[contents[i]] = names[i]
	}
}

// look reads a disk from outside. One counts only while a record stands for it, since a user has no other way to it.
func (w *modelWorld) look(s *modelSandbox) {
	s.instance, s.disk = "", modelFiles{}
	r, err := w.engine.Client("").FindRecord(context.Background(), backend.KindSandbox, s.id)
	if s.gone = errors.Is(err, backend.ErrNotFound); s.gone {
		// A run that had lost its lock may start one too late, which gc clears.
		if _, left := w.engine.Gateways()[s.id]; left && !w.stalled {
			w.fail("%s is gone, and its gateway is not", s.config.Name)
		}
		return
	}
	document, err := r.Get(context.Background())
	w.must(err)
	doc, err := record.Unmarshal[record.Sandbox](document)
	w.must(err)
	if w.checkImageIsKept(s, doc); doc.Disk.State != record.DiskReady {
		return
	}
	s.instance = w.engine.State(s.id).ID
	for _, dir := range []string{"/workspace", "/data"} {
		files, _ := w.engine.Files(s.id, dir) // What is not there has no files.
		maps.Copy(s.disk, files)
	}
}

func (w *modelWorld) checkUsedTime(s *modelSandbox) {
	// A hidden instance's latest runs cannot be seen.
	if s.gone || w.hidden {
		return
	}
	c := w.newClient(false)
	defer c.Close()
	seen, err := c.Glance(context.Background(), s.id)
	w.must(err)
	used := seen.Billed.Truncate(time.Millisecond) // as users are shown it
	if used < s.used {
		w.fail("the used time of %s has fallen from %s to %s", s.config.Name, s.used, used)
	}
	s.used = used
}

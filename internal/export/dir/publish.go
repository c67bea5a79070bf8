package dir

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/paths"
)

// Notes holds what a user should be told about a publish that succeeded.
type Notes struct {
	SetAside    string   // where the displaced copy is now, or ""
	SetAsideWhy string   // a clause, such as "it was edited on the host"
	Special     []string // fifos and devices that a directory could not hold
}

// Publish makes the staged copy durable and puts it in place. Whenever it
// fails or is killed, the destination holds the old copy or the new one.
func (s *Staged) Publish(ctx context.Context) (*Copy, Notes, error) {
	if s.dir == "" {
		return nil, Notes{}, errors.New("this export has been published or discarded already")
	}
	c, notes, err := s.publish(ctx)
	s.Discard()
	if err != nil {
		return nil, Notes{}, explain(s.spec.Destination, fmt.Errorf("publish %q: %w", s.spec.Output(), err))
	}
	return c, notes, nil
}

func (s *Staged) publish(ctx context.Context) (*Copy, Notes, error) {
	lock, err := s.slot.enter(ctx)
	if err != nil {
		return nil, Notes{}, err
	}
	defer lock.release()
	// The output's lock keeps sweeps away from here on, and Windows cannot
	// rename a directory that holds an open file.
	_ = s.live.Close()

	occ, err := findOccupant(s.slot, s.spec, s.opts)
	if err != nil {
		return nil, Notes{}, err
	}
	v, err := occ.judge(ctx, s.spec, s.opts)
	if err != nil {
		return nil, Notes{}, err
	}
	m := manifest.New(s.spec.Spec, s.entries, s.archive, s.readAt)
	onBase := s.base != nil && v.intact && occ.slot == s.base.slot && occ.header.ID() == s.base.ID()
	p, err := s.prepare(ctx, m, occ, v, onBase)
	if err != nil {
		return nil, Notes{}, err
	}
	if err := s.commit(ctx, m, p, lock); err != nil {
		return nil, Notes{}, err
	}
	if onBase {
		s.base.retime(s.entries)
	}
	// Only now: renaming a file, or removing another link to it, changes its ctime.
	occ.slot.saveStamp(m.Header, occ.slot.takeStamp(m.Header), false)

	notes := Notes{SetAsideWhy: v.keepWhy}
	if p.Aside != "" {
		notes.SetAside = s.slot.in(p.Aside).hostPath()
	}
	for _, e := range m.Stored() {
		if e.Type.Special() {
			notes.Special = append(notes.Special, e.Path)
		}
	}
	return newCopy(s.spec, occ.slot, m.Header), notes, nil
}

// prepare completes the staged tree and decides the renames that publish it.
func (s *Staged) prepare(ctx context.Context, m *manifest.Manifest, occ occupant, v verdict, onBase bool) (plan, error) {
	p := plan{Name: s.slot.name, Home: occ.slot.home}
	top, changed := "", true
	if onBase {
		top, changed = s.base.changedSubtree(s.entries)
	}
	if !changed {
		p.ManifestOnly = true
		return p, nil
	}
	parent, _ := export.Lookup(s.entries, export.Parent(top))
	p.Subtree, p.ParentTime = []byte(top), parent.ModTime
	if m.Format == export.Directory {
		if err := s.completeTree(ctx, top, onBase); err != nil {
			return p, err
		}
		if e, _ := export.Lookup(s.entries, top); e.Type == export.TypeDir {
			p.NewMode = hostMode(e)
		}
	}
	staged, err := s.slot.root.Lstat(s.staged(top))
	if err != nil {
		return p, entryError("inspect", top, err)
	}
	p.Inode = inodeOf(staged)

	target := export.Join(occ.slot.output(), top)
	old, err := lstat(s.slot.root, target)
	if err != nil {
		return p, err
	}
	if old != nil && old.IsDir() {
		p.OldMode = old.Mode().Perm()
	}
	if v.keepWhy != "" {
		p.Aside, err = freeKeptHome(occ, time.Now())
	} else if old != nil {
		p.Before, err = fingerprint(s.slot.root, target)
	}
	return p, err
}

func (s *Staged) completeTree(ctx context.Context, top string, onBase bool) error {
	work, err := s.slot.root.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer func() { _ = work.Close() }()
	t := newTree(work, s.spec, s.opts.faults)
	defer t.close()
	if err := s.fill(ctx, t, top, onBase); err != nil {
		return err
	}
	for _, e := range slices.Backward(s.entries) {
		if e.Type != export.TypeDir || !paths.IsUnder(e.Path, top) {
			continue
		}
		dir, name, err := t.parent(export.Join(stagedOutput, e.Path))
		if err == nil && e.Path != top { // which must stay writable to be renamed
			err = ignoreUnsupported(dir.Chmod(name, hostMode(e)))
		}
		if err == nil {
			err = setModTime(dir, name, e.ModTime)
		}
		if err != nil {
			return entryError("finish", export.Join(t.label, e.Path), err)
		}
	}
	return nil
}

// commit makes the staging directory durable, renames it to mark it whole,
// and carries out the plan inside it.
func (s *Staged) commit(ctx context.Context, m *manifest.Manifest, p plan, lock *outputLock) error {
	root := s.slot.root
	write := func(name string, content func(io.Writer) error) func() error {
		return func() error { return writeNew(root, s.dir+"/"+name, content) }
	}
	c := &commit{root: root, dir: strings.TrimSuffix(s.dir, stagingExt) + commitExt, plan: p}
	// No step is taken once another export has the output. That one finishes or drops this commit.
	c.faults = func(step, name string) error { return cmp.Or(s.opts.faults.at(step, name), lock.check()) }
	err := c.faults.run(
		step{"write manifest", write(stagedManifest, m.Write)},
		step{"write checksums", write(stagedChecksums, func(w io.Writer) error { return m.WriteChecksums(w, p.Name) })},
		step{"write plan", write(stagedPlan, func(w io.Writer) error { return json.NewEncoder(w).Encode(p) })},
		step{"sync staging", func() error { return s.sync(ctx, m, p) }},
		step{"commit", func() error {
			err := context.Cause(ctx)
			if err == nil && s.opts.MayPublish != nil {
				err = s.opts.MayPublish(ctx)
			}
			if err != nil {
				return err
			}
			return root.Rename(s.dir, c.dir)
		}},
	)
	if err != nil {
		return err
	}
	s.dir = ""
	settled, err := c.rollForward()
	if settled {
		_ = removeAll(root, c.dir) // or the next run will
	}
	return err
}

func (s *Staged) staged(rel string) string { return export.Join(s.dir+"/"+stagedOutput, rel) }

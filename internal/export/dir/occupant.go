package dir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"terraform-provider-sandbox/internal/export/manifest"
)

// occupant is what a new copy would displace.
type occupant struct {
	slot   slot
	info   fs.FileInfo // nil if nothing is there
	header *header     // nil if it has no readable manifest
}

// findOccupant picks the slot that a new copy goes to. It reads only headers.
func findOccupant(s slot, spec Spec, opts Options) (occupant, error) {
	occ, err := occupantOf(s)
	switch {
	case err != nil || occ.info == nil:
		return occ, err
	case occ.header == nil && !opts.WroteBefore:
		return occ, manifest.Foreign(s.hostPath())
	case occ.header != nil && occ.header.Sandbox != spec.Origin.Sandbox && opts.StayAside:
		if kept, err := bestKept(s, spec); err != nil || kept.header != nil {
			return kept, err
		}
	}
	return occ, nil
}

func occupantOf(s slot) (occupant, error) {
	info, err := lstat(s.root, s.output())
	occ := occupant{slot: s, info: info}
	if info == nil {
		return occ, err
	}
	h, err := s.readHeader()
	if err == nil {
		occ.header = &h
	} else if isAbsent(err) || errors.Is(err, manifest.ErrDamaged) {
		err = nil
	}
	return occ, err
}

// verdict is what may be done with an occupant.
type verdict struct {
	keepWhy string // why it must be set aside; empty if it may be replaced
	intact  bool   // it is exactly what its manifest says
}

func (o occupant) judge(ctx context.Context, spec Spec, opts Options) (verdict, error) {
	switch {
	case o.info == nil:
		return verdict{}, nil
	case o.header == nil:
		return verdict{keepWhy: manifest.NoManifest}, nil
	case o.header.Origin() == spec.Origin && o.slot.stampIsPristine(*o.header):
		return verdict{intact: true}, nil
	case opts.Overwrite && !spec.spares(*o.header):
		return verdict{}, nil
	case o.header.Origin() != spec.Origin:
		return verdict{keepWhy: o.header.WhyKeep(spec.Origin)}, nil
	}
	found, err := o.slot.inspect(ctx)
	switch {
	case ctx.Err() != nil:
		return verdict{}, ctx.Err()
	case err != nil:
		return verdict{keepWhy: fmt.Sprintf("it could not be checked for edits (%v)", err)}, nil
	case found.edited():
		return verdict{keepWhy: "it was edited on the host"}, nil
	}
	return verdict{intact: found.diff.Total == 0 && !found.drifted}, nil
}

func (s Spec) spares(h header) bool {
	return s.Spare != nil && !h.CopiesPathOf(s.Origin) && s.Spare(h.Origin(), h.ExportedAt)
}

// CheckOutput gives the ErrForeign that Stage would, for an export that is taken later. It writes nothing.
func CheckOutput(ctx context.Context, spec Spec, opts Options) error {
	s, leave, err := visitSlot(ctx, spec)
	if errors.Is(err, ErrNoCopy) {
		return nil
	} else if err != nil {
		return err
	}
	defer leave()
	_, err = findOccupant(s, spec, opts)
	return err
}

// Package declaration has the rules by which exports are declared, succeed one another and end. It does no I/O.
package declaration

import (
	"cmp"
	"fmt"
	"slices"

	"terraform-provider-sandbox/internal/export/destination"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

// Max bounds the declarations of one sandbox.
const Max = 1000

// Set is the declarations in a sandbox's record, as one run changes them.
type Set struct {
	Doc *record.Sandbox
	Run string
	// Output gives what tells one export's output from another's.
	Output func(spec.Export) (string, error)
}

// InForce is false for an unprotected declaration whose resource went in an earlier run.
// One that went in this run is still taken by this run's destroy.
func InForce(d record.Declaration, run string) bool {
	return d.Protect || d.Live || d.Run == run && d.IsFinal()
}

// SameOutput reports whether two exports are known to write to one place.
func (s Set) SameOutput(a, b spec.Export) bool {
	first, errA := s.Output(a)
	second, errB := s.Output(b)
	return errA == nil && errB == nil && first == second
}

// Place is where a new or changed declaration stands among the others.
type Place struct {
	Output string
	// Prior is the declaration that it rewrites or takes over, if any.
	Prior *record.Declaration
	// displaced are those whose output it moves to. The plan has seen that they move too, or go.
	displaced []string
}

// Find places a declaration, whose ID is empty if it is new, and refuses outputs that collide.
func (s Set) Find(decl record.Declaration) (place Place, err error) {
	if place.Output, err = s.Output(decl.Export); err != nil {
		return place, problem.New("Invalid destination", "%w", err).At("destination")
	}
	if own, ok := s.Doc.Declaration(decl.ID); ok {
		place.Prior = &own
	}
	moving := decl.ID != "" && (place.Prior == nil || !s.SameOutput(place.Prior.Export, decl.Export))
	for _, other := range s.Doc.Exports {
		theirs, err := s.Output(other.Export)
		if err != nil || other.ID == decl.ID || !destination.Collides(decl.Export, place.Output, theirs) {
			continue
		}
		twin, earlier := theirs == place.Output && paths.Same(other.Path, decl.Path), other.Run != s.Run
		switch {
		case twin && (!other.Live || decl.ID == "" && earlier):
			// A new resource takes over its twin from an earlier run, whose resource was dropped from the state.
			place.Prior = cmp.Or(place.Prior, &other)
		case other.Live && moving && earlier:
			place.displaced = append(place.displaced, other.ID)
		case other.Live:
			return place, SharedOutput(decl.Path, fmt.Sprintf("that of %q", other.Path), place.Output)
		}
	}
	if len(s.Doc.Exports) >= Max && place.Prior == nil {
		return place, problem.New("Too many exports",
			"Sandbox %s has %d exports, which is the limit. Export a directory that holds several of them.", s.Doc.Label(), Max)
	}
	return place, nil
}

// SharedOutput is the error for two exports with one output.
func SharedOutput(path, other, output string) error {
	return problem.New("Output path is shared",
		"The export of %q and %s would both write to %s. Give each its own destination.", path, other, output).At("destination")
}

// Inherit gives decl what is known of its output, from the declaration that has had it for the same path.
func (s Set) Inherit(decl *record.Declaration, place Place) {
	for _, other := range s.Doc.Exports {
		succeeded := place.Prior != nil && other.ID == place.Prior.ID || slices.Contains(place.displaced, other.ID)
		if !succeeded || !paths.Same(other.Path, decl.Path) || !s.SameOutput(other.Export, decl.Export) {
			continue
		}
		decl.Receipt, decl.Settled = other.Receipt, other.Settled
		if destination.Same(other.Export, decl.Export) && other.MaxSize == decl.MaxSize {
			decl.Failure = other.Failure
		}
	}
}

// Put stores a declaration, and ends those that it succeeds.
func (s Set) Put(decl record.Declaration, place Place) {
	for i, other := range s.Doc.Exports {
		// It guards its path still, until its own resource says where that goes now.
		if slices.Contains(place.displaced, other.ID) {
			s.Doc.Exports[i].Live = false
		}
	}
	s.Doc.Exports = append(slices.DeleteFunc(s.Doc.Exports, func(other record.Declaration) bool {
		succeeded := !other.Live && paths.Same(other.Path, decl.Path) && (decl.Protect || s.SameOutput(other.Export, decl.Export))
		return other.ID == decl.ID || place.Prior != nil && other.ID == place.Prior.ID || succeeded
	}), decl)
	if decl.Protect {
		s.Doc.Waived = slices.DeleteFunc(s.Doc.Waived, func(waived string) bool { return paths.Same(waived, decl.Path) })
	}
}

// PutProvisional stores a declaration that no resource stands behind yet.
func (s Set) PutProvisional(decl record.Declaration) {
	s.Withdraw(decl.ID)
	decl.Live = false
	s.Doc.Exports = append(s.Doc.Exports, decl)
}

// Withdraw ends one declaration, and waives nothing.
func (s Set) Withdraw(exportID string) {
	s.Doc.Exports = slices.DeleteFunc(s.Doc.Exports, func(d record.Declaration) bool { return d.ID == exportID })
}

// Release notes that a declaration's resource is gone. It reports false if there is no such declaration.
func (s Set) Release(exportID string) bool {
	i := slices.IndexFunc(s.Doc.Exports, func(d record.Declaration) bool { return d.ID == exportID })
	if i < 0 {
		return false
	}
	released := &s.Doc.Exports[i]
	released.Live, released.Manual, released.Run = false, false, s.Run
	// Terraform may make a renamed export before it deletes the old one.
	if slices.ContainsFunc(s.Doc.Exports, func(other record.Declaration) bool {
		return other.Live && other.Protect && other.Run == s.Run && paths.Same(other.Path, released.Path)
	}) {
		s.Withdraw(exportID)
	}
	s.Doc.Exports = slices.DeleteFunc(s.Doc.Exports, func(d record.Declaration) bool { return !InForce(d, s.Run) })
	return true
}

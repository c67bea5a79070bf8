package dir

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"terraform-provider-sandbox/internal/export"
)

// Spec describes one export to a directory.
type Spec struct {
	export.Spec
	// Destination is an absolute host directory, made if absent.
	Destination string
	// Spare, if set, is asked before Overwrite replaces a copy of another sandbox or path, and has it set aside instead.
	Spare func(from export.Origin, exportedAt time.Time) bool
}

// Output returns the host path of the copy.
func (s Spec) Output() string { return filepath.Join(s.Destination, s.OutputName()) }

// Validate reports a spec that no export could satisfy, without touching the disk.
func (s Spec) Validate() error {
	switch {
	case !s.Format.Valid():
		return fmt.Errorf("unknown export format %q: use %q, %q or %q", s.Format, export.Directory, export.TarGz, export.TarZst)
	case !filepath.IsAbs(s.Destination):
		return fmt.Errorf("destination %q is not an absolute path", s.Destination)
	case !export.ValidName(s.BaseName()):
		return fmt.Errorf("path %q has no last element to name the copy after: export a file or directory below it", s.Origin.Path)
	case !utf8.ValidString(s.Origin.Path) || !hostCanName(s.OutputName()):
		return fmt.Errorf("this host cannot name a copy after %q: export its parent directory as an archive", s.Origin.Path)
	case strings.EqualFold(s.OutputName(), metaDir):
		return fmt.Errorf("path %q would overwrite the destination's own %s: export it as an archive, or export its parent", s.Origin.Path, metaDir)
	}
	for _, p := range s.Exclude {
		if err := export.ValidatePattern(p); err != nil {
			return err
		}
	}
	return nil
}

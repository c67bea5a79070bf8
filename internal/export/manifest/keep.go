package manifest

import (
	"fmt"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/problem"
)

// NoManifest is why an output is set aside when nothing proves whose it is. Not even overwrite applies to it.
const NoManifest = "its manifest is gone or unreadable"

// CopiesPathOf reports whether it is a copy of the same path of the same sandbox, from whichever disk.
func (h Header) CopiesPathOf(origin export.Origin) bool {
	return h.Sandbox == origin.Sandbox && h.Path == origin.Path
}

// WhyKeep says why a copy from origin must set this one aside. It is empty if this is an earlier copy of the same.
func (h Header) WhyKeep(origin export.Origin) string {
	switch {
	case h.Sandbox != origin.Sandbox:
		return fmt.Sprintf("it came from sandbox %q", h.Sandbox)
	case h.Path != origin.Path:
		return fmt.Sprintf("it is a copy of %q", h.Path)
	case h.Disk != origin.Disk:
		return "it came from an earlier disk of this sandbox"
	}
	return ""
}

// Foreign is the error for an output that no export wrote.
func Foreign(output string) error {
	return fmt.Errorf("%w: %q exists, and no manifest shows that an export wrote it: move it away or choose another destination",
		export.ErrForeign, output)
}

// Kept is the warning that an output was set aside. overwrite is the export's setting.
func Kept(output, why, now string, overwrite bool) *problem.Problem {
	advice := "Delete it when you no longer need it, or set overwrite = true."
	if overwrite {
		advice = "It may be the only copy of something, so overwrite does not apply. Delete it when you no longer need it."
	}
	return problem.New("Earlier export kept", "%s was not overwritten, because %s. It is now at:\n  %s\n\n%s", output, why, now, advice)
}

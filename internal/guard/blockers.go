package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/text"
)

// The words for the two blockers that are not an export's status.
const (
	wordSession  = "active session"
	wordNoExport = "no export"
)

// Blocker is one reason to refuse.
type Blocker struct {
	word     string
	sessions []backend.Session
	// path is what has no export. It is empty when nothing at all is declared.
	path string
	// left names work that export does not carry, and that path holds.
	left []string
	// stranded is as in Remains.
	stranded []string
	// holding says what the exports that include path leave out of it.
	holding Holding
	export  Export
	finding export.Finding
}

// Blockers lists every reason why the disk must not go, with sessions first. None means that it may.
func Blockers(e Evidence) []Blocker {
	var blockers []Blocker
	if len(e.Sessions) > 0 {
		blockers = append(blockers, Blocker{word: wordSession, sessions: e.Sessions})
	}
	for _, required := range paths.Set(e.Required) {
		if h := e.Holdings[required]; !e.IsWaived(required) && (!e.Includes(required) || !h.Some && !h.Whole()) {
			blockers = append(blockers, Blocker{word: wordNoExport, path: required, holding: h})
		}
	}
	remains := e.Remains
	if len(remains.Stranded) > 0 && (!e.Includes(remains.Path) || !remains.Holding.Whole()) {
		blockers = append(blockers,
			Blocker{word: wordNoExport, path: remains.Path, holding: remains.Holding, stranded: remains.Stranded})
	}
	if !e.Disposable && len(e.Exports)+len(e.Waived)+len(e.Required)+len(remains.Stranded) == 0 {
		blockers = append(blockers, Blocker{word: wordNoExport})
	}
	for _, x := range e.Exports {
		for _, f := range x.Findings {
			blockers = append(blockers, blockerOf(x, f))
		}
		for _, p := range x.LeftIn() {
			if h := e.Leftovers[p]; !e.CopiesOnly().Includes(p) || !h.Whole() {
				blockers = append(blockers,
					Blocker{word: wordNoExport, path: p, left: x.Leftover.Work, holding: h, export: x})
			}
		}
	}
	return blockers
}

func blockerOf(x Export, f export.Finding) Blocker {
	return Blocker{word: string(f.Status), export: x, finding: f}
}

// Words gives each kind of blocker once, such as "stale".
func Words(blockers []Blocker) []string {
	var words []string
	for _, b := range blockers {
		if !slices.Contains(words, b.word) {
			words = append(words, b.word)
		}
	}
	return words
}

func list(blockers ...Blocker) string {
	var lines []string
	for _, b := range blockers {
		headline, details := b.describe()
		lines = append(lines, "  "+b.word+": "+text.Line(headline))
		for _, detail := range details {
			lines = append(lines, "    "+text.Line(detail))
		}
	}
	return strings.Join(lines, "\n")
}

func (b Blocker) describe() (headline string, details []string) {
	const required = " must be exported, and "
	switch {
	case b.word == wordSession:
		return describeSessions(b.sessions), nil
	case len(b.left) > 0 && !paths.Same(b.path, b.export.Path):
		return b.path + " is a part of the repository at " + b.export.Path + ", and the push does not carry it",
			b.holding.describe("the copy leaves out ")
	case len(b.left) > 0:
		details = slices.Concat(b.left, b.holding.describe("the copy leaves out "))
		return b.path + " has work that the push does not carry", details
	case len(b.stranded) > 0:
		for _, p := range b.stranded {
			details = append(details, p+" went with the container, and may have led to its files")
		}
		return b.path + required + "nothing covers all of it", append(details, b.holding.describe("no export holds ")...)
	case b.holding.Failure != "":
		return b.path + required + "no export is known to hold it", b.holding.describe("")
	case len(b.holding.Omitted) > 0:
		return b.path + required + "exclude or git's ignore rules leave out all of its files", b.holding.describe("")
	case b.word == wordNoExport && b.path != "":
		return b.path + required + "nothing covers it", nil
	case b.word == wordNoExport:
		return "none is declared, and the sandbox is not disposable", nil
	}
	diff := b.finding.Diff
	for _, change := range diff.First {
		details = append(details, fmt.Sprintf("%-8s %s", change.Kind, change.Path))
	}
	if more := diff.Total - len(diff.First); more > 0 && len(details) > 0 {
		details[len(details)-1] += fmt.Sprintf("  (and %d more)", more)
	}
	for line := range strings.Lines(b.finding.Detail) {
		if line = strings.TrimSpace(line); line != "" {
			details = append(details, line)
		}
	}
	return b.export.Path + " -> " + cmp.Or(b.export.Output, b.export.Destination), details
}

// describe gives a line for each file that is left out.
func (h Holding) describe(lead string) (lines []string) {
	if h.Failure != "" {
		return []string{"its files could not be listed: " + h.Failure}
	}
	for _, name := range h.Omitted[:min(len(h.Omitted), FewFiles)] {
		lines = append(lines, lead+text.Line(name))
	}
	if len(h.Omitted) > FewFiles {
		lines[FewFiles-1] += "  (and more)"
	}
	return lines
}

func describeSessions(sessions []backend.Session) string {
	const most = 5
	var names []string
	for _, s := range sessions[:min(len(sessions), most)] {
		names = append(names, SessionName(s))
	}
	if more := len(sessions) - most; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

// SessionName names a session in a message.
func SessionName(s backend.Session) string {
	switch {
	case s.ID == "":
		return fmt.Sprintf("docker or kubectl exec of %.60q", s.Program)
	case s.Terminal:
		return "terminal " + s.ID
	case s.Detached:
		return "detached command " + s.ID
	}
	return "command " + s.ID
}

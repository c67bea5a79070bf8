package guard

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
)

// ErrBlocked is in the chain of every refusal by the guard.
var ErrBlocked = errors.New("destroy blocked")

// blocked is ErrBlocked with the words of its blockers.
type blocked struct{ words []string }

func (b blocked) Error() string { return strings.Join(b.words, ", ") }
func (b blocked) Unwrap() error { return ErrBlocked }

// Causes gives the words of a refusal, such as "stale", or nothing for any other error.
func Causes(err error) []string {
	b, _ := errors.AsType[blocked](err)
	return b.words
}

func refuse(words []string, paragraphs ...string) *problem.Problem {
	return problem.New("Destroy blocked", "%s", strings.Join(paragraphs, "\n\n")).Because(blocked{words})
}

// Advice is what the remedies need to know of this run and host.
type Advice struct {
	CommandLine problem.CommandLine
	// Refused is the command to repeat, or "" if that is not known.
	Refused string
	// Discarded is the list in DiscardVariable.
	Discarded []string
	// SuggestedDir is a host directory to export to.
	SuggestedDir string
}

// Refusal words the blockers and the ways out. Commands stand on indented lines
// of their own, which Terraform does not wrap, so that they can be copied.
func Refusal(doc *record.Sandbox, blockers []Blocker, advice Advice) *problem.Problem {
	words := Words(blockers)
	headline, onlyInUse := "holds work that is not exported", slices.Equal(words, []string{wordSession})
	if onlyInUse {
		headline = "is in use"
	}
	// Beyond this many blockers, one command takes every export again.
	const few = 5
	paragraphs := []string{fmt.Sprintf("Sandbox %s %s.", doc.Label(), headline), list(blockers...)}
	for _, b := range blockers {
		for _, remedy := range advice.remedies(doc, b, len(blockers) > few) {
			if !slices.Contains(paragraphs, remedy) {
				paragraphs = append(paragraphs, remedy)
			}
		}
	}
	if !onlyInUse {
		paragraphs = append(paragraphs, advice.howToDiscard(doc.ID))
	}
	return refuse(words, paragraphs...)
}

// SessionRefusal is the refusal of a sandbox that is in use.
func SessionRefusal(doc *record.Sandbox, sessions []backend.Session, advice Advice) *problem.Problem {
	return Refusal(doc, []Blocker{{word: wordSession, sessions: sessions}}, advice)
}

// StartedFromOutside is the refusal of a sandbox that has run since it was stopped for the check.
func StartedFromOutside(doc *record.Sandbox) *problem.Problem {
	return refuse([]string{wordSession}, "Sandbox "+doc.Label()+
		" was started from outside while its exports were being checked, so it may have an active session. Run again.")
}

// command gives an indented line, after the end of the one before.
func (a Advice) command(args ...string) string {
	return "\n  " + text.Line(a.CommandLine.Spell(args...))
}

// exportElsewhere suggests a directory that is not the one that has failed, and in which no other
// path of the sandbox would take the output, which is named after the path's last part.
func (a Advice) exportElsewhere(doc *record.Sandbox, p, failed string, flags ...string) string {
	dir, guarded := a.SuggestedDir, slices.Clone(doc.Spec.RequiredExports)
	for _, decl := range doc.Exports {
		guarded = append(guarded, decl.Path)
	}
	if slices.ContainsFunc(guarded, func(other string) bool { return path.Base(other) == path.Base(p) && !paths.Same(other, p) }) {
		dir += strings.ReplaceAll(path.Dir(path.Clean(p)), "/", "-")
	}
	if dir == failed {
		dir += "-2"
	}
	return a.command(append([]string{"export", doc.ID, p, "--to", dir}, flags...)...)
}

func (a Advice) forget(doc *record.Sandbox, b Blocker) (commands string) {
	for _, p := range b.guardedBy(doc) {
		commands += a.command("forget", doc.ID, p)
	}
	return commands
}

// guardedBy gives the declared or required paths on whose account b.path is guarded, since forget takes no other.
func (b Blocker) guardedBy(doc *record.Sandbox) []string {
	required := paths.Set(doc.Spec.RequiredExports)
	switch {
	case len(b.stranded) > 0:
		return b.stranded
	case len(b.left) > 0:
		return []string{path.Clean(b.export.Path)}
	case slices.Contains(required, b.path):
		return []string{b.path}
	}
	// What is left of a lost sandbox is only a part of them.
	return slices.DeleteFunc(required, func(dir string) bool { return !paths.IsUnder(b.path, dir) })
}

// remedies gives paragraphs in the order in which to follow them.
func (a Advice) remedies(doc *record.Sandbox, b Blocker, allAtOnce bool) []string {
	id, x := doc.ID, b.export
	forgetOne := a.command("forget", id, x.Path, "--to", x.Target)
	nothingToTake := b.finding.Empty && !x.SkipMissing
	switch {
	case b.word == wordSession:
		return []string{"Wait for the work to end:" + a.command("wait", id), "Or end it now:" + a.command("stop", id)}
	case b.word == wordNoExport && b.path != "":
		return []string{
			"Export it:" + a.exportElsewhere(doc, b.path, "", "--if-missing=skip"),
			"Or give that path up:" + a.forget(doc, b),
		}
	case b.word == wordNoExport:
		exportIt := "Export what matters, such as the working directory:" + a.exportElsewhere(doc, WorkPath(doc), "", "--if-missing=skip")
		if doc.Forked {
			// No configuration has it.
			return []string{exportIt}
		}
		return []string{
			exportIt,
			"If nothing in it matters, set disposable = true and apply that first: " +
				"a destroy or a replacement goes by what was last applied.",
		}
	case nothingToTake && len(x.Exclude) > 0 && exportsTwice(doc, x.Path):
		// The other export may guard the files that this one excludes.
		return []string{"Give that export up, as it has nothing to take:" + forgetOne}
	case nothingToTake:
		return []string{"Give that path up, as there is nothing to export:" + a.command("forget", id, x.Path)}
	}

	var remedies []string
	switch {
	case x.Unresolved:
		remedies = []string{"Export it:" + a.command(ExportCommand(id, x.Export, a.SuggestedDir)...)}
	case b.finding.Status == Unverified:
		remedies = []string{
			"Put right what keeps the store from answering, and run again.",
			"Or forget that destination, and export it elsewhere:" + forgetOne + a.exportElsewhere(doc, x.Path, x.Target),
		}
	case b.finding.Detail != "":
		remedies = []string{
			"Put right what is wrong, if anything, and export it:" + a.command("export", id, x.Path),
			"Or forget that destination, and export it elsewhere:" + forgetOne + a.exportElsewhere(doc, x.Path, x.Target),
		}
	case allAtOnce:
		remedies = []string{"Export it all:" + a.command("export", id)}
	default:
		remedies = []string{"Export it:" + a.command("export", id, x.Path)}
	}
	if b.finding.Status == Stale && !x.IsFinal() {
		remedies = append(remedies, `If the files keep changing, set when = "always" on the export, `+
			"which takes it again after the final stop. Or, before you export, stop the sandbox:"+a.command("stop", id))
	}
	return remedies
}

// ExportCommand gives the words of a command that takes a declared copy into a directory.
func ExportCommand(id string, config spec.Export, dir string) []string {
	words := []string{"export", id, config.Path, "--to", dir}
	if config.Format != spec.FormatDirectory {
		words = append(words, "--format="+config.Format)
	}
	return words
}

// WorkPath is the likeliest place of a sandbox's work.
func WorkPath(doc *record.Sandbox) string {
	if spec.ValidateStoredPath(doc.Spec.Workdir) != nil {
		return "/tmp"
	}
	return doc.Spec.Workdir
}

func exportsTwice(doc *record.Sandbox, p string) bool {
	elsewhere := func(d record.Declaration) bool { return !paths.Same(d.Path, p) }
	return len(slices.DeleteFunc(slices.Clone(doc.Exports), elsewhere)) > 1
}

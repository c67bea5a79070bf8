package guard

import (
	"errors"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
)

const testID = "sbx-7f3a9c21d04e58b6"

// terraform is the advice of a run that does not know which command was refused.
var terraform = Advice{CommandLine: problem.CommandLine{Binary: "BIN"}, SuggestedDir: "DIR"}

func lab() *record.Sandbox {
	return &record.Sandbox{ID: testID, Spec: spec.Sandbox{Name: "lab", Workdir: "/workspace"}}
}

func refusalOf(t *testing.T, advice Advice, e Evidence) string {
	t.Helper()
	doc := lab()
	doc.Spec.RequiredExports = e.Required
	p := Refusal(doc, Blockers(e), advice)
	if p.Title != "Destroy blocked" || !errors.Is(p, ErrBlocked) {
		t.Errorf("%q is not a refusal", p.Title)
	}
	return strings.ReplaceAll(p.Detail, testID, "ID")
}

func TestARefusalNamesTheFilesAndTheWaysOut(t *testing.T) {
	diff := export.Diff{Total: 5, First: []export.Change{{Kind: export.Added, Path: "loss.png"}, {Kind: export.Changed, Path: "report.json"}}}
	got := refusalOf(t, terraform, Evidence{Exports: []Export{exportOf("/my results").With(export.Finding{Status: Stale, Diff: diff})}})
	wantEqual(t, "the message", got, `Sandbox "lab" (ID) holds work that is not exported.

  stale: /my results -> out
    added    loss.png
    changed  report.json  (and 3 more)

Export it:
  BIN export ID '/my results'

If the files keep changing, set when = "always" on the export, which takes it again after the final stop. Or, before you export, stop the sandbox:
  BIN stop ID

Or discard the work, by setting this and then repeating what was refused:
  export SANDBOX_DISCARD=ID`)
}

func TestEachCauseHasItsOwnRemedy(t *testing.T) {
	cli, withFlags := terraform, terraform
	cli.Refused, withFlags.CommandLine.Flags = "BIN rm ID --yes", []string{"--context=build", "--owner=team a"}
	archive := exportOf("/a")
	archive.Format, archive.Unresolved = "tar.gz", true
	unresolved := exportOf("/a")
	unresolved.Unresolved = true
	missing := Evidence{Exports: []Export{exportOf("/a").With(export.Finding{Status: Missing})}}
	for _, test := range []struct {
		name     string
		advice   Advice
		evidence Evidence
		want     []string
		not      string
	}{
		{
			"a session cannot be discarded", terraform, Evidence{Disposable: true, Sessions: []backend.Session{{ID: "exec-1", Detached: true}, {Program: "vi"}}},
			[]string{"is in use", `active session: detached command exec-1, docker or kubectl exec of "vi"`, "BIN wait ID", "BIN stop ID"}, DiscardVariable,
		},
		{"many sessions are cut short", terraform, Evidence{Disposable: true, Sessions: make([]backend.Session, 8)}, []string{", and 3 more\n"}, DiscardVariable},
		{"nothing declared", terraform, Evidence{}, []string{"BIN export ID /workspace --to DIR --if-missing=skip", "disposable = true and apply that first"}, "forget"},
		{"a required path", terraform, Evidence{Required: []string{"/a"}}, []string{"BIN export ID /a --to DIR", "BIN forget ID /a"}, "disposable"},
		{
			"two paths with one name", terraform, Evidence{Required: []string{"/a/out", "/b/out"}},
			[]string{"BIN export ID /a/out --to DIR-a ", "BIN export ID /b/out --to DIR-b "}, "disposable",
		},
		{"work that a push leaves", terraform, Evidence{Exports: []Export{pushOf("/a", `branch "spike"`)}}, []string{`    branch "spike"`, "BIN export ID /a --to DIR"}, "required_exports"},
		{
			"a path that is gone cannot be exported", terraform, Evidence{Exports: []Export{exportOf("/a").With(export.Finding{Status: Stale, Empty: true})}},
			[]string{"BIN forget ID /a"}, "BIN export",
		},
		{
			"an archive is asked for as one", cli, Evidence{Exports: []Export{archive.With(export.Finding{Status: Missing})}},
			[]string{"BIN export ID /a --to DIR --format=tar.gz"}, "forget",
		},
		{
			"only the export that fails is ended", terraform, Evidence{Exports: []Export{exportOf("/a").With(export.Finding{Status: Missing, Detail: "full"})}},
			[]string{"BIN forget ID /a --to out\n"}, "keep changing",
		},
		{"the command line is asked for a directory that it does not know", cli, Evidence{Exports: []Export{unresolved.With(export.Finding{Status: Missing})}}, []string{"BIN export ID /a --to DIR", "SANDBOX_DISCARD=ID BIN rm ID --yes"}, "terraform destroy"},
		{
			"commands carry the provider's settings", withFlags, missing,
			[]string{"BIN export ID /a --context=build '--owner=team a'\n"}, "keep changing",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := refusalOf(t, test.advice, test.evidence)
			for _, want := range test.want {
				if !strings.Contains(got, want) {
					t.Errorf("no %q in:\n%s", want, got)
				}
			}
			if strings.Contains(got, test.not) {
				t.Errorf("%q is in:\n%s", test.not, got)
			}
		})
	}
}

func TestNamesFromTheSandboxCannotShapeARefusal(t *testing.T) {
	message := func(name string) string {
		changed := export.Finding{Status: Stale, Diff: export.Diff{Total: 1, First: []export.Change{{Kind: export.Added, Path: name}}}}
		return refusalOf(t, terraform, Evidence{
			Sessions: []backend.Session{{Program: name}},
			Exports:  []Export{exportOf("/" + name).With(changed), pushOf("/repo", name)},
		})
	}
	lines := strings.Count(message("plain"), "\n")
	for _, name := range []string{"a\n\nExport it:\n  echo forged", "\x1b[2J\x1b]0;title\a", "a\rb", "\u009b2J", "\u202egnp.exe", "\xff\x9b", "%s%!d"} {
		got := message(name)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%q brings control codes into %q", name, got)
		}
		if strings.Count(got, "\n") != lines || !strings.Contains(got, "added    "+text.Line(name)+"\n") {
			t.Errorf("%q is not on one line of:\n%s", name, got)
		}
	}
}

func TestDiscardTakesOnlyTheIDAndNeverWaivesASession(t *testing.T) {
	const other = "sbx-0c51e7a2b9d3f468"
	for _, test := range []struct {
		name, variable    string
		sessions          []backend.Session
		refused, warnings []string
	}{
		{"unset", "", nil, []string{"no export"}, nil},
		{"its ID", testID, nil, nil, []string{"Work discarded"}},
		{"one of a list", other + ", " + testID, nil, nil, []string{"Work discarded"}},
		{"another's ID", other, nil, []string{"no export"}, nil},
		{"its name", "lab", nil, []string{"no export"}, []string{"SANDBOX_DISCARD ignored"}},
		{"a wildcard", "*", nil, []string{"no export"}, []string{"SANDBOX_DISCARD ignored"}},
		{"the start of its ID", testID[:12], nil, []string{"no export"}, []string{"SANDBOX_DISCARD ignored"}},
		{"a session", testID, []backend.Session{{}}, []string{"active session"}, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			var warnings []string
			warn := func(p *problem.Problem) { warnings = append(warnings, p.Title) }
			ctx := problem.WithReporter(t.Context(), problem.Reporter{Warn: warn})
			advice := Advice{Discarded: ParseDiscarded(test.variable)}
			waived, err := ApplyDiscard(ctx, lab(), Blockers(Evidence{Sessions: test.sessions}), advice)
			wantEqual(t, "refused for", Causes(err), test.refused)
			wantEqual(t, "something waived", len(waived) > 0, test.refused == nil)
			wantEqual(t, "warnings", warnings, test.warnings)
		})
	}
}

// The forget command takes only a path that is declared or required.
func TestWhatIsLeftOfAPathIsForgottenByThatPath(t *testing.T) {
	doc := lab()
	doc.Spec.RequiredExports, doc.Exports = []string{"/srv/", "/other"}, []record.Declaration{exportOf("/srv/app").Declaration}
	left := Evidence{Required: []string{"/srv/app/work"}, Remains: Remains{Path: "/srv/app/work", Stranded: []string{"/srv/app"}}}
	got := Refusal(doc, Blockers(left), terraform).Detail
	for _, guarded := range []string{"/srv", "/srv/app"} {
		if want := "Or give that path up:\n  BIN forget " + testID + " " + guarded + "\n\n"; !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

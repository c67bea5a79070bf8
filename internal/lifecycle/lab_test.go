package lifecycle_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/memory"
	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/problem"
)

// lab is one user's directory and one sandbox, on a back end in memory and in virtual time.
// Each of its steps is a run of its own, with a new manager, as a Terraform command or a subcommand would be.
type lab struct {
	*testing.T
	*labState
	engine        *memory.Engine
	dir, stateDir string
	owner         string
	discarded     []string
	// via, if set, stands between a run and the back end.
	via func(*memory.Client) backend.Backend
}

func inLab(t *testing.T, test func(*lab)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		l := &lab{T: t, labState: &labState{}, engine: memory.New(), stateDir: t.TempDir(), owner: "me"}
		defer l.engine.Close()
		test(l.checkout())
	})
}

// with gives the same lab with other settings.
func (l *lab) with(change func(*lab)) *lab {
	other := *l
	change(&other)
	return &other
}

// checkout gives another directory, with a copy of the state. Remedies must survive a shell, so its name is awkward.
func (l *lab) checkout() *lab {
	root, err := filepath.EvalSymlinks(l.TempDir())
	l.must(err)
	l.must(os.Mkdir(filepath.Join(root, "it's a $dir"), 0o755))
	state := *l.labState
	state.exports = slices.Clone(state.exports)
	return l.with(func(other *lab) { other.dir, other.labState = filepath.Join(root, "it's a $dir"), &state })
}

func (l *lab) discarding(ids ...string) *lab {
	return l.with(func(other *lab) { other.discarded = ids })
}

// intercepted gives a lab whose runs pass every call on the back end through a hook.
func (l *lab) intercepted(hook func(context.Context, *memory.Client, memory.Call) error) *lab {
	return l.with(func(other *lab) {
		other.via = func(client *memory.Client) backend.Backend {
			client.SetHook(func(ctx context.Context, call memory.Call) error { return hook(ctx, client, call) })
			return client
		}
	})
}

// wrapped gives a lab whose runs see an intercepted back end through wrap.
func (l *lab) wrapped(wrap func(backend.Backend) backend.Backend) *lab {
	return l.with(func(other *lab) {
		other.via = func(client *memory.Client) backend.Backend { return wrap(l.via(client)) }
	})
}

// failing gives a lab in which each call of this name on the back end fails first with what fault gives, if anything.
func (l *lab) failing(name string, fault func() error) *lab {
	return l.intercepted(func(_ context.Context, _ *memory.Client, call memory.Call) error {
		if call != (memory.Call{Name: name}) {
			return nil
		}
		return fault()
	})
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func expect[T any](l *lab, what string, got, want T) {
	l.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		l.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

type labStep func(context.Context, *lifecycle.Manager) error

func (l *lab) asTerraform(do labStep) answer { return l.run(true, do) }
func (l *lab) asCLI(do labStep) answer       { return l.run(false, do) }

func (l *lab) run(terraform bool, do labStep) answer {
	if here, _ := os.Getwd(); here != l.dir {
		l.Chdir(l.dir)
	}
	client := l.engine.Client(l.owner)
	var b backend.Backend = client
	if l.via != nil {
		b = l.via(client)
	}
	m := lifecycle.New(b, lifecycle.Options{
		Owner: l.owner, StateDir: l.stateDir, Terraform: terraform, Discarded: l.discarded,
		CommandLine: problem.CommandLine{Binary: "provider"},
	})
	defer m.Close()
	a := answer{l: l}
	var mu sync.Mutex
	a.err = do(problem.WithReporter(l.Context(), problem.Reporter{Warn: func(p *problem.Problem) {
		mu.Lock()
		defer mu.Unlock()
		a.text += p.Title + "\n\n" + p.Detail + "\n\n"
	}}), m)
	if p, ok := errors.AsType[*problem.Problem](a.err); ok {
		a.text += p.Title + "\n\n"
	}
	if a.err != nil {
		a.text += a.err.Error()
	}
	return a
}

// answer is how a run ended. Its text has the warnings and the error, with their titles.
type answer struct {
	l    *lab
	err  error
	text string
}

func (a answer) says(phrases ...string) answer {
	a.l.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(a.text, phrase) {
			a.l.Fatalf("the run did not say %q:\n%s", phrase, a.text)
		}
	}
	return a
}

func (a answer) lacks(phrases ...string) answer {
	a.l.Helper()
	for _, phrase := range phrases {
		if strings.Contains(a.text, phrase) {
			a.l.Fatalf("the run said %q:\n%s", phrase, a.text)
		}
	}
	return a
}

func (a answer) ok(phrases ...string) answer {
	a.l.Helper()
	if a.err != nil {
		a.l.Fatalf("the run failed:\n%s", a.text)
	}
	return a.says(phrases...)
}

// fails requires a failure that is no refusal by the guard.
func (a answer) fails(phrases ...string) answer {
	a.l.Helper()
	if a.err == nil || errors.Is(a.err, guard.ErrBlocked) {
		a.l.Fatalf("the run ended with %v, want a failure:\n%s", a.err, a.text)
	}
	return a.says(phrases...)
}

func (a answer) blocked(phrases ...string) answer {
	a.l.Helper()
	if !errors.Is(a.err, guard.ErrBlocked) {
		a.l.Fatalf("the run ended with %v, want a refusal:\n%s", a.err, a.text)
	}
	return a.says("Destroy blocked").says(phrases...)
}

// follow runs the commands under the first paragraph with this phrase, in the words that a shell makes of them.
func (a answer) follow(phrase string) (last answer) {
	a.l.Helper()
	for paragraph := range strings.SplitSeq(a.text, "\n\n") {
		lead, commands, found := strings.Cut(paragraph, ":\n  ")
		if !found || !strings.Contains(lead, phrase) {
			continue
		}
		printed := a.l.shell(`provider() { printf '%s\t' "$` + guard.DiscardVariable + `" "$@"; echo; }; ` + commands)
		for line := range strings.Lines(printed) {
			words := strings.Split(strings.TrimRight(line, "\t\n"), "\t")
			last = a.l.discarding(guard.ParseDiscarded(words[0])...).subcommand(words[1], words[2], words[3:]...).ok()
		}
		return last
	}
	a.l.Fatalf("the message has no advice with %q:\n%s", phrase, a.text)
	return last
}

// shell runs a script on the host.
func (l *lab) shell(script string) string {
	l.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = l.dir
	output, err := command.CombinedOutput()
	if err != nil {
		l.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimRight(string(output), "\n")
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lab) writeHost(name, content string) {
	l.Helper()
	l.must(os.MkdirAll(filepath.Dir(l.path(name)), 0o755))
	l.must(os.WriteFile(l.path(name), []byte(content), 0o644))
}

// onHost requires the files that match a pattern to be just these.
func (l *lab) onHost(pattern string, want ...string) {
	l.Helper()
	names, err := filepath.Glob(l.path(pattern))
	l.must(err)
	var got []string
	for _, name := range names {
		content, err := os.ReadFile(name)
		l.must(err)
		got = append(got, string(content))
	}
	expect(l, pattern, got, want)
}

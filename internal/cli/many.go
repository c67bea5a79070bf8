package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/text"
)

// maxAtOnce bounds the sandboxes that are acted on at one time.
const maxAtOnce = 64

// selection is the flags that take the place of NAME.
type selection struct {
	all    bool
	labels pairsFlag
}

func (s *selection) isSet() bool { return s.all || len(s.labels) > 0 }

// many says how a subcommand works on several sandboxes.
type many struct {
	// rest checks the arguments after NAME.
	rest cobra.PositionalArgs
	// endsInCommand has flags stop at the first word of a command.
	endsInCommand bool
	// question, if set, gives what to ask first, or "" if nothing would be destroyed.
	question func([]*sandbox.Sandbox) string
	// one, if set, is for a single NAME.
	one func(ctx context.Context, name string, yes bool) error
}

// onMany is onSandbox for a command in which --label or --all may take the place of NAME.
func (a *app) onMany(command *cobra.Command, how many, act action) *cobra.Command {
	var chosen selection
	var yes bool
	var words []string
	flags := a.withJSON(command).Flags()
	flags.BoolVarP(&chosen.all, "all", "a", false, "in place of NAME: every sandbox of this owner")
	a.labelFlag(command, &chosen.labels, "in place of NAME: every sandbox of this owner with this label; may be repeated")
	if how.question != nil {
		flags.BoolVarP(&yes, "yes", "y", false, "do not ask first")
	}
	flags.SetInterspersed(!how.endsInCommand)
	command.ValidArgsFunction = a.completeName
	command.Args = func(command *cobra.Command, args []string) (err error) {
		if words = args; chosen.isSet() {
			return how.rest(command, words)
		} else if len(args) == 0 {
			return errors.New("name a sandbox, or choose several with --label or --all")
		} else if how.endsInCommand {
			words, err = flagsAfterName(command, args)
		}
		if err == nil && chosen.isSet() {
			err = errors.New("--label and --all take the place of NAME. Leave one of them out")
		} else if err == nil {
			err = how.rest(command, words[1:])
		}
		return err
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		if !chosen.isSet() && how.one != nil {
			return how.one(ctx, words[0], yes)
		} else if !chosen.isSet() {
			return a.actOnNamed(ctx, words, act)
		}
		found, err := a.choose(ctx, chosen)
		if err == nil && !yes && how.question != nil && len(found) > 0 {
			if question := how.question(found); question != "" {
				err = a.confirm(ctx, question)
			}
		}
		if err != nil {
			return err
		}
		return a.printOutcomes(a.actOnEach(ctx, found, words, act))
	}
	return command
}

// flagsAfterName reads the flags between NAME and a command, whose own flags are left alone.
func flagsAfterName(command *cobra.Command, args []string) ([]string, error) {
	flags := command.Flags()
	if err := flags.Parse(args[1:]); err != nil {
		return nil, err
	} else if flags.Changed("help") {
		return nil, pflag.ErrHelp
	}
	return append([]string{args[0]}, flags.Args()...), nil
}

func (a *app) choose(ctx context.Context, chosen selection) ([]*sandbox.Sandbox, error) {
	var unread atomic.Bool
	warn := problem.ReporterOf(ctx).Warn
	ctx = problem.WithReporter(ctx, problem.Reporter{Warn: func(p *problem.Problem) { unread.Store(true); warn(p) }})
	found, err := a.manager.List(ctx, lifecycle.Filter{Owner: a.manager.Owner(), Labels: chosen.labels})
	// One that is still being made, such as a template's build, is its own run's business.
	found = slices.DeleteFunc(found, func(s *sandbox.Sandbox) bool { return s.Owner != a.manager.Owner() || !s.Created })
	switch {
	case err != nil:
	case unread.Load():
		err = errors.New("nothing was done, since a sandbox that may be meant could not be read. Fix or remove that one first")
	case len(found) == 0 && len(chosen.labels) > 0:
		err = problem.New("No sandbox matches", "No sandbox of this owner has the labels %s. Check them, and --owner.", &chosen.labels).Because(problem.ErrGone)
	}
	return found, err
}

// outcome is how it went for one of many.
type outcome struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	ExitCode int    `json:"exit_code"`
	Error    string `json:"error,omitempty"`
	// Result is what the subcommand prints for one sandbox.
	Result json.RawMessage `json:"result,omitempty"`

	summary string
}

func (a *app) actOnEach(ctx context.Context, all []*sandbox.Sandbox, rest []string, act action) []outcome {
	outcomes := make([]outcome, len(all))
	var printing sync.Mutex
	var group errgroup.Group
	group.SetLimit(maxAtOnce)
	for i, s := range all {
		group.Go(func() error {
			var result bytes.Buffer
			out, errs := &labelled{to: a.stdout, label: s.Spec.Name, mu: &printing}, &labelled{to: a.stderr, label: s.Spec.Name, mu: &printing}
			own := *a
			own.among, own.stdout, own.stderr = s.Spec.Name, &stream{to: out}, &stream{to: errs}
			if a.json {
				own.stdout.to = &result
			}
			reporter := problem.ReporterOf(ctx)
			reporter.Warn = own.warn
			err := context.Cause(ctx)
			if err == nil {
				err = act(problem.WithReporter(ctx, reporter), &own, s.ID, rest)
			}
			outcomes[i] = outcome{ID: s.ID, Name: s.Spec.Name, Result: result.Bytes(), summary: "done"}
			if err != nil {
				own.printError(err)
				outcomes[i].fail(err)
			}
			out.flush()
			errs.flush()
			return nil
		})
	}
	_ = group.Wait()
	return outcomes
}

func (o *outcome) fail(err error) {
	o.ExitCode, o.Error = exitCode(err), err.Error()
	why, _, _ := strings.Cut(o.Error, "\n")
	if p, is := errors.AsType[*problem.Problem](err); is {
		why = p.Title
	}
	o.summary = "failed: " + cmp.Or(why, fmt.Sprint("exit code ", o.ExitCode))
}

// printOutcomes exits with the code that all failures share, or else with 1.
func (a *app) printOutcomes(outcomes []outcome) (err error) {
	var rows [][]string
	var code int
	for _, o := range outcomes {
		if rows = append(rows, []string{o.Name, o.summary}); code == 0 {
			code = o.ExitCode
		} else if o.ExitCode != 0 && o.ExitCode != code {
			code = exitFailure
		}
	}
	if len(rows) == 0 {
		rows = [][]string{{"There are no sandboxes."}}
	}
	if a.json {
		err = printJSON(a.stdout, outcomes)
	} else {
		err = printTable(a.stdout, rows)
	}
	return cmp.Or(err, exitAs(code))
}

// labelled begins each line with a sandbox's name. On a terminal it escapes control codes, so that none can write as another.
type labelled struct {
	to      *stream
	label   string
	mu      *sync.Mutex
	partial []byte
}

func (l *labelled) Write(p []byte) (int, error) {
	const longestLine = 64 << 10
	for line := range bytes.Lines(p) {
		if l.partial = append(l.partial, line...); line[len(line)-1] == '\n' || len(l.partial) > longestLine {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *labelled) flush() {
	if len(l.partial) == 0 {
		return
	}
	line := string(l.partial)
	if l.partial = l.partial[:0]; l.to.shown {
		line = text.Block(line)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintf(l.to, "%s | %s\n", l.label, strings.TrimSuffix(line, "\n"))
}

// namesOf gives a question's subject.
func namesOf(all []*sandbox.Sandbox) string {
	var names []string
	for _, s := range all {
		names = append(names, s.Spec.Name)
	}
	return strings.Join(names, ", ")
}

// noMore is many.rest for a subcommand that takes only NAME.
func noMore(_ *cobra.Command, rest []string) error {
	if len(rest) > 0 {
		return fmt.Errorf("%q is one argument too many. It takes one NAME, or else --label or --all", rest[0])
	}
	return nil
}

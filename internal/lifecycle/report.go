package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"terraform-provider-sandbox/internal/engine"
	"terraform-provider-sandbox/internal/text"
)

// ErrGone means that the engine answered and has no such sandbox or workspace.
var ErrGone = errors.New("not found")

// ErrUnreachable means that the engine did not answer.
var ErrUnreachable = engine.ErrUnreachable

// Problem is an error or a warning in words for the user.
type Problem struct {
	Title, Detail string
	// Attribute is the setting at fault, if one is.
	Attribute string
	cause     error
}

func (p *Problem) Error() string { return p.Detail }
func (p *Problem) Unwrap() error { return p.cause }

func problem(title, format string, args ...any) *Problem {
	err := fmt.Errorf(format, args...)
	return &Problem{Title: title, Detail: err.Error(), cause: errors.Unwrap(err)}
}

func (p *Problem) at(attribute string) *Problem {
	p.Attribute = attribute
	return p
}

// interrupted reports whether err says nothing about the thing being done,
// only that the engine or the run went away.
func interrupted(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || errors.Is(err, engine.ErrUnreachable) || errors.Is(err, engine.ErrLockLost))
}

// Reporter hears what happens along the way. Any field may be nil.
type Reporter struct {
	Warn func(*Problem)
	// Step announces something that may take a while.
	Step func(message string)
	// Progress gives an export's running totals. The expected size is zero when unknown.
	Progress func(path string, files int, bytes, expected int64)
}

type reporterKey struct{}

// WithReporter directs the reports of calls made with the returned context.
// If r has no Warn, warnings go where they went before.
func WithReporter(ctx context.Context, r Reporter) context.Context {
	if r.Warn == nil {
		r.Warn = reporter(ctx).Warn
	}
	return context.WithValue(ctx, reporterKey{}, r)
}

// quiet drops the reports of calls made with the returned context.
func quiet(ctx context.Context) context.Context {
	return context.WithValue(ctx, reporterKey{}, Reporter{})
}

func reporter(ctx context.Context) Reporter {
	r, _ := ctx.Value(reporterKey{}).(Reporter)
	return r
}

func warn(ctx context.Context, p *Problem) {
	if r := reporter(ctx); r.Warn != nil {
		r.Warn(p)
	}
}

func step(ctx context.Context, message string) {
	if r := reporter(ctx); r.Step != nil {
		r.Step(message)
	}
}

// commandLine spells a subcommand so that it works as printed: with this
// binary's path, and with the settings that came from the provider block.
func (m *Manager) commandLine(args ...string) string { return text.Shell(m.commandWords(args...)...) }

func (m *Manager) commandWords(args ...string) []string {
	binary, err := os.Executable()
	if err != nil {
		binary = "terraform-provider-sandbox"
	}
	words := slices.Concat([]string{binary}, args)
	connection := m.options.Connection
	certPath := connection.CertPath
	if resolved, err := ResolveHostPath(certPath); certPath != "" && err == nil {
		certPath = resolved
	}
	for _, flag := range [][2]string{
		{"host", connection.Host}, {"context", connection.Context}, {"cert-path", certPath},
		{"owner", m.options.Owner}, {"journal-dir", m.options.JournalDir},
	} {
		if flag[1] != "" {
			words = append(words, "--"+flag[0]+"="+flag[1])
		}
	}
	return words
}

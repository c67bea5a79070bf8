package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
)

// begin gives the context of one operation: its warnings become diagnostics and
// its steps log lines. The caller defers end.
func (b *backend) begin(ctx context.Context, diags *diag.Diagnostics) (_ context.Context, end func()) {
	b.busy.RLock()
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(b.alive, cancel)
	var mu sync.Mutex
	ctx = problem.WithReporter(ctx, problem.Reporter{
		Warn: func(p *problem.Problem) {
			mu.Lock()
			defer mu.Unlock()
			diags.Append(located(p, diag.NewWarningDiagnostic(p.Title, sentence(p.Detail))))
		},
		Step: func(message string) { tflog.Info(ctx, text.Line(message)) },
	})
	return ctx, func() { unwatch(); cancel(); b.busy.RUnlock() }
}

// ready is for what cannot wait until the provider's configuration is known.
func (b *backend) ready(diags *diag.Diagnostics) bool {
	if b.manager == nil {
		diags.AddError("Provider configuration is unknown", "The provider's settings depend on a value that is not known until apply, so the engine cannot be asked yet. Apply what they depend on first, with -target, or add depends_on.")
	}
	return b.manager != nil
}

// report turns an error into a diagnostic, and says whether there was one. title
// is for an error that has none of its own.
func report(diags *diag.Diagnostics, title string, err error) bool {
	if err == nil {
		return false
	}
	detail := err.Error()
	p, titled := errors.AsType[*problem.Problem](err)
	switch {
	case errors.Is(err, guard.ErrBlocked) || titled && !errors.Is(err, problem.ErrUnreachable),
		titled && p.Unwrap() == problem.ErrUnreachable: //nolint:errorlint // Only such a title is about the silence itself.
		title = p.Title
	case errors.Is(err, problem.ErrUnreachable):
		title = "Engine not reachable"
	case errors.Is(err, context.Canceled):
		title, detail = "Interrupted", "The run was interrupted. Nothing is lost: run the same command again to finish."
	}
	diags.Append(located(p, diag.NewErrorDiagnostic(title, sentence(detail))))
	return true
}

func located(p *problem.Problem, d diag.Diagnostic) diag.Diagnostic {
	if p == nil || p.Attribute == "" {
		return d
	}
	return diag.WithPath(path.Root(p.Attribute), d)
}

// sentence makes a Go error read as one, and safe to print.
func sentence(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	if !unicode.IsLower(first) || spec.IsSandboxID(s[:min(len(s), len("sbx-0123456789abcdef"))]) {
		return text.Block(s)
	}
	return text.Block(string(unicode.ToUpper(first)) + s[size:])
}

func withTimeout(ctx context.Context, operation string, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, &problem.Problem{
		Title: "Timed out", Attribute: "timeouts",
		Detail: fmt.Sprintf("The %s did not finish in %s. Nothing is lost: raise timeouts.%s and run again.", operation, limit, operation),
	})
}

// timedOut puts the timeout first if it is why a step failed, since the step may know only that it was cut short.
func timedOut(limited context.Context, err error) error {
	if cause := context.Cause(limited); err != nil && errors.Is(limited.Err(), context.DeadlineExceeded) && !errors.Is(err, cause) {
		return fmt.Errorf("%w\n\n%w", cause, err)
	}
	return err
}

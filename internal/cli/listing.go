package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/units"
	"terraform-provider-sandbox/internal/workspace"
)

type listing struct {
	Sandboxes  []listedSandbox `json:"sandboxes"`
	Workspaces []workspaceRow  `json:"workspaces"`
	Templates  []templateRow   `json:"templates"`
}

type sandboxRow struct {
	ID               string            `json:"id"`
	Name             string            `json:"name"`
	Owner            string            `json:"owner,omitempty"`
	Image            string            `json:"image"`
	TemplateID       string            `json:"template_id,omitempty"`
	Mode             wire.Mode         `json:"mode"`
	Status           sandbox.Status    `json:"status"`
	StopReason       wire.StopReason   `json:"stop_reason,omitempty"`
	UsedSeconds      float64           `json:"used_seconds"`
	RemainingSeconds *float64          `json:"remaining_seconds"`
	WorkspaceID      string            `json:"workspace_id,omitempty"`
	Labels           map[string]string `json:"labels,omitempty"`
	Endpoints        map[string]string `json:"endpoints,omitempty"`
	ExpiresAfter     spec.Duration     `json:"expires_after,omitempty"`
	ExpiresAt        time.Time         `json:"expires_at,omitzero"`

	countdown string
}

type listedSandbox struct {
	sandboxRow
	SafeToDestroy bool     `json:"safe_to_destroy"`
	BlockedBy     []string `json:"blocked_by"`
	// PendingExports are the paths that a destroy will first export.
	PendingExports []string `json:"pending_exports"`
}

type workspaceRow struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	Owner      string    `json:"owner,omitempty"`
	SandboxID  string    `json:"sandbox_id,omitempty"`
	Retain     bool      `json:"retain"`
	LastUsedAt time.Time `json:"last_used_at"`
	ExpiresAt  time.Time `json:"expires_at"`
	Expired    bool      `json:"expired"`

	countdown string
}

type templateRow struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	Owner     string    `json:"owner,omitempty"`
	Retain    bool      `json:"retain"`
	Deleted   bool      `json:"deleted"`
	SizeBytes int64     `json:"size_bytes"`
	BuiltAt   time.Time `json:"built_at"`
}

func (r templateRow) state() string {
	switch {
	case r.Deleted:
		return "deleted, kept for its sandboxes"
	case r.Retain:
		return "retained"
	}
	return "ready"
}

func rowOf(s *sandbox.Sandbox) sandboxRow {
	row := sandboxRow{
		ID: s.ID, Name: s.Spec.Name, Owner: s.Owner, Image: s.Spec.Image, TemplateID: s.Spec.TemplateID,
		Mode: s.Spec.Mode, Status: s.Status(), StopReason: s.StopReason(),
		UsedSeconds: budget.Seconds(s.Billed), WorkspaceID: s.Spec.WorkspaceID, Labels: s.Spec.Labels, Endpoints: s.State.Endpoints,
	}
	if row.ExpiresAfter, row.ExpiresAt = s.Spec.ExpiresAfter, s.ExpiresAt(); row.ExpiresAfter != "" {
		row.countdown = countdown(row.ExpiresAt, s.Now, string(row.ExpiresAfter)+" after a stop")
	}
	if left, limited := s.Allowance(); limited {
		row.RemainingSeconds = new(budget.Seconds(left.Remaining))
	}
	return row
}

func workspaceRowOf(w *workspace.Workspace) workspaceRow {
	row := workspaceRow{ID: w.ID, Name: w.Name, Owner: w.Owner, Retain: w.Retain, LastUsedAt: w.LastUsed, ExpiresAt: w.ExpiresAt(), Expired: w.Expired()}
	if row.countdown = countdown(w.ExpiresAt(), w.Now, ""); w.Occupant != "" {
		row.SandboxID, row.countdown = w.Sandbox, string(w.ExpiresAfter)+" after use"
	}
	return row
}

// countdown gives notBegun for the zero time.
func countdown(until, now time.Time, notBegun string) string {
	switch {
	case until.IsZero():
		return notBegun
	case now.Before(until):
		return "in " + units.RoughDuration(until.Sub(now))
	}
	return "expired"
}

func (r sandboxRow) state() string {
	if r.StopReason != "" && r.Status == sandbox.Stopped {
		return fmt.Sprintf("%s (%s)", r.Status, r.StopReason)
	}
	return string(r.Status)
}

func roughSeconds(seconds float64) string {
	return units.RoughDuration(time.Duration(seconds * float64(time.Second)))
}

func (l listing) print(to io.Writer) error {
	rows := [][]string{{"SANDBOX", "ID", "STATUS", "USED", "LEFT", "DESTROY"}}
	if slices.ContainsFunc(l.Sandboxes, func(s listedSandbox) bool { return s.countdown != "" }) {
		rows[0] = append(rows[0], "EXPIRES")
	}
	for _, s := range l.Sandboxes {
		left, destroy := "-", "safe"
		if s.RemainingSeconds != nil && *s.RemainingSeconds == 0 {
			left = "spent"
		} else if s.RemainingSeconds != nil {
			left = roughSeconds(*s.RemainingSeconds)
		}
		if !s.SafeToDestroy {
			destroy = "blocked: " + strings.Join(s.BlockedBy, ", ")
		} else if len(s.PendingExports) > 0 {
			destroy = "after export"
		}
		rows = append(rows, []string{s.Name, s.ID, s.state(), roughSeconds(s.UsedSeconds), left, destroy, cmp.Or(s.countdown, "-")}[:len(rows[0])])
	}
	workspaces := [][]string{{"WORKSPACE", "ID", "USED BY", "EXPIRES"}}
	for _, w := range l.Workspaces {
		workspaces = append(workspaces, []string{w.Name, w.ID, cmp.Or(w.SandboxID, "-"), w.countdown})
	}
	templates := [][]string{{"TEMPLATE", "ID", "SIZE", "STATUS"}}
	for _, t := range l.Templates {
		templates = append(templates, []string{cmp.Or(t.Name, "-"), t.ID, units.RoughSize(t.SizeBytes), t.state()})
	}
	return errors.Join(printTable(to, rows), printFurtherTables(to, workspaces, templates))
}

// printFurtherTables leaves out one that has only its heading.
func printFurtherTables(to io.Writer, tables ...[][]string) (err error) {
	for _, table := range tables {
		if len(table) > 1 {
			_, failure := fmt.Fprintln(to)
			err = errors.Join(err, failure, printTable(to, table))
		}
	}
	return err
}

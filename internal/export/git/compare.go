package git

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/record"
)

// comparison is what a reading found. The last is kept in the cache, where it stands
// for the same push while the sandbox's files are as they were, just as a receipt does.
type comparison struct {
	Of          string           `json:"of"`
	Fingerprint string           `json:"fingerprint"`
	Outside     Stamps           `json:"outside"`
	Findings    []export.Finding `json:"findings"`
	Left        []string         `json:"left"`
	Elsewhere   []string         `json:"elsewhere"`
}

func (c comparison) result(last record.Receipt) export.Result {
	push := pushOf(&last)
	push.Left, push.Elsewhere, last.Push = c.Left, c.Elsewhere, &push
	return export.Result{Findings: c.Findings, Receipt: &last}
}

// Compare goes by the receipt, and reaches the remote only to name what has changed.
func (d Destination) Compare(ctx context.Context, req export.Request) (export.Result, error) {
	if !req.Exists {
		return export.Found(export.PathGone()), nil
	}
	push, r := pushOf(req.Last), d.beginReading(ctx, req)
	defer r.close()
	now := comparison{Of: push.Commit + push.Head + push.Tree}
	if !req.Thorough {
		now.Fingerprint = r.fingerprint(ctx)
	}
	file := filepath.Join(d.Cache, "comparison.json")
	if now.Fingerprint != "" {
		if now.Fingerprint == push.Fingerprint && Stamps(push.Outside).Current(ctx, r.files) {
			return export.Result{}, nil
		}
		var kept comparison
		if data, err := os.ReadFile(file); d.Cache != "" && err == nil && json.Unmarshal(data, &kept) == nil &&
			kept.Of == now.Of && kept.Fingerprint == now.Fingerprint && kept.Outside.Current(ctx, r.files) {
			return kept.result(*req.Last), nil
		}
	}
	work, err := r.inspect(ctx)
	if errors.Is(err, export.ErrEmpty) {
		return export.Found(export.PathGone()), nil
	} else if err != nil {
		return export.Result{}, err
	}
	defer work.Close()
	now.Findings, now.Left, now.Elsewhere, now.Outside = d.differences(ctx, req, work), work.state.Left, work.state.Elsewhere, work.state.Outside
	// The fingerprint is blind to a path that is no longer ignored.
	if data, err := json.Marshal(now); err == nil && d.Cache != "" && now.Fingerprint != "" && len(r.box.Ignored) == len(push.Ignored) {
		_ = hoststate.WriteFile(file, data)
	}
	return now.result(*req.Last), nil
}

func (d Destination) differences(ctx context.Context, req export.Request, work *Work) []export.Finding {
	switch push := pushOf(req.Last); {
	case work.state.Tree != push.Tree:
		t, _ := d.target(req) // Verify reports it.
		t.Branch = cmp.Or(push.Branch, t.Branch)
		return []export.Finding{{Status: export.StatusStale, Diff: work.Changes(ctx, t, push.Commit)}}
	case work.state.Head != push.Head:
		return []export.Finding{{Status: export.StatusStale, Detail: fmt.Sprintf("HEAD is now %.12s, which has not been pushed", work.state.Head)}}
	}
	return nil
}

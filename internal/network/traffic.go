package network

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/supervisor/egress"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// maxJournalled bounds the targets that a journal tells apart.
const maxJournalled = 100

// Traffic gives what a gateway has counted over its sandbox's life.
func Traffic(ctx context.Context, g backend.Gateway) (tallies []egress.Tally, err error) {
	content, err := g.Read(ctx, wire.TrafficFile)
	// A crash of the engine's host can leave it empty.
	if err == nil && len(content) > 0 {
		if err = json.Unmarshal(content, &tallies); err != nil {
			err = fmt.Errorf("the gateway's counts are damaged, until its next connection: %w", err)
		}
	}
	return tallies, err
}

// WithDenials gives a journal's events with one more for each target that was denied, at the first time that it was.
func WithDenials(events []record.Event, tallies []egress.Tally) []record.Event {
	var denials []record.Event
	for _, t := range tallies {
		switch {
		case t.Verdict == egress.Allowed:
		case len(denials) < maxJournalled:
			denials = append(denials, record.Event{
				Time: t.First, Kind: record.EgressDenied, Host: t.Host, Port: t.Port, Count: t.Count, Status: string(t.Verdict), Reason: t.Reason,
			})
		default:
			last := denials[maxJournalled-1]
			denials[maxJournalled-1] = record.Event{Time: last.Time, Kind: record.EgressDenied, Host: egress.OtherHosts, Count: last.Count + t.Count}
		}
	}
	all := slices.Concat(events, denials)
	slices.SortStableFunc(all, func(a, b record.Event) int { return a.Time.Compare(b.Time) })
	return all
}

package lifecycle

import (
	"context"

	"terraform-provider-sandbox/internal/record"
)

// mostAhead bounds the work that Terraform's -parallelism does not know of.
const mostAhead = 2

// ahead is the examination of an export, begun before Terraform has asked for it.
type ahead struct {
	spec  record.ExportSpec
	done  chan struct{}
	found []Export
}

// examineAhead begins on a sandbox's exports, which Terraform refreshes next. Reading
// them then overlaps with Terraform's own work between the two.
func (m *Manager) examineAhead(s *Sandbox) {
	begun := map[string]*ahead{}
	for _, decl := range s.Exports {
		if !s.hasDisk() || !decl.Live || decl.Receipt == nil || decl.Git != nil || !m.isPlacedHere(s.ID, destinationOf(decl.ExportSpec)) {
			continue
		}
		select {
		case m.aheadTurns <- struct{}{}:
		default:
			continue
		}
		a := &ahead{spec: decl.ExportSpec, done: make(chan struct{})}
		begun[decl.ID] = a
		go func() {
			defer func() { <-m.aheadTurns; close(a.done) }()
			// An error is met again, and reported, by the export's own refresh.
			a.found, _ = m.ExamineExports(m.background, s, decl)
		}()
	}
	m.withVisit(s.ID, func(v *visit) { v.ahead = begun })
}

// examinedAhead gives such a result once, if it is of the export as the state has it.
func (m *Manager) examinedAhead(ctx context.Context, id, exportID string, spec record.ExportSpec) []Export {
	var a *ahead
	m.withVisit(id, func(v *visit) {
		a = v.ahead[exportID]
		delete(v.ahead, exportID)
	})
	if a == nil || !sameCopy(a.spec, spec) {
		return nil
	}
	select {
	case <-a.done:
		return a.found
	case <-ctx.Done():
		return nil
	}
}

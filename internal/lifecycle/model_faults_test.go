package lifecycle_test

import (
	"context"
	"errors"
	"sync"

	"terraform-provider-sandbox/internal/backend/memory"
	"terraform-provider-sandbox/internal/problem"
)

// The kinds of fault.
const (
	// modelError fails one call, and modelErrors each such call until the operation ends.
	modelError  = "error"
	modelErrors = "errors"
	// modelOutage is one call that gets no answer.
	modelOutage = "outage"
	modelCrash  = "crash"
	// modelStall holds up a client while the step's Meanwhile is played.
	modelStall = "stall"
)

// modelFault strikes before or after a call, once Skip such calls have passed.
type modelFault struct {
	Kind, Call string
	After      bool
	Skip       int
}

var errModelInjected = errors.New("injected fault")

// modelTrap is a fault that is set for one step.
type modelTrap struct {
	modelFault
	meanwhile      []modelStep
	stalled, woken chan struct{}
	writesFiles    bool

	mu     sync.Mutex
	sprung bool
}

func (p *modelTrap) hasSprung() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sprung
}

func (p *modelTrap) hook(client *memory.Client) memory.Hook {
	return func(_ context.Context, call memory.Call) error {
		// Presence is held in the background, so counting its calls would make a sequence differ from run to run.
		if call.Name == "Instance.Hold" || call.Name == "Process.Close" {
			return nil
		}
		// A write cannot be made conditional, so nothing covers the instant between the last check and it.
		if p.Kind == modelStall && (call.Name == "Disk.Write" && !call.After || call.Name == "Lock.Check" && call.After && p.writesFiles) {
			return nil
		}
		p.mu.Lock()
		matches := call.After == p.After && (p.Call == "*" || p.Call == call.Name)
		first := matches && !p.sprung && p.Skip == 0
		if matches {
			p.Skip--
		}
		p.sprung = p.sprung || first
		sprung := p.sprung
		p.mu.Unlock()

		switch {
		case p.Kind == modelStall && sprung:
			if first {
				close(p.stalled)
			}
			<-p.woken
		case p.Kind == modelCrash && first:
			client.Crash()
		case p.Kind == modelOutage && first:
			return problem.ErrUnreachable
		case first || p.Kind == modelErrors && matches && sprung:
			return errModelInjected
		}
		return nil
	}
}

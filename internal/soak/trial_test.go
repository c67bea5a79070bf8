//go:build unix

package soak

import (
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

// disturbance runs a command and gets in its way at a step. It reports whether it did, before the command was over.
type disturbance func(s *site, command []string, step int) (result enginetest.Result, landed bool)

// trial disturbs an operation once, and requires that it can be finished with nothing lost and nothing left.
func trial(t *testing.T, newLab func(enginetest.T) *enginetest.Lab, op operation, disturb disturbance) {
	dice, course := dice(t), op.rehearse(t)
	// A run can be a few steps shorter than its rehearsal. A miss proves nothing, so it does not count.
	const attempts = 5
	for range attempts {
		s := newSite(t, newLab(t), dice)
		command := op.prepare(s)
		step := course.aim(dice)
		result, landed := disturb(s, command, step)
		if landed {
			s.proxy.Inject(nil)
			s.recoverFrom(op, command, result)
			return
		}
		t.Logf("missed at step %d of %d", step, course.steps)
		result.OK()
		course.steps = max(1, step-1)
	}
	t.Fatalf("missed %d times", attempts)
}

func (s *site) recoverFrom(op operation, command []string, disturbed enginetest.Result) {
	s.t.Cleanup(func() {
		if s.t.Failed() {
			const pastThePlan = 1500
			s.t.Logf("the disturbed run exited with %d, and its output ends:\n%s", disturbed.Code, disturbed.Output[max(0, len(disturbed.Output)-pastThePlan):])
		}
	})
	disturbed.Lacks("bug in the provider")
	if !op.fresh {
		s.requireWorkKept()
	}
	if s.dice.IntN(4) == 0 {
		s.t.Log("gc comes first")
		s.CLI("gc").OK()
	}

	// A run that claims success, and warns of nothing, is taken at its word.
	switch lostState := s.dropBrokenState(); {
	case disturbed.Code == 0 && !disturbed.Says("Warning"):
	case disturbed.Code == 0 && disturbed.Says("Disk not reclaimed"):
		s.Follow(disturbed, "to reclaim the disk").OK()
	case lostState && op.removes && len(s.Owned("volume", "record")) > 0:
		s.finish(cli("rm", s.Name, "--yes"))
	case op.fresh && s.dice.IntN(2) == 0:
		s.finish(command, toRemove)
	default:
		s.finish(command)
	}
	op.done(s)

	if !op.removes {
		equal(s.t, "being frozen", s.frozen(), false)
		s.collect()
		none(s.t, "holders left after gc", s.Owned("container", "holder"))
		// The guard reads every byte on both sides, so this also checks the manifest and the record.
		s.CLI("rm", s.Name, "--yes").OK()
	}
	s.requireNothingLeft()
}

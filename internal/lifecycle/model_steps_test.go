package lifecycle_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// modelSequence is plain data, and prints as Go, so that one that fails can be kept as a test of its own.
type modelSequence struct {
	// Sandboxes has one or two. A step on one that does not exist creates it first.
	Sandboxes []modelConfig
	// Git makes the first export of each sandbox a push.
	Git bool
	// Unwarned clients hear of a lost lock only by asking, as one does that wakes before its heartbeat.
	Unwarned bool
	Steps    []modelStep
}

type modelConfig struct {
	Workspace, Reclaim, Disposable, Template, Expires, Egress bool
	Mode                                                      wire.Mode
	Required                                                  []string
	// File is what `files` puts in modelConfiguredFile, if anything.
	File int
}

// modelStep has the fields that its action needs.
type modelStep struct {
	Do      string
	Sandbox int
	// CLI chooses the command line where either client could act. For gc it chooses this host, and not another.
	// NewRun ends Terraform's run first.
	CLI, NewRun bool
	Path        string
	// Slot is which of a sandbox's export resources is meant, or which of several files or settings.
	Slot                       int
	When                       spec.When
	ExcludeLogs, Skip, Unguard bool
	Config                     modelConfig
	Seconds                    int
	// Follow carries out the remedies of a refusal.
	Follow bool
	Fault  modelFault
	// Meanwhile is what happens to the same sandbox during a stall, or while the storage is hidden.
	Meanwhile []modelStep
}

const modelConfiguredFile = "/workspace/out/a.txt"

// The paths are few, so that steps meet. Two directories share a name, and so an output.
var (
	modelDirs  = []string{"/workspace/out", "/workspace/out", "/workspace", "/workspace", "/workspace/logs", "/data/out"}
	modelNames = []string{
		modelConfiguredFile, modelConfiguredFile, "/workspace/out/b.log", "/workspace/logs/c.log", "/workspace/notes", "/data/out/d",
	}
)

// modelPick is even, where rapid's own choices lean to the first. It shrinks to the first.
func modelPick[T any](t *rapid.T, from ...T) T {
	var n int
	for range 9 {
		if n *= 2; rapid.Bool().Draw(t, "") {
			n++
		}
	}
	return from[n*len(from)>>9]
}

func modelOneIn(t *rapid.T, n int) bool { return modelPick(t, append(make([]bool, n-1), true)...) }

func modelDrawConfig(t *rapid.T) modelConfig {
	return modelConfig{
		Workspace: modelOneIn(t, 3), Reclaim: modelOneIn(t, 2), Disposable: modelOneIn(t, 5), File: modelPick(t, 0, 0, 1, 2),
		Template: modelOneIn(t, 4), Expires: modelOneIn(t, 3), Egress: modelOneIn(t, 6),
		Mode:     modelPick(t, "", "", "", "", wire.ModeKeepAlive, wire.ModeStopped),
		Required: modelPick(t, nil, nil, nil, []string{"/workspace/logs"}, []string{"/workspace/out", "/data/out"}),
	}
}

// An action is as likely as it is often listed. The last resort of a stalled run is Instance.Remove, which no lock
// covers, so a copy is never damaged meanwhile.
const (
	modelUsual = `write write write write write write write declare declare declare declare drop export export export-to
		detach remove update update stop stop stop start start-bare forget gc sleep sleep timebox damage hide
		destroy destroy destroy discard reset reset fork capture rebuild`
	modelWhileStalled = `write write write declare drop export export update stop start start-bare forget gc sleep destroy destroy reset`
	modelWhileHidden  = `gc gc gc destroy write declare stop refresh update`
)

func modelDrawStep(t *rapid.T, actions string) modelStep {
	s := modelStep{Do: modelPick(t, strings.Fields(actions)...), Sandbox: modelPick(t, 0, 1), CLI: modelOneIn(t, 2), NewRun: modelOneIn(t, 2)}
	switch s.Do {
	case "write", "remove":
		s.Path = modelPick(t, modelNames...)
	case "declare", "export-to":
		s.Path, s.Slot = modelPick(t, modelDirs...), modelPick(t, 0, 0, 1)
		s.When = modelPick(t, spec.WhenApply, spec.WhenApply, spec.WhenDestroy, spec.WhenAlways)
		s.ExcludeLogs, s.Skip, s.Unguard = modelOneIn(t, 3), !modelOneIn(t, 3), modelOneIn(t, 10)
	case "drop", "forget", "damage", "timebox":
		s.Path, s.Slot = modelPick(t, modelDirs...), modelPick(t, 0, 1, 2, 3)
	case "update":
		s.Config = modelDrawConfig(t)
	case "sleep", "detach":
		s.Seconds = modelPick(t, 1, 4, 20, 700)
	case "stop", "destroy", "rebuild", "reset":
		s.Follow, s.Slot = modelOneIn(t, 2), modelPick(t, 0, 1)
	case "hide":
		s.Meanwhile = modelDrawSteps(t, modelWhileHidden)
		return s
	}
	if calls := modelCallsOf[s.Do]; actions == modelUsual && calls != "" && modelOneIn(t, 3) {
		modelDrawFault(t, &s, calls)
	}
	return s
}

func modelDrawSteps(t *rapid.T, actions string) []modelStep {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) modelStep { return modelDrawStep(t, actions) }), 0, 6).Draw(t, "")
}

// modelCallsOf aims most faults at the calls that matter to an action. "*" is any call.
var modelCallsOf = func() map[string]string {
	const (
		change = "* * * Record.Lock Lock.Put Lock.Check "
		take   = change + "Lock.Check Lock.Check Disk.Stat Disk.Open Stream.Read Instance.Freeze "
		remove = take + "Disk.Stat Disk.Stat Inspect Instance.Stop Instance.Remove Instance.Remove "
	)
	return map[string]string{
		"write": change + "Instance.Start Instance.Exec Instance.Events", "start": change + "Instance.Start",
		"declare": take, "export": take, "export-to": take, "drop": change, "forget": change, "timebox": change,
		"update": change + "Disk.Open Disk.Write", "stop": remove, "gc": remove, "destroy": remove + "Lock.Delete", "discard": remove,
		"reset": remove + "Capture Create", "fork": change + "Capture Create", "capture": change + "Capture", "rebuild": change + "Capture",
	}
}()

func modelDrawFault(t *rapid.T, s *modelStep, calls string) {
	f := &s.Fault
	f.Kind = modelPick(t, modelError, modelOutage, modelErrors, modelErrors, modelCrash, modelCrash, modelStall, modelStall, modelStall)
	f.Call, f.After, f.Skip = modelPick(t, strings.Fields(calls)...), modelOneIn(t, 2), modelPick(t, 0, 0, 0, 1, 1, 2)
	if f.Call == "*" {
		f.Skip = modelPick(t, 0, 1, 2, 3, 4, 5, 6, 7)*modelPick(t, 1, 2, 3, 8) + modelPick(t, 0, 1, 2, 3)
	}
	if f.Kind == modelStall {
		s.Meanwhile = modelDrawSteps(t, modelWhileStalled)
	}
}

var modelSequences = rapid.Custom(func(t *rapid.T) modelSequence {
	q := modelSequence{Sandboxes: []modelConfig{modelDrawConfig(t)}, Git: modelOneIn(t, 64), Unwarned: modelOneIn(t, 2)}
	if modelOneIn(t, 4) {
		q.Sandboxes = append(q.Sandboxes, modelDrawConfig(t))
	}
	// Several short lists give a long one that can still shrink to nothing.
	for range 6 {
		q.Steps = slices.Concat(q.Steps, modelDrawSteps(t, modelUsual))
	}
	q.Steps = slices.Concat(q.Steps, modelPick(t, modelDrawNoEnding, modelDrawBlindRemovals, modelDrawOvertaking, modelDrawOrphan)(t))
	return q
})

// An ending puts a fault where it could cost the most: at a removal, once there is the most to lose.
// Steps that are drawn one by one seldom meet like that.

func modelDrawNoEnding(*rapid.T) []modelStep { return nil }

// modelDrawBlindRemovals does more work, and then tries to destroy it while each way to see the disk fails in turn.
func modelDrawBlindRemovals(t *rapid.T) []modelStep {
	steps := []modelStep{modelDrawStep(t, "declare"), modelDrawStep(t, "write"), modelDrawStep(t, "write")}
	for _, call := range rapid.Permutation([]string{"Disk.Stat", "Disk.Open", "Stream.Read"}).Draw(t, "") {
		fault := modelFault{Kind: modelErrors, Call: call, Skip: modelPick(t, 0, 0, 1, 2)}
		steps = append(steps, modelStep{Do: "destroy", CLI: modelOneIn(t, 2), Follow: modelOneIn(t, 2), Fault: fault})
	}
	return steps
}

// modelDrawOvertaking stalls a run that is taking a copy, while another does more work, exports it and destroys the sandbox.
func modelDrawOvertaking(t *rapid.T) []modelStep {
	slow := modelDrawStep(t, "export export export-to declare destroy")
	slow.Fault = modelFault{
		Kind: modelStall, Call: modelPick(t, "Lock.Check", "Lock.Check", "Lock.Check", "Instance.Freeze", "Stream.Read"),
		After: !modelOneIn(t, 4), Skip: modelPick(t, 0, 0, 0, 1, 2),
	}
	slow.Meanwhile = []modelStep{modelDrawStep(t, "write"), modelDrawStep(t, "write"), {Do: "destroy", CLI: true, Follow: true}}
	return []modelStep{modelDrawStep(t, "declare"), modelDrawStep(t, "write"), slow}
}

// modelDrawOrphan leaves a sandbox with more work in it to expire, and has gc come for it twice.
func modelDrawOrphan(t *rapid.T) []modelStep {
	expire, collect := modelDrawStep(t, "update"), modelStep{Do: "gc", CLI: modelOneIn(t, 2)}
	expire.Config.Expires = true
	modelDrawFault(t, &collect, modelCallsOf["destroy"])
	steps := []modelStep{expire, modelDrawStep(t, "declare"), modelDrawStep(t, "write"), {Do: "sleep", Seconds: 700, NewRun: true}, collect, {Do: "gc"}}
	for i := range steps {
		steps[i].Sandbox = 0
	}
	return steps
}

var (
	modelZeroField = regexp.MustCompile(`\w+:(false|0|""|\S+\(nil\)|\w+\{\})(, |(\}))`)
	modelSpelling  = strings.NewReplacer("lifecycle_test.modelStep{Do", "\n{Do", "lifecycle_test.", "")
)

// GoString leaves out what is zero.
func (q modelSequence) GoString() string {
	type plain modelSequence
	text := strings.Replace(modelSpelling.Replace(fmt.Sprintf("%#v", plain(q))), "plain", "modelSequence", 1)
	for modelZeroField.MatchString(text) {
		text = strings.ReplaceAll(modelZeroField.ReplaceAllString(text, "$3"), ", }", "}")
	}
	return text
}

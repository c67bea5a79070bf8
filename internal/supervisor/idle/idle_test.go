package idle

import (
	"testing"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

var started = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func at(second int) time.Time { return started.Add(time.Duration(second) * time.Second) }

func TestStopsAtTheRightInstant(t *testing.T) {
	auto := wire.Policy{Mode: wire.ModeAuto, WarmWindow: time.Minute, PresenceAware: true}
	unaware := wire.Policy{Mode: wire.ModeAuto, WarmWindow: time.Minute}
	brief := wire.Policy{Mode: wire.ModeAuto, WarmWindow: time.Second, PresenceAware: true}
	stopped := wire.Policy{Mode: wire.ModeStopped, WarmWindow: time.Minute, PresenceAware: true}
	for _, test := range []struct {
		name   string
		policy wire.Policy
		facts  Facts
		want   time.Time
	}{
		{"a start that nobody uses lingers", auto, Facts{}, at(3)},
		{"with nobody present it lingers after work", auto, Facts{LastWork: at(10)}, at(13)},
		{"a Terraform run keeps it for one window and no more", auto, Facts{LastWork: at(10), Held: true}, at(70)},
		{"with no work yet the window runs from the start", auto, Facts{Held: true}, at(60)},
		{"without presence_aware the window always applies", unaware, Facts{LastWork: at(10)}, at(70)},
		{"traffic or a closed terminal starts the window again", auto, Facts{LastWork: at(10), LastSeen: at(40)}, at(100)},
		{"old presence does not cut the lingering short", auto, Facts{LastWork: at(100), LastSeen: at(10)}, at(103)},
		{"a visit buys one window", auto, Facts{LastVisit: at(5)}, at(65)},
		{"a short window is not stretched", brief, Facts{LastWork: at(10)}, at(11)},
		{"a short window still waits for the first command", brief, Facts{}, at(3)},
		{"stopped mode waits for the first command", stopped, Facts{}, at(3)},
		{"stopped mode honours a visit", stopped, Facts{LastWork: at(10), LastVisit: at(5)}, at(65)},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.facts.Started = started
			if ShouldStop(test.policy, test.facts, test.want.Add(-time.Nanosecond)) {
				t.Errorf("it stops before %v", test.want.Sub(started))
			}
			if !ShouldStop(test.policy, test.facts, test.want) {
				t.Errorf("it is still up at %v", test.want.Sub(started))
			}
		})
	}
}

func TestStoppedModeStopsAfterWorkWhoeverIsPresent(t *testing.T) {
	policy := wire.Policy{Mode: wire.ModeStopped, WarmWindow: time.Minute}
	if !ShouldStop(policy, Facts{Started: started, LastWork: at(1), Held: true, LastSeen: at(1)}, at(1)) {
		t.Error("it stays up")
	}
}

func TestIdlenessNeverEndsWork(t *testing.T) {
	for _, mode := range []wire.Mode{wire.ModeAuto, wire.ModeKeepAlive, wire.ModeStopped} {
		if ShouldStop(wire.Policy{Mode: mode}, Facts{Started: started, Working: true}, at(1e6)) {
			t.Errorf("mode %s stops a sandbox at work", mode)
		}
	}
}

func TestKeepAliveNeverIdles(t *testing.T) {
	if ShouldStop(wire.Policy{Mode: wire.ModeKeepAlive, PresenceAware: true}, Facts{Started: started}, at(1e6)) {
		t.Error("it stops")
	}
}

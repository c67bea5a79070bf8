//go:build linux

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/supervisor/egress"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// saveDelay bounds both the writes that a sandbox can cause, and the counts that a kill can lose.
const saveDelay = 50 * time.Millisecond

// trafficFile counts over the whole life of a sandbox.
type trafficFile struct {
	name string

	mu      sync.Mutex
	traffic egress.Traffic
	unsaved bool
}

func openTraffic(dir string) *trafficFile {
	f := &trafficFile{name: filepath.Join(dir, wire.TrafficFile)}
	var earlier []egress.Tally
	if data, err := os.ReadFile(f.name); err == nil && json.Unmarshal(data, &earlier) == nil {
		for _, tally := range earlier {
			f.traffic.Add(tally)
		}
	}
	return f
}

// count takes the zero target for one that could not be read. reason may be nil.
func (f *trafficFile) count(t egress.Target, verdict egress.Verdict, reason error) {
	now := time.Now().UTC()
	tally := egress.Tally{Host: t.Host(), Port: t.Port, Verdict: verdict, Count: 1, First: now, Last: now}
	if t == (egress.Target{}) {
		tally.Host = egress.OtherHosts
	} else if reason != nil {
		tally.Reason = oneLine(reason)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.traffic.Add(tally); !f.unsaved {
		f.unsaved = true
		time.AfterFunc(saveDelay, f.save)
	}
}

// save ignores a failure: a full disk must not stop the traffic.
func (f *trafficFile) save() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.unsaved {
		return
	}
	f.unsaved = false
	if data, err := json.Marshal(f.traffic.List()); err == nil && os.WriteFile(f.name+".new", data, 0o600) == nil {
		_ = os.Rename(f.name+".new", f.name)
	}
}

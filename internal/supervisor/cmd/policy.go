//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"os"
	"sync"
	"syscall"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// policyFile follows the newest whole policy in the record's volume. It only
// moves forwards, so a torn write never brings back an older limit.
type policyFile struct {
	mu       sync.Mutex
	current  wire.Policy
	revision uint64
	seen     [len(wire.Slots)]syscall.Timespec
}

func (p *policyFile) last() wire.Policy {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

func (p *policyFile) load() wire.Policy {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, slot := range wire.Slots {
		name := wire.RecordDir + "/" + slot
		var stat syscall.Stat_t
		if syscall.Stat(name, &stat) != nil || stat.Ctim == p.seen[i] {
			continue
		}
		revision, policy, err := readPolicy(name)
		if err != nil {
			continue
		}
		p.seen[i] = stat.Ctim
		if revision > p.revision {
			p.revision, p.current = revision, policy
		}
	}
	return p.current
}

func readPolicy(name string) (revision uint64, policy wire.Policy, err error) {
	file, err := os.Open(name)
	if err != nil {
		return 0, policy, err
	}
	defer file.Close()
	revision, body, err := wire.ReadSection(bufio.NewReader(file))
	if err == nil {
		err = json.Unmarshal(body, &policy)
	}
	return revision, policy, err
}

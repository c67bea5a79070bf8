//go:build linux

// Package policy reads the policy that the provider writes for the programs on the engine.
package policy

import (
	"bufio"
	"encoding/json"
	"os"
	"sync"
	"syscall"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// File follows the newest whole policy in the record's volume. It only
// moves forwards, so a torn write never brings back an older limit.
type File struct {
	dir      string
	mu       sync.Mutex
	current  wire.Policy
	revision uint64
	seen     [len(wire.Slots)]syscall.Timespec
}

// New starts from a policy that holds until the first is written.
func New(dir string, initial wire.Policy) *File { return &File{dir: dir, current: initial} }

// Last gives the policy without a look at the disk.
func (p *File) Last() wire.Policy {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// Load costs two stats unless the policy has changed.
func (p *File) Load() wire.Policy {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, slot := range wire.Slots {
		name := p.dir + "/" + slot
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

//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
)

// run is one case being measured. It stands in for a test, so that labs can be used.
type run struct {
	sizes  sizes
	rounds int

	mu       sync.Mutex
	cleanups []func()
	failure  error
}

// do measures a case and removes what it made, after a failure or an interrupt too.
func (r *run) do(ctx context.Context, measure func(*run) []row) ([]row, error) {
	defer r.clean()
	done := make(chan []row, 1)
	go func() {
		defer close(done)
		done <- measure(r)
	}()
	select {
	case rows := <-done:
		return rows, r.failure
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (r *run) clean() {
	// Held throughout, so that an interrupted case stops at the next program it starts.
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

func (r *run) Helper() {}

func (r *run) Fatalf(format string, args ...any) {
	r.failure = fmt.Errorf(format, args...)
	runtime.Goexit()
}

func (r *run) Cleanup(cleanup func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, cleanup)
}

func (r *run) TempDir() string {
	dir, err := os.MkdirTemp("", "sandbox-bench-")
	if err != nil {
		r.Fatalf("%v", err)
	}
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

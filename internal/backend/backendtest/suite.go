// Package backendtest is the conformance suite for back ends: the exact form of the promises in package backend.
// When a real back end surprises you, add the surprise here, so that the one in memory has to match it.
package backendtest

import (
	"testing"

	"terraform-provider-sandbox/internal/backend"
)

// Harness is one back end, and the things that can happen to it from outside.
type Harness struct {
	// Image has busybox's commands and runs as root. The back end has it already.
	Image string
	// Client gives a new client, which shares nothing with the others but the back end. The suite closes it.
	Client func(t *testing.T, owner string) backend.Backend
	// StallableClient is Client. Between stall and wake the back end hears nothing from it, not even
	// that it has gone, as when its process is suspended. The suite makes no call on it meanwhile.
	StallableClient func(t *testing.T, owner string) (client backend.Backend, stall func() (wake func()))
	// Start and Remove act on an instance as a user's own tools would. Remove takes a running one too.
	Start, Remove func(t *testing.T, sandboxID, instanceID string)
	// HostDir makes a directory for a sandbox to mount.
	HostDir func(t *testing.T) (dir string, remove func())
	// Around, if set, runs each test, as synctest.Test does.
	Around func(t *testing.T, test func(*testing.T))
}

// Run checks every promise, in parallel subtests that each have an owner of their own.
func Run(t *testing.T, h Harness) {
	for name, test := range map[string]func(*fixture){
		"Records":       testRecords,
		"Lock":          testLock,
		"SilentClient":  testSilentClient,
		"Sweep":         testSweep,
		"Images":        testImages,
		"Runs":          testRuns,
		"Lease":         testLease,
		"IdleStop":      testIdleStop,
		"Archives":      testArchives,
		"Unreadable":    testUnreadable,
		"Freeze":        testFreeze,
		"FreezeTimebox": testFreezeGivesWayToTimebox,
		"Commands":      testCommands,
		"Workspace":     testWorkspace,
		"Networks":      testNetworks,
		"Gateway":       testGateway,
		"Template":      testTemplate,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run := func(t *testing.T) { test(newFixture(t, h)) }
			if h.Around != nil {
				h.Around(t, run)
			} else {
				run(t)
			}
		})
	}
}

// Package backend is what the core needs of a place where sandboxes run. Every
// implementation passes the suite in backendtest, which is the exact form of these promises.
//
// Any call may fail with problem.ErrUnreachable, which says nothing of whether it took
// effect. ErrNotFound and ErrAbsent are only ever the back end's own definite answers.
// Failures that a user can mend are *problem.Problem, worded by the back end.
package backend

import (
	"context"
	"errors"
	"time"
)

var (
	// ErrNotFound means that there is no such record, instance, image or part of a workspace.
	ErrNotFound = errors.New("not found")
	// ErrInUse means that something cannot be removed while a sandbox uses it.
	ErrInUse = errors.New("in use")
)

// Backend is safe for concurrent use. It stamps its owner on all that it makes.
type Backend interface {
	Records
	Runtime
	Snapshots
	Networks
	// Info is asked once and remembered.
	Info(ctx context.Context) (Info, error)
	// Host names the back end in messages.
	Host() string
	Close()
}

// Info is what does not change about a back end.
type Info struct {
	// ID tells this back end from any other.
	ID string
	// Storage names where it keeps disks now. Those kept elsewhere may be hidden: see Runtime.ConfirmLost.
	Storage string
	// OneHost says that all sandboxes share one machine, where starts slow each other down.
	OneHost bool
	// Now reads its clock, which is the one that supervisors go by.
	Now func() time.Time
}

// Package engine is the only door to the container engine. No Docker type leaves it.
package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/client"

	"terraform-provider-sandbox/internal/engine/dial"
)

// Connection says how to reach an engine and its registries.
type Connection = dial.Config

// Credential is a registry login.
type Credential = dial.Credential

// ValidateHost checks the spelling of an engine's address.
func ValidateHost(host string) error { return dial.ValidateHost(host) }

// DefaultTimeout is how long an engine may stay silent before it counts as down.
const DefaultTimeout = 2 * time.Minute

var (
	// ErrUnreachable means that the engine did not answer. It says nothing of what exists there.
	ErrUnreachable = dial.ErrUnreachable
	// ErrNotFound means that the engine answered, and has no such object.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a name is taken or an object is in use.
	ErrConflict = errors.New("conflict")
)

// Engine is a client for one engine. It connects on first use, and is safe for concurrent use.
type Engine struct {
	owner   string
	timeout time.Duration
	conn    func() (*dial.Conn, error)

	mu     sync.Mutex
	opened *dial.Conn
	turns  map[string]chan struct{}

	lastTransfer atomic.Pointer[time.Time]

	infoMu sync.Mutex
	info   *Info
}

// New makes a client that stamps owner on what it creates.
func New(connection Connection, owner string, timeout time.Duration) *Engine {
	e := &Engine{owner: owner, timeout: timeout, turns: map[string]chan struct{}{}}
	e.conn = sync.OnceValues(func() (*dial.Conn, error) {
		conn, err := dial.Open(connection)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.opened = conn
		return conn, err
	})
	return e
}

// Close ends the connections, if any were made.
func (e *Engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.opened != nil {
		_ = e.opened.Close()
	}
}

// Host names the engine in messages.
func (e *Engine) Host() string {
	if conn, err := e.conn(); err == nil {
		return conn.Host
	}
	return "the engine"
}

// Info is what does not change about an engine.
type Info struct {
	// ID tells this engine's store of containers from any other.
	ID string
	// Arch is spelled as for GOARCH.
	Arch string
	// OmitsMounts says that a copy of a directory of a stopped container leaves out what is mounted below it.
	OmitsMounts bool
	podman      bool
	// skew is the engine's clock less this host's.
	skew time.Duration
}

// Now reads the engine's clock, which is the one that supervisors go by.
func (i Info) Now() time.Time { return time.Now().Add(i.skew).UTC() }

// Info asks the engine once.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	e.infoMu.Lock()
	defer e.infoMu.Unlock()
	if e.info != nil {
		return *e.info, nil
	}
	err := e.call(ctx, func(ctx context.Context, c *client.Client) error {
		sent := time.Now()
		raw, err := c.Info(ctx)
		if err != nil {
			return err
		}
		if raw.OSType != "linux" {
			return fmt.Errorf("the engine runs %s containers, and sandboxes need Linux ones. Switch it to Linux containers", raw.OSType)
		}
		// Docker 20.10 gives every daemon on a machine one ID. Podman, known by a
		// backend that only it reports, makes up a new ID for each answer.
		id, podman := raw.ID, slices.Contains(raw.Plugins.Log, "k8s-file")
		if podman {
			id = "podman-" + raw.Name
		}
		info := Info{ID: fmt.Sprintf("%s@%.4x", id, sha256.Sum256([]byte(raw.DockerRootDir))), Arch: goArch(raw.Architecture), OmitsMounts: podman, podman: podman}
		// A reading that falls within the round trip shows no skew at all.
		if at, err := time.Parse(time.RFC3339Nano, raw.SystemTime); err == nil && (at.Before(sent) || at.After(time.Now())) {
			info.skew = time.Until(at)
		}
		e.info = &info
		return nil
	})
	if err != nil {
		return Info{}, err
	}
	return *e.info, nil
}

func goArch(machine string) string {
	switch machine {
	case "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	}
	return machine
}

// call makes one request under the engine's timeout.
func (e *Engine) call(ctx context.Context, request func(context.Context, *client.Client) error) error {
	return e.callWithin(ctx, e.timeout, request)
}

func (e *Engine) callWithin(ctx context.Context, timeout time.Duration, request func(context.Context, *client.Client) error) error {
	conn, err := e.conn()
	if err != nil {
		return err
	}
	ctx, w := e.watch(ctx, timeout)
	defer w.stop()
	return e.translate(ctx, request(ctx, conn.Client))
}

// kindError gives an engine's message one of this package's kinds.
type kindError struct {
	kind    error
	message string
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }

func (e *Engine) translate(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if conn, _ := e.conn(); conn != nil {
		if unreachable := conn.Unreachable(err); unreachable != nil {
			return unreachable
		}
	}
	message := strings.Replace(err.Error(), "Error response from daemon: ", "the engine said: ", 1)
	switch {
	// A proxy's own 404 page does not speak of a missing object, and must not make a sandbox seem gone.
	case cerrdefs.IsNotFound(err) && !strings.Contains(message, "page not found") && !strings.Contains(message, "<html"):
		return kindError{ErrNotFound, message}
	// Podman answers 500 for a taken name.
	case cerrdefs.IsConflict(err), strings.Contains(message, "already in use"), strings.Contains(message, "is being used"):
		return kindError{ErrConflict, message}
	}
	return errors.New(message)
}

// absent drops the error of removing something that is already gone.
func absent(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Sleep waits for d, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Patience limits a wait for a process's answer as a call's wait for the engine is limited.
func (e *Engine) Patience(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, w := e.watch(ctx, e.timeout)
	return ctx, w.stop
}

func (e *Engine) silence() error {
	return kindError{ErrUnreachable, fmt.Sprintf("the engine at %s did not answer for %s. Check that it is healthy and run again, or raise engine_timeout", e.Host(), e.timeout)}
}

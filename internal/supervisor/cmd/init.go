//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/idle"
	"terraform-provider-sandbox/internal/supervisor/policy"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Each wake costs about the same, so a supervisor with nothing to watch wakes half as often.
const (
	pollInterval = 500 * time.Millisecond
	calmInterval = 2 * pollInterval
)

// supervisor is the state of PID 1.
type supervisor struct {
	started time.Time
	events  *eventLog
	policy  *policy.File
	workdir string
	service service
	// calm says that nothing runs in the sandbox, and that no idle stop is near.
	calm atomic.Bool

	mu       sync.Mutex
	facts    idle.Facts
	clients  map[*client]struct{}
	stopping bool
	probing  bool

	// spawning guards children, which has where to send the exit code of each of PID 1's own.
	spawning sync.Mutex
	children map[int]chan int

	// freezing is held for as long as the sandbox is frozen.
	freezing sync.RWMutex

	stops        chan wire.StopReason
	shuttingDown chan struct{}
}

func runInit(initialPolicy string) int {
	started := time.Now()
	shield()
	debug.SetGCPercent(25)
	// Every signal is caught, or HUP and QUIT from inside would crash PID 1.
	// The two that matter have channels of their own, so a flood cannot drop them.
	terms, children := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(make(chan os.Signal, 1))
	signal.Notify(terms, syscall.SIGTERM)
	signal.Notify(children, syscall.SIGCHLD)
	reserveThreads(6)

	copied, err := openRunCopy()
	if err != nil {
		fmt.Fprintln(os.Stderr, "supervisor:", err)
		return 1
	}
	s := &supervisor{
		started:  started,
		events:   newEventLog(started, copied),
		children: map[int]chan int{},
		facts:    idle.Facts{Started: started},
		clients:  map[*client]struct{}{},
		stops:    make(chan wire.StopReason, 1),

		shuttingDown: make(chan struct{}),
	}
	s.workdir, _ = os.Getwd()
	var initial wire.Policy
	err = json.Unmarshal([]byte(initialPolicy), &initial)
	// Before any command is admitted, since it may look a name up at once.
	if s.policy = policy.New(wire.RecordDir, initial); err == nil {
		err = openOutlet(initial.Egress != nil)
	}
	var listener *net.UnixListener
	if err == nil {
		listener, err = net.ListenUnix("unix", controlAddress)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "supervisor:", err)
		return 1
	}
	s.events.emit(wire.Event{Kind: wire.Started})

	if left, reason := s.leaseLeft(); left <= 0 {
		return s.shutDown(reason)
	}
	prepareDisk()
	go s.enforceLease()
	s.writeTimeLeft(s.policy.Load())
	s.runService(s.policy.Load())
	go s.reap(children)
	go acceptHelpers(listener, s.attend)
	go s.watch()

	select {
	case <-terms:
		return s.shutDown(wire.StopRequested)
	case reason := <-s.stops:
		return s.shutDown(reason)
	}
}

// prepareDisk does as root what would cost the provider a slow call to the
// engine. For any other user the provider has done it, and this fails harmlessly.
func prepareDisk() {
	if os.Mkdir(wire.LogDir, 0o777) == nil {
		_ = os.Chmod(wire.LogDir, os.ModeSticky|0o777)
	}
	// The engine writes no hosts file when it sets up no network.
	if info, err := os.Lstat("/etc/hosts"); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		name, _ := os.Hostname()
		_ = os.WriteFile("/etc/hosts", []byte("127.0.0.1\tlocalhost "+name+"\n::1\tlocalhost\n"), 0o644)
	}
}

// leaseLeft reads the policy afresh, so a budget raised at the last moment counts.
func (s *supervisor) leaseLeft() (time.Duration, wire.StopReason) {
	end, reason := s.policy.Load().Lease.End(s.started)
	if end.IsZero() {
		return time.Hour, ""
	}
	return time.Until(end), reason
}

// enforceLease touches nothing that the sandbox controls, so nothing there can stall it.
func (s *supervisor) enforceLease() {
	for {
		left, reason := s.leaseLeft()
		if left <= 0 {
			s.requestStop(reason)
			return
		}
		time.Sleep(min(left, s.untilPoll()))
	}
}

// untilPoll aligns the loops, so that an idle supervisor wakes once for each interval.
func (s *supervisor) untilPoll() time.Duration {
	interval := pollInterval
	if s.calm.Load() {
		interval = calmInterval
	}
	return interval - time.Since(s.started)%interval
}

func (s *supervisor) requestStop(reason wire.StopReason) {
	select {
	case s.stops <- reason:
	default:
	}
}

// shutDown sends TERM and waits out the grace period. The kernel kills whatever
// is left when PID 1 exits.
func (s *supervisor) shutDown(reason wire.StopReason) int {
	deadline := time.Now().Add(s.policy.Last().Lease.GracePeriod())
	s.mu.Lock()
	s.stopping = true
	for c := range s.clients {
		c.send(order{Stop: reason})
	}
	s.mu.Unlock()
	close(s.shuttingDown) // This ends a freeze, so that TERM can be acted on.
	_ = syscall.Kill(-1, syscall.SIGTERM)

	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 20*time.Millisecond) {
		if len(listPIDs()) == 0 && s.clientCount() == 0 {
			break
		}
		time.Sleep(pause)
	}

	stopped := wire.Event{Kind: wire.Stopped, Reason: string(reason)}
	if watch := s.policy.Load().Watch; len(watch) > 0 && len(listPIDs()) == 0 {
		stopped.Fingerprints = lastFingerprints(watch)
	}

	s.mu.Lock()
	for c := range s.clients {
		s.journalEnd(c, wire.Result{Outcome: wire.Interrupted, ExitCode: killedCode, Duration: time.Since(c.since), Stop: reason})
	}
	s.events.close(stopped)
	return reason.ExitCode()
}

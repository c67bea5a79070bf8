//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// become returns only if it fails. A pod has one user for all its execs, so it is root and each gives that up here.
func become(spelled string, args []string) int {
	if err := setUser(spelled); err != nil {
		fmt.Fprintf(os.Stderr, "unable to run as user %q: %v\n", spelled, err)
		return 126
	}
	fmt.Fprintln(os.Stderr, syscall.Exec(wire.Binary, append([]string{wire.Binary}, args...), os.Environ()))
	return 126
}

// setUser goes by /etc/passwd and /etc/group, as a container runtime does.
func setUser(spelled string) error {
	name, group, hasGroup := strings.Cut(spelled, ":")
	account, err := user.Lookup(name)
	if _, notNumber := strconv.Atoi(name); notNumber == nil {
		if account, err = user.LookupId(name); err != nil {
			account, err = &user.User{Uid: name, Gid: "0", HomeDir: "/"}, nil
		}
	}
	if err != nil {
		return err
	}
	groups, _ := account.GroupIds()
	if hasGroup {
		if found, err := user.LookupGroup(group); err == nil {
			group = found.Gid
		}
		account.Gid, groups = group, nil
	}
	var ids []int
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return fmt.Errorf("there is no group %q", text)
		}
		ids = append(ids, id)
	}
	if ids[0] == os.Getuid() && ids[1] == os.Getgid() {
		return nil
	}
	// The runtime has set root's, unless the image or the configuration has one.
	if own, err := user.LookupId(strconv.Itoa(os.Getuid())); os.Getenv("HOME") == "/" || err == nil && os.Getenv("HOME") == own.HomeDir {
		_ = os.Setenv("HOME", account.HomeDir)
	}
	return cmp.Or(syscall.Setgroups(ids[2:]), syscall.Setgid(ids[1]), syscall.Setuid(ids[0]))
}

func runView(linger string) int {
	patience, _ := time.ParseDuration(linger)
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	if listener, err := net.Listen("tcp", fmt.Sprint(":", wire.ViewPort)); err == nil {
		defer listener.Close()
	}
	for used := time.Now(); time.Since(used) < patience; {
		select {
		case <-terms:
			return 0
		case <-time.After(pollInterval):
		}
		if len(listPIDs()) > 0 {
			used = time.Now()
		}
	}
	return 0
}

func runReach(address string) int {
	answer := "blocked"
	if conn, err := net.DialTimeout("tcp", address, time.Second); err == nil {
		answer, _ = "reached", conn.Close()
	}
	fmt.Println(answer)
	return 0
}

func runAwait(argument string) int {
	name, text, _ := strings.Cut(argument, " ")
	for began := time.Now(); time.Since(began) < 2*time.Second; time.Sleep(20 * time.Millisecond) {
		if content, _ := os.ReadFile(name); strings.Contains(string(content), text) {
			fmt.Print(wire.Shown)
			return 0
		}
	}
	return 1
}

// peerAddress finds a sandbox on a pod's private network.
func peerAddress(name string) (addr netip.Addr) {
	annotations, _ := os.ReadFile(wire.PeersFile)
	for line := range strings.Lines(string(annotations)) {
		key, value, _ := strings.Cut(line, "=")
		if address, found := strings.CutPrefix(strings.Trim(value, "\"\n"), name+" "); found && strings.HasPrefix(key, wire.PeerKey) {
			addr, _ = netip.ParseAddr(address)
		}
	}
	return addr
}

// runCopy is a run's events on the claim. It is nil on an engine, which keeps a container's log.
type runCopy struct {
	// lock keeps a second pod, as after a forced deletion, from running on the disk while this one does.
	lock, events, last *os.File
	size               int
}

func openRunCopy() (*runCopy, error) {
	var dir, root syscall.Stat_t
	if syscall.Lstat(wire.RunDir, &dir) != nil || syscall.Stat("/", &root) != nil || dir.Dev == root.Dev {
		return nil, nil
	}
	lock, err := os.Open(wire.RunDir)
	if err != nil {
		return nil, err
	} else if errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return nil, errors.New("an earlier pod still runs on this disk")
	}
	// A full disk must not keep the sandbox from starting.
	afresh := func(name string) *os.File {
		_ = os.RemoveAll(name)
		file, _ := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return file
	}
	return &runCopy{lock: lock, events: afresh(wire.RunEvents), last: afresh(wire.RunLast)}, nil
}

func (c *runCopy) add(event wire.Event, line []byte) {
	const most = 1 << 20
	if c == nil {
		return
	}
	if event.Kind != wire.Beat && c.size < most {
		c.size += len(line)
		_, _ = c.events.Write(line)
	}
	_, _ = c.last.WriteAt(line, 0)
}

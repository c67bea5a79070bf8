//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// attemptPatience limits one connection or one run of the command.
const attemptPatience = 10 * time.Second

// probe tries until the sandbox is ready or the time is up, and keeps it from stopping as idle meanwhile.
func (s *supervisor) probe(p wire.Probe) {
	began := time.Now()
	outcome := wire.Event{Kind: wire.Ready}
	for {
		err := s.checkReady(p, min(attemptPatience, max(p.Timeout-time.Since(began), time.Second)))
		if err == nil {
			break
		} else if failed := s.service.failed.Load(); failed || time.Since(began) >= p.Timeout {
			if outcome = (wire.Event{Kind: wire.NotReady, Reason: err.Error(), Detail: s.service.tail.String()}); failed {
				outcome.Reason = "its service has failed"
			}
			break
		}
		time.Sleep(min(10*time.Millisecond+time.Since(began)/10, time.Second))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Whoever has waited for this gets the time that a start gives.
	s.probing, s.facts.Started = false, time.Now()
	if !s.stopping {
		s.events.emit(outcome)
	}
}

func (s *supervisor) checkReady(p wire.Probe, patience time.Duration) error {
	if p.Port != 0 {
		if err := checkPort(p, patience); err != nil {
			return err
		}
	}
	if len(p.Command) == 0 {
		return nil
	}
	var said tail
	command := s.startChild(p.Command, "", &said, &said)
	defer time.AfterFunc(patience, command.kill).Stop()
	if code := command.wait(); code != 0 {
		return errors.New(strings.TrimSuffix(fmt.Sprintf("its command exited with %d: %.200s", code, strings.TrimSpace(said.String())), ": "))
	}
	return nil
}

// dialOwnPort reaches a program that listens on any one of the sandbox's addresses.
func dialOwnPort(port int, patience time.Duration) (net.Conn, error) {
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range append([]net.Addr{&net.IPNet{IP: net.IPv4(127, 0, 0, 1), Mask: net.CIDRMask(8, 32)}}, addrs...) {
		own, _ := netip.ParsePrefix(addr.String())
		if conn, err := net.DialTimeout("tcp", netip.AddrPortFrom(own.Addr(), uint16(port)).String(), patience); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("nothing listens on port %d", port)
}

func checkPort(p wire.Probe, patience time.Duration) error {
	conn, err := dialOwnPort(p.Port, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	if p.HTTPPath == "" {
		return nil
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost:%d\r\nConnection: close\r\n\r\n", p.HTTPPath, p.Port)
	var minor, status int
	if _, err := fmt.Fscanf(io.LimitReader(conn, 64), "HTTP/1.%d %d", &minor, &status); err != nil {
		return fmt.Errorf("port %d gave no HTTP answer", p.Port)
	} else if status < 200 || status >= 400 {
		return fmt.Errorf("GET %s gave status %d", p.HTTPPath, status)
	}
	return nil
}

//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

const (
	// These keep the sandbox from using up PID 1's files and memory. The gateway's own limit is higher.
	maxCarried, maxLookups, maxListeners = 900, 32, 2048
	// gatewayPatience allows for a gateway that starts beside the sandbox.
	gatewayPatience = 3 * time.Second
)

// outlet leads the sandbox's connections to its gateway, and decides nothing. Each name that the
// gateway allows gets a loopback address, which listens on the name's ports.
type outlet struct {
	// hasGateway is false if it only names the sandboxes of a pod's private network.
	hasGateway bool

	carried chan struct{}

	mu    sync.Mutex
	names map[string]*standIn
	// order has the names, oldest first.
	order     []string
	listeners int
	serial    uint32
}

type standIn struct {
	addr  netip.Addr
	ports map[int]net.Listener
}

// openOutlet does nothing for a sandbox that needs none.
func openOutlet(hasGateway bool) error {
	if _, err := os.Stat(wire.PeersFile); err != nil && !hasGateway {
		return nil
	}
	o := &outlet{hasGateway: hasGateway, carried: make(chan struct{}, maxCarried), names: map[string]*standIn{}}
	dns, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(wire.Resolver+":53")))
	if err != nil {
		return err
	}
	go o.answerLookups(dns)
	if !hasGateway {
		return nil
	}
	proxy, err := net.Listen("tcp4", wire.Proxy)
	if err != nil {
		return err
	}
	go o.accept(proxy, "")
	go holdLifeline()
	return nil
}

func dialGateway() (conn net.Conn, err error) {
	for began := time.Now(); time.Since(began) < gatewayPatience; time.Sleep(2*time.Millisecond + time.Since(began)/20) {
		if conn, err = dialOnce(); err == nil {
			break
		}
	}
	return conn, err
}

func dialOnce() (net.Conn, error) {
	where, err := os.ReadFile(wire.GatewayFile)
	if err != nil {
		return net.Dial("unix", wire.GatewaySocket)
	}
	address, password, _ := strings.Cut(string(where), " ")
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		fmt.Fprintln(conn, password)
	}
	return conn, err
}

// holdLifeline has any gateway end with this process.
func holdLifeline() {
	for ; ; time.Sleep(pollInterval) {
		if conn, err := dialGateway(); err == nil {
			fmt.Fprintf(conn, "GET %s HTTP/1.0\r\n\r\n", wire.LifelinePath)
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.Close()
		}
	}
}

// accept carries connections to target or, with none, to the gateway as a proxy.
func (o *outlet) accept(listener net.Listener, target string) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(pollInterval)
			continue
		}
		o.carried <- struct{}{}
		go func() {
			defer func() { _ = conn.Close(); <-o.carried }()
			carry(conn, target)
		}()
	}
}

func carry(conn net.Conn, target string) {
	gateway, err := dialGateway()
	if err != nil {
		if target == "" {
			_, _ = io.WriteString(conn, "HTTP/1.1 502 The sandbox's gateway is down, until the next command or start\r\nContent-Length: 0\r\n\r\n")
		}
		return
	}
	defer gateway.Close()
	if target != "" {
		fmt.Fprintf(gateway, "CONNECT %s HTTP/1.0\r\n%s: 1\r\n\r\n", target, wire.DirectHeader)
	}
	var both sync.WaitGroup
	both.Go(func() { wire.Carry(gateway, conn) })
	wire.Carry(conn, gateway)
	both.Wait()
}

func (o *outlet) answerLookups(dns *net.UDPConn) {
	busy := make(chan struct{}, maxLookups)
	for {
		message := make([]byte, 512)
		n, from, err := dns.ReadFromUDPAddrPort(message)
		q, ok := parseQuestion(message[:max(n, 0)])
		if err != nil || !ok {
			continue
		}
		busy <- struct{}{}
		go func() {
			defer func() { <-busy }()
			_, _ = dns.WriteToUDPAddrPort(q.answer(o.lookUp(q)), from)
		}()
	}
}

func (o *outlet) lookUp(q question) (code byte, addr netip.Addr) {
	switch {
	case !q.wantsAddress:
		return dnsOK, addr
	case q.name == "localhost" || strings.HasSuffix(q.name, ".localhost"):
		return dnsOK, netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	if peer := peerAddress(q.name); peer.Is4() {
		return dnsOK, peer
	} else if !o.hasGateway {
		return dnsNoSuch, addr
	}
	ports, err := askPorts(q.name)
	if err != nil {
		return dnsFailure, addr
	} else if len(ports) == 0 {
		return dnsNoSuch, addr
	}
	return dnsOK, o.listenFor(q.name, ports)
}

func askPorts(name string) (ports []int, err error) {
	gateway, err := dialGateway()
	if err != nil {
		return nil, err
	}
	defer gateway.Close()
	_ = gateway.SetDeadline(time.Now().Add(gatewayPatience))
	fmt.Fprintf(gateway, "GET %s%s HTTP/1.0\r\n\r\n", wire.PortsPath, name)
	answer, err := io.ReadAll(io.LimitReader(gateway, 64<<10))
	_, body, _ := strings.Cut(string(answer), "\r\n\r\n")
	for field := range strings.FieldsSeq(body) {
		if port, err := strconv.Atoi(field); err == nil {
			ports = append(ports, port)
		}
	}
	return ports, err
}

// listenFor passes over a port that a program in the sandbox has on every address.
func (o *outlet) listenFor(name string, ports []int) netip.Addr {
	o.mu.Lock()
	defer o.mu.Unlock()
	for max(o.listeners, len(o.order)) >= maxListeners {
		for _, listener := range o.names[o.order[0]].ports {
			_ = listener.Close()
			o.listeners--
		}
		delete(o.names, o.order[0])
		o.order = o.order[1:]
	}
	s := o.names[name]
	if s == nil {
		o.serial++
		// The last byte is never 0 or 255, which some programs refuse.
		s = &standIn{netip.AddrFrom4([4]byte{127, 64, byte(o.serial / 254), byte(o.serial%254 + 1)}), map[int]net.Listener{}}
		o.names[name], o.order = s, append(o.order, name)
	}
	for _, port := range ports {
		if s.ports[port] != nil {
			continue
		}
		if listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: s.addr.AsSlice(), Port: port}); err == nil {
			s.ports[port] = listener
			o.listeners++
			go o.accept(listener, name+":"+strconv.Itoa(port))
		}
	}
	return s.addr
}

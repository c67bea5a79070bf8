//go:build linux

package main

import (
	"slices"
	"strconv"
	"strings"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// traffic notices use of the published ports from the kernel's counters, so no
// proxy stands in the way. Packets from outside count when they come with a new
// inbound connection or datagram, or while a published port has a connection.
type traffic struct {
	received, accepted, datagrams string
}

func (t *traffic) poll(policy wire.Policy) bool {
	if len(policy.TCPPorts) == 0 && !policy.UDP {
		return false
	}
	snmp := string(procFile(1, "net/snmp"))
	before := *t
	*t = traffic{
		received:  receivedPackets(string(procFile(1, "net/dev"))),
		accepted:  snmpCounter(snmp, "Tcp:", "PassiveOpens"),
		datagrams: snmpCounter(snmp, "Udp:", "InDatagrams"),
	}
	if before.received == "" || t.received == before.received {
		return false
	}
	return t.accepted != before.accepted || policy.UDP && t.datagrams != before.datagrams ||
		connected(string(procFile(1, "net/tcp"))+string(procFile(1, "net/tcp6")), policy.TCPPorts)
}

func receivedPackets(dev string) string {
	var counts string
	for line := range strings.Lines(dev) {
		name, rest, _ := strings.Cut(line, ":")
		if fields := strings.Fields(rest); len(fields) > 1 && strings.TrimSpace(name) != "lo" {
			counts += fields[1] + " "
		}
	}
	return counts
}

// snmpCounter reads a table whose rows come in pairs: names, then values.
func snmpCounter(snmp, protocol, name string) string {
	column := -1
	for line := range strings.Lines(snmp) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] != protocol {
			continue
		}
		if column >= 0 && column < len(fields) {
			return fields[column]
		}
		column = slices.Index(fields, name)
	}
	return ""
}

func connected(table string, ports []int) bool {
	const established = "01"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[3] != established {
			continue
		}
		_, hex, _ := strings.Cut(fields[1], ":")
		if port, err := strconv.ParseUint(hex, 16, 16); err == nil && slices.Contains(ports, int(port)) {
			return true
		}
	}
	return false
}

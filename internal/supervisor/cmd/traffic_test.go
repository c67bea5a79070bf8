//go:build linux

package main

import "testing"

func TestLoopbackPacketsAreNotTraffic(t *testing.T) {
	const dev = `Inter-|   Receive                                                |  Transmit
 face |bytes    packets errs drop fifo frame compressed multicast|bytes    packets
    lo:    5000      50    0    0    0     0          0         0     5000      50
  eth0:    1200      12    0    0    0     0          0         0      900       9
  eth1:123456789     34    0    0    0     0          0         0        0       0
`
	if got := receivedPackets(dev); got != "12 34 " {
		t.Errorf("got %q", got)
	}
}

func TestCountersAreFoundByName(t *testing.T) {
	const snmp = `Tcp: RtoAlgorithm ActiveOpens PassiveOpens
Tcp: 1 5 8
UdpLite: InDatagrams NoPorts
UdpLite: 99 0
Udp: InDatagrams NoPorts
Udp: 3 0
`
	for _, test := range []struct{ protocol, name, want string }{
		{"Tcp:", "PassiveOpens", "8"}, {"Udp:", "InDatagrams", "3"}, {"Tcp:", "InDatagrams", ""}, {"Ip:", "InReceives", ""},
	} {
		if got := snmpCounter(snmp, test.protocol, test.name); got != test.want {
			t.Errorf("%s %s is %q, want %q", test.protocol, test.name, got, test.want)
		}
	}
}

func TestOnlyAnOpenConnectionToAPublishedPortCounts(t *testing.T) {
	const heading = "  sl  local_address rem_address   st tx_queue rx_queue\n"
	for _, test := range []struct {
		name, row string
		want      bool
	}{
		{"inbound", "0: 020011AC:1F90 010011AC:D431 01 00000000:00000000", true},
		{"inbound over IPv6", "0: 0000000000000000FFFF0000020011AC:1F90 0000000000000000FFFF0000010011AC:D431 01 0", true},
		{"listening", "0: 00000000:1F90 00000000:0000 0A 00000000:00000000", false},
		{"closed", "0: 020011AC:1F90 010011AC:D431 06 00000000:00000000", false},
		{"outbound to the same number", "0: 020011AC:D431 010011AC:1F90 01 00000000:00000000", false},
		{"a cut row", "0: 020011AC:1F90", false},
	} {
		if got := connected(heading+test.row, []int{80, 8080}); got != test.want {
			t.Errorf("%s: got %t", test.name, got)
		}
	}
}

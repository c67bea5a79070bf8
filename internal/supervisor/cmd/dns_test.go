//go:build linux

package main

import (
	"net/netip"
	"strings"
	"testing"
)

func FuzzQuestion(f *testing.F) {
	const head = "\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x01"
	query := head + "\x03Api\x04test\x00\x00\x01\x00\x01"
	q, ok := parseQuestion([]byte(query + "an EDNS record"))
	want := "\x12\x34\x85\x80\x00\x01\x00\x01\x00\x00\x00\x00" + query[len(head):] + "\xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x00\x00\x04\x7f\x40\x00\x01"
	if got := string(q.answer(dnsOK, netip.MustParseAddr("127.64.0.1"))); !ok || q.name != "api.test" || !q.wantsAddress || got != want {
		f.Fatalf("%+v gets the answer %q", q, got)
	}
	for _, rest := range []string{query[len(head):], "\x03a.b\x00\x00\x1c\x00\x01", "\x04a\r\nb\x00\x00\x01\x00\x01", "\xc0\x0c", "\x3f", "\x00"} {
		f.Add([]byte(head + rest))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		if q, ok := parseQuestion(message); ok {
			if len(q.name) > 255 || strings.Trim(q.name, "abcdefghijklmnopqrstuvwxyz0123456789-_.~") != "" || len(q.answer(dnsNoSuch, netip.Addr{})) > len(message) {
				t.Errorf("%q gave %+v", message, q)
			}
		}
	})
}

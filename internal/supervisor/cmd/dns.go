//go:build linux

package main

import (
	"encoding/binary"
	"net/netip"
	"strings"
)

// The codes of an answer.
const (
	dnsOK       = 0
	dnsFailure  = 2
	dnsNoSuch   = 3
	dnsHeadSize = 12
)

// question is the one that a DNS query has.
type question struct {
	name string
	// wantsAddress is true of a question for an IPv4 address.
	wantsAddress bool
	// query is the message up to the question's end.
	query []byte
}

// parseQuestion takes names of letters, digits, "-" and "_" alone, which are safe to put in a request.
func parseQuestion(message []byte) (question, bool) {
	const isAnswerOrOdd, longestName = 0xf8, 255
	if len(message) < dnsHeadSize || message[2]&isAnswerOrOdd != 0 || binary.BigEndian.Uint16(message[4:]) != 1 {
		return question{}, false
	}
	var labels []string
	at := dnsHeadSize
	for at < len(message) && message[at] != 0 {
		end := at + 1 + int(message[at])
		if message[at] > 63 || end > len(message) || end > dnsHeadSize+longestName {
			return question{}, false
		}
		labels, at = append(labels, strings.Map(plainLetter, string(message[at+1:end]))), end
	}
	if at+5 > len(message) {
		return question{}, false
	}
	return question{strings.Join(labels, "."), string(message[at+1:at+5]) == "\x00\x01\x00\x01", message[:at+5]}, true
}

// plainLetter gives "~", which no rule can have, for any other.
func plainLetter(r rune) rune {
	switch {
	case 'A' <= r && r <= 'Z':
		return r - 'A' + 'a'
	case 'a' <= r && r <= 'z', '0' <= r && r <= '9', r == '-', r == '_':
		return r
	}
	return '~'
}

// answer has the address if that is valid. It is not to be cached, so that a new rule holds at once.
func (q question) answer(code byte, addr netip.Addr) []byte {
	const isAnswer, authoritative, recursionDesired, recursionAvailable = 0x80, 0x04, 0x01, 0x80
	message := append([]byte{}, q.query...)
	message[2], message[3] = isAnswer|authoritative|message[2]&recursionDesired, recursionAvailable|code
	if clear(message[6:dnsHeadSize]); addr.IsValid() {
		message[7] = 1
		message = append(append(message, 0xc0, dnsHeadSize, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4), addr.AsSlice()...)
	}
	return message
}

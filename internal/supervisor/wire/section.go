package wire

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// Slots are the two files in RecordDir. The engine does not write a file
// atomically, so revision n goes to slot n%2 and leaves its predecessor whole.
var Slots = [2]string{"record.0", "record.1"}

// MaxSection bounds one section of a slot.
const MaxSection = 32 << 20

// ErrTorn means that a section is incomplete or fails its checksum.
var ErrTorn = errors.New("incomplete or corrupt section")

// AppendSection adds a checksummed section. A slot holds two: the policy, which
// is all that the supervisor reads, and then the record.
func AppendSection(to []byte, revision uint64, body []byte) []byte {
	to = fmt.Appendf(to, "%d %d %08x\n", revision, len(body), checksum(revision, body))
	return append(append(to, body...), '\n')
}

// ReadSection reads what AppendSection wrote.
func ReadSection(r *bufio.Reader) (revision uint64, body []byte, err error) {
	line, err := r.ReadSlice('\n')
	if err != nil {
		return 0, nil, ErrTorn
	}
	var size int
	var sum uint32
	if _, err := fmt.Sscanf(string(line), "%d %d %x\n", &revision, &size, &sum); err != nil || size < 0 || size > MaxSection {
		return 0, nil, ErrTorn
	}
	body = make([]byte, size+1)
	if _, err := io.ReadFull(r, body); err != nil || checksum(revision, body[:size]) != sum {
		return 0, nil, ErrTorn
	}
	return revision, body[:size], nil
}

func checksum(revision uint64, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(fmt.Appendf(nil, "%d ", revision)), crc32.IEEETable, body)
}

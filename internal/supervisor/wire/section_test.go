package wire

import (
	"bufio"
	"bytes"
	"errors"
	"testing"
)

func reader(data []byte) *bufio.Reader { return bufio.NewReader(bytes.NewReader(data)) }

func TestSectionsAreReadInTurn(t *testing.T) {
	bodies := []string{"two\nlines\n", "", "\x00\xff"}
	var file []byte
	for i, body := range bodies {
		file = AppendSection(file, uint64(i), []byte(body))
	}
	in := reader(file)
	for i, want := range bodies {
		if revision, body, err := ReadSection(in); revision != uint64(i) || string(body) != want || err != nil {
			t.Errorf("section %d is %d, %q, %v; want %q", i, revision, body, err, want)
		}
	}
}

func TestASectionCutAnywhereIsTorn(t *testing.T) {
	whole := AppendSection(nil, 12, []byte(`{"mode":"auto"}`))
	for n := range whole {
		if _, _, err := ReadSection(reader(whole[:n])); !errors.Is(err, ErrTorn) {
			t.Errorf("%q gave %v", whole[:n], err)
		}
	}
}

func TestAFlippedBitNeverGivesAnotherRevisionOrBody(t *testing.T) {
	const want = `{"mode":"auto"}`
	whole := AppendSection(nil, 12, []byte(want))
	for bit := range 8 * len(whole) {
		damaged := bytes.Clone(whole)
		damaged[bit/8] ^= 1 << (bit % 8)
		if revision, body, err := ReadSection(reader(damaged)); err == nil && (revision != 12 || string(body) != want) {
			t.Errorf("%q was read as revision %d, %q", damaged, revision, body)
		}
	}
}

func TestAnAbsurdSectionLengthIsTorn(t *testing.T) {
	for _, header := range []string{"1 -1 0\n", "1 9223372036854775807 0\n", "1 99999999999999999999 0\n"} {
		if _, _, err := ReadSection(reader([]byte(header))); !errors.Is(err, ErrTorn) {
			t.Errorf("%q gave %v", header, err)
		}
	}
}

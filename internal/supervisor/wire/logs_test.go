package wire

import "testing"

func TestSegmentNamesSortInStreamOrder(t *testing.T) {
	var previous string
	for _, want := range []int64{0, 2 * SegmentSize, 3 * SegmentSize, 1 << 62} {
		name := SegmentName(Stderr, want)
		if stream, offset, ok := ParseSegment(name); stream != Stderr || offset != want || !ok {
			t.Errorf("%q reads as %q, %d, %t", name, stream, offset, ok)
		}
		if name <= previous {
			t.Errorf("%q sorts before %q", name, previous)
		}
		previous = name
	}
}

func TestOtherFilesAreNotSegments(t *testing.T) {
	for _, name := range []string{"", "stdout", "stdout.", "stdout.-1", "stdout.1.gz", "stdin.0"} {
		if _, _, ok := ParseSegment(name); ok {
			t.Errorf("%q is taken for a segment", name)
		}
	}
}

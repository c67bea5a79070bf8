package wire

import (
	"fmt"
	"strconv"
	"strings"
)

// SegmentSize is the size of one file of a kept stream. The last two are kept.
const SegmentSize = 4 << 20

// The streams in a log directory.
const (
	Stdout = "stdout"
	Stderr = "stderr"
)

// SegmentName names the file that holds a stream from offset on. Names sort in stream order.
func SegmentName(stream string, offset int64) string {
	return fmt.Sprintf("%s.%019d", stream, offset)
}

// ParseSegment reads a name made by SegmentName.
func ParseSegment(name string) (stream string, offset int64, ok bool) {
	stream, digits, _ := strings.Cut(name, ".")
	offset, err := strconv.ParseInt(digits, 10, 64)
	return stream, offset, err == nil && offset >= 0 && (stream == Stdout || stream == Stderr)
}

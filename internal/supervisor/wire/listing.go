package wire

import (
	"encoding/binary"
	"io"
)

// A conversation with RoleList has three turns. The helper lists a tree, the
// provider repeats the entries that it wants, and the helper sends those as a
// tar archive. It leaves the archive cut if one is no longer as it was listed.
const (
	// FrameListed carries one Listed, in either direction.
	FrameListed Frame = 'L'
	// FrameListEnd ends a turn. The helper's carries a Listing.
	FrameListEnd Frame = 'Z'
)

// Listed is an entry of a tree, known without reading it.
type Listed struct {
	// Path is relative, and empty for the tree's root.
	Path string
	Size int64
	// Mark is a hash of the path and of all that a write would change.
	Mark uint64
}

// Listing is what is known of a tree once it has been listed.
type Listing struct {
	// Fingerprint is what RoleScan would have printed.
	Fingerprint string `json:"fingerprint"`
	// Still says that the entries are those of one instant, at which nothing in
	// the sandbox could write. From then on no file can change and keep its mark.
	Still bool `json:"still,omitempty"`
}

const listedHead = 16

// WriteListed sends a FrameListed.
func WriteListed(w io.Writer, l Listed) error {
	payload := make([]byte, 0, listedHead+len(l.Path))
	payload = binary.BigEndian.AppendUint64(payload, l.Mark)
	payload = binary.BigEndian.AppendUint64(payload, uint64(l.Size))
	return WriteFrame(w, FrameListed, append(payload, l.Path...))
}

// ParseListed reads the payload of a FrameListed.
func ParseListed(payload []byte) (Listed, bool) {
	if len(payload) < listedHead {
		return Listed{}, false
	}
	l := Listed{Mark: binary.BigEndian.Uint64(payload), Size: int64(binary.BigEndian.Uint64(payload[8:])), Path: string(payload[listedHead:])}
	return l, l.Size >= 0
}

package wire

import (
	"errors"
	"io"
	"io/fs"
	"slices"
)

// These roles do, inside a pod, what an engine does from outside.
const (
	// RoleAs becomes the user in its argument, and then takes the role that follows.
	RoleAs = "as"
	// RoleDisk answers each DiskRequest on its standard input, until that ends.
	RoleDisk = "disk"
	// RoleStop asks PID 1 to stop.
	RoleStop = "stop"
	// RoleView is PID 1 of a pod that only shows a disk. It ends once it has been alone for the duration in its argument.
	RoleView = "view"
	// RoleSeed copies the image to a claim as the Seed in its argument says, and prints a Seeded.
	RoleSeed = "seed"
	// RoleReach prints "reached" if its argument, an address, accepts a connection, and otherwise "blocked".
	RoleReach = "reach"
	// RoleAwait takes a file, a space and a text. It prints Shown once the file has the text, and gives up after two seconds.
	RoleAwait = "await"
)

// Shown is the answer of RoleAwait.
const Shown = "shown"

// Framed, as the only argument after a terminal's ID, has it make a terminal of its own and speak as RoleRun does.
const Framed = "--framed"

// ViewPort accepts connections, and says nothing, in a pod whose PID 1 is RoleView.
const ViewPort = 13129

// GatewayPort is where a gateway in a pod of its own listens. Its one argument is then the line that admits a connection.
const GatewayPort = 13130

// Paths in a pod.
const (
	// RunDir is on the claim. PID 1 locks it, and copies its events to RunEvents and the last of them to RunLast,
	// for when the pod's log goes with the pod.
	RunDir    = "/.sandbox-run"
	RunEvents = RunDir + "/events"
	RunLast   = RunDir + "/last"
	// GatewayFile takes the place of GatewaySocket. It has an address, a space, and the line that each connection must begin with.
	GatewayFile = GatewayDir + "/address"
	// PeersFile has the pod's annotations. Each whose key begins with PeerKey has a name on its private network, a space, and an address.
	PeersFile = GatewayDir + "/peers"
	PeerKey   = "peer.terraform-provider-sandbox/"
	// SeedRoot is where RoleSeed has the claim, and SeedVolume a workspace's.
	SeedRoot, SeedVolume = "/.sandbox-seed", "/.sandbox-seed-volume"
)

// Seed says what to put on a claim.
type Seed struct {
	// Dirs are made, and filled from the image if it has them. All adds each top-level directory, and each volume of the image.
	Dirs []string `json:"dirs,omitempty"`
	All  bool     `json:"all,omitempty"`
	// Empty are only made.
	Empty []string `json:"empty,omitempty"`
	// Workdir, if set, fills SeedVolume unless that has anything.
	Workdir string `json:"workdir,omitempty"`
}

// Seeded is what a process of the image finds.
type Seeded struct {
	// Dirs have been copied.
	Dirs []string `json:"dirs"`
	User string   `json:"user"`
	Env  []string `json:"env"`
	// WasFilled says that the claim had a sandbox's files already, as a clone does.
	WasFilled bool `json:"was_filled,omitempty"`
}

// FrameDisk has a DiskRequest, and is answered by a FrameResult with a DiskReply.
const FrameDisk Frame = 'D'

// DiskOp is what a DiskRequest asks for.
type DiskOp string

// A cluster can cut a stream and call it a success, so each ends with a reply that has its checksum.
const (
	DiskStat DiskOp = "stat"
	// DiskOpen is answered as DiskStat is, and then with an archive in FrameStdout frames and another reply.
	DiskOpen DiskOp = "open"
	// DiskWrite is followed by an archive in FrameStdin frames, and an empty one.
	DiskWrite DiskOp = "write"
	// DiskScan is answered with what RoleScan would print.
	DiskScan DiskOp = "scan"
	// DiskSync is answered once the file system that has the path is on its device.
	DiskSync DiskOp = "sync"
)

// DiskRequest is one call of a backend.Disk.
type DiskRequest struct {
	Op      DiskOp `json:"op"`
	Path    []byte `json:"path"`
	Replace bool   `json:"replace,omitempty"`
	// Kept has the directories in which a write lasts.
	Kept []string `json:"kept,omitempty"`
	// Without has the paths, relative to Path, that an archive is to show as empty.
	Without []string `json:"without,omitempty"`
}

// DiskReply answers a DiskRequest.
type DiskReply struct {
	Absent bool   `json:"absent,omitempty"`
	Error  string `json:"error,omitempty"`

	Size       int64       `json:"size,omitempty"`
	Mode       fs.FileMode `json:"mode,omitempty"`
	ModTime    int64       `json:"mod_time,omitempty"`
	LinkTarget []byte      `json:"link_target,omitempty"`
	Checksum   uint32      `json:"checksum,omitempty"`

	Fingerprint string `json:"fingerprint,omitempty"`
}

// FrameWriter sends each write as a frame of one kind.
type FrameWriter struct {
	To   io.Writer
	Kind Frame
}

func (w FrameWriter) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, 1<<20) {
		if err := WriteFrame(w.To, w.Kind, piece); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// FrameReader reads the payloads of frames of one kind, up to an empty one or one of another kind.
type FrameReader struct {
	From io.Reader
	Kind Frame
	// Last is the payload of the frame that ended it.
	Last []byte

	rest  []byte
	ended bool
}

func (r *FrameReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 && !r.ended {
		kind, payload, err := ReadFrame(r.From)
		if errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
		if r.rest = payload; kind != r.Kind || len(payload) == 0 {
			r.rest, r.Last, r.ended = nil, payload, true
		}
	}
	if r.ended {
		return 0, io.EOF
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

package wire

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// The first argument of the supervisor's binary chooses its job.
const (
	// RoleInit is PID 1. Its argument is the policy to follow until a record is written.
	RoleInit = "init"
	// RoleRun runs the Command on its standard input and ends it when that closes.
	RoleRun = "run"
	// RoleDetached runs the Command on its standard input and outlives its client.
	RoleDetached = "detached"
	// RoleTerminal runs its arguments on a terminal.
	RoleTerminal = "terminal"
	// RoleHold is presence for as long as its standard input is open. Given a
	// terminal's ID, it also ends that terminal when the input closes.
	RoleHold = "hold"
	// RoleEnd kills the command with the given ID and waits for it.
	RoleEnd = "end"
	// RoleOwn gives a tree to a user. Its arguments are UID:GID, the tree, and any paths to leave alone.
	RoleOwn = "own"
	// RoleScan prints a fingerprint of a path.
	RoleScan = "scan"
	// RoleList lists a tree, and sends the entries that it is then asked for. Older supervisors lack it.
	RoleList = "list"
	// RoleJoin is a client of the terminal of the detached command with the given ID. It speaks as RoleRun does, but ends nothing.
	RoleJoin = "join"
	// RoleForward connects to the given port in the sandbox, and speaks as RoleRun does. Its traffic is presence.
	RoleForward = "forward"
)

// Command is what to run. It travels on standard input, where the engine keeps no copy.
type Command struct {
	Argv    []string      `json:"argv"`
	Env     []string      `json:"env,omitempty"`
	Secrets []string      `json:"secrets,omitempty"` // NAME=value, masked in the output
	Dir     string        `json:"dir"`
	Timeout time.Duration `json:"timeout,omitempty"`
	Stdin   []byte        `json:"stdin,omitempty"`
	// StreamStdin says that FrameStdin frames follow.
	StreamStdin bool `json:"stream_stdin,omitempty"`

	// Older supervisors ignore the fields below.

	// Script says that Argv is `sh -c TEXT`, and that a #! line in the text chooses another interpreter.
	Script bool `json:"script,omitempty"`
	// Window, if set, is how many bytes of output may be sent ahead of the client's FrameAck.
	Window int `json:"window,omitempty"`
	// CheckDisk asks for FrameDamaged if the disk lacks what the command needs to start.
	CheckDisk bool `json:"check_disk,omitempty"`
	// TTY runs it on a terminal of its own, whose screen is its standard output.
	TTY bool `json:"tty,omitempty"`
}

// OutputWindow keeps a helper's undelivered output well under the megabyte that Docker buffers for an exec.
const OutputWindow = 512 << 10

// Outcome says how a command ended.
type Outcome string

// The outcomes.
const (
	Running     Outcome = "running"
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	TimedOut    Outcome = "timed_out"
	Interrupted Outcome = "interrupted"
)

// Result is how a command ended.
type Result struct {
	Outcome  Outcome       `json:"outcome"`
	ExitCode int           `json:"exit_code"`
	Duration time.Duration `json:"duration"`
	// Stop is set when the sandbox's stop ended the command.
	Stop StopReason `json:"stop,omitempty"`
	// Last is set when the sandbox stops now because this command was all that kept it up.
	Last bool `json:"last,omitempty"`
}

// Frame is the type of a message on a command's standard streams.
type Frame byte

// Frames from the provider, then frames to it.
const (
	FrameCommand Frame = 'C'
	// FrameStdin carries input, or its end when empty. The next may be sent only
	// after FrameMore, so that input nobody reads never hides a FrameKill.
	FrameStdin Frame = 'I'
	FrameKill  Frame = 'K'
	// FrameAck says that more output has been delivered: as many bytes as its big-endian uint32 gives.
	FrameAck Frame = 'W'
	// FrameResize has a terminal's columns and rows, each a big-endian uint16.
	FrameResize Frame = 'S'

	// FrameAccepted says that the sandbox now counts the command as work.
	FrameAccepted Frame = 'A'
	// FrameRefused says that the sandbox is stopping and the command was not run.
	FrameRefused Frame = 'N'
	// FrameDamaged answers CheckDisk. The command was not run.
	FrameDamaged Frame = 'X'
	FrameMore    Frame = 'M'
	FrameStdout  Frame = 'O'
	FrameStderr  Frame = 'E'
	FrameResult  Frame = 'R'
)

// MaxFrame bounds a frame's payload.
const MaxFrame = 16 << 20

// WriteFrame sends one frame in one write.
func WriteFrame(w io.Writer, kind Frame, payload []byte) error {
	frame := append(make([]byte, 0, 5+len(payload)), byte(kind))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(payload)))
	_, err := w.Write(append(frame, payload...))
	return err
}

// WriteJSON sends a frame whose payload is JSON.
func WriteJSON[T Command | Result | Listing | DiskRequest | DiskReply](w io.Writer, kind Frame, value T) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return WriteFrame(w, kind, payload)
}

// ReadFrame reads one frame.
func ReadFrame(r io.Reader) (Frame, []byte, error) {
	var head [5]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(head[1:])
	if size > MaxFrame {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, MaxFrame)
	}
	payload := make([]byte, size)
	_, err := io.ReadFull(r, payload)
	return Frame(head[0]), payload, err
}

package client

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

// Files is one conversation with wire.RoleDisk. It takes one call at a time, and none after one that left it Broken.
type Files struct {
	*helper
	client Client
	broken atomic.Bool
}

// OpenFiles starts the helper, and waits for its first answer.
func (c Client) OpenFiles(ctx context.Context) (*Files, error) {
	h, err := c.spawn(ctx, root, wire.RoleDisk, "")
	if err != nil {
		return nil, err
	}
	f := &Files{helper: h, client: c}
	if _, err := f.Stat(ctx, "/"); err != nil {
		h.hangUp()
		return nil, err
	}
	return f, nil
}

// Browse is backend.Instance.Browse. The supervisor of the first release has no such helper.
func (c Client) Browse(ctx context.Context) backend.Browser {
	if files, err := c.OpenFiles(ctx); err == nil {
		return files
	}
	return nil
}

// Broken reports whether a call was cut short.
func (f *Files) Broken() bool { return f.broken.Load() }

// step is one exchange with the helper, which must not fall silent.
func (f *Files) step(ctx context.Context, do func() error) error {
	ctx, done := f.client.limitWait(ctx, f.helper)
	defer done()
	err := do()
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	f.broken.Store(true)
	return cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %w", backend.ErrCut, err))
}

func (f *Files) request(request wire.DiskRequest) error {
	return wire.WriteJSON(f.streams, wire.FrameDisk, request)
}

func (f *Files) reply(ctx context.Context) (reply wire.DiskReply, err error) {
	err = f.step(ctx, func() error {
		last := &wire.FrameReader{From: f.frames, Kind: wire.FrameStdout}
		if _, err := io.Copy(io.Discard, last); err != nil {
			return err
		}
		return json.Unmarshal(last.Last, &reply)
	})
	return reply, cmp.Or(err, errorOf(reply))
}

func errorOf(reply wire.DiskReply) error {
	if reply.Error != "" {
		return errors.New(text.Line(reply.Error))
	} else if reply.Absent {
		return backend.ErrAbsent
	}
	return nil
}

var errGarbled = errors.New("the files were damaged on their way. Run again")

// Stat is backend.Disk.Stat.
func (f *Files) Stat(ctx context.Context, name string) (backend.FileInfo, error) {
	// A failure to write shows in the answer.
	go func() { _ = f.request(wire.DiskRequest{Op: wire.DiskStat, Path: []byte(name)}) }()
	reply, err := f.reply(ctx)
	return backend.FileInfo{Size: reply.Size, Mode: reply.Mode, ModTime: time.Unix(0, reply.ModTime), LinkTarget: string(reply.LinkTarget)}, err
}

// Sync returns once the file system that has a path is on its device.
func (f *Files) Sync(ctx context.Context, name string) error {
	go func() { _ = f.request(wire.DiskRequest{Op: wire.DiskSync, Path: []byte(name)}) }()
	_, err := f.reply(ctx)
	return err
}

// Fingerprint is backend.Instance.Fingerprint.
func (f *Files) Fingerprint(ctx context.Context, scope string) string {
	go func() { _ = f.request(wire.DiskRequest{Op: wire.DiskScan, Path: []byte(scope)}) }()
	if reply, err := f.reply(ctx); err == nil && validFingerprint.MatchString(reply.Fingerprint) {
		return reply.Fingerprint
	}
	return ""
}

// Open is backend.Browser.Open. The archive's trailer is held back until the checksum has been seen, so a reader that stops there is safe.
func (f *Files) Open(ctx context.Context, name string, without ...string) (io.Reader, error) {
	// More would not fit in a frame.
	const mostLeftOut = 100_000
	request := wire.DiskRequest{Op: wire.DiskOpen, Path: []byte(name), Without: without[:min(len(without), mostLeftOut)]}
	go func() { _ = f.request(request) }()
	if _, err := f.reply(ctx); err != nil {
		return nil, err
	}
	// Until its end.
	f.broken.Store(true)
	frames := &wire.FrameReader{From: f.frames, Kind: wire.FrameStdout}
	sum := crc32.NewIEEE()
	archive := bufio.NewReaderSize(io.TeeReader(readerFunc(func(p []byte) (n int, err error) {
		err = f.step(ctx, func() (err error) { n, err = frames.Read(p); return err })
		return n, err
	}), sum), 256<<10)
	var verdict error
	return readerFunc(func(p []byte) (int, error) {
		const trailer = 1024
		if verdict == nil {
			_, verdict = archive.Peek(trailer + 1)
			var reply wire.DiskReply
			if verdict == nil {
				return archive.Read(p[:min(len(p), archive.Buffered()-trailer)])
			} else if errors.Is(verdict, io.EOF) && !errors.Is(verdict, backend.ErrCut) {
				if json.Unmarshal(frames.Last, &reply) != nil || reply.Checksum != sum.Sum32() {
					verdict = errGarbled
				}
				verdict = cmp.Or(errorOf(reply), verdict)
				f.broken.Store(verdict != io.EOF) //nolint:errorlint // Only the bare value is a whole archive's end.
			}
		}
		if f.Broken() {
			return 0, verdict
		}
		return archive.Read(p)
	}), nil
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

// Write is backend.Disk.Write. It refuses whatever is outside the kept directories.
func (f *Files) Write(ctx context.Context, dir string, archive io.Reader, replace bool, kept []string) error {
	err := f.step(ctx, func() error {
		return f.request(wire.DiskRequest{Op: wire.DiskWrite, Path: []byte(dir), Replace: replace, Kept: kept})
	})
	sum, buffer := crc32.NewIEEE(), make([]byte, 256<<10)
	for n := 1; err == nil && n > 0; {
		if n, err = io.ReadAtLeast(io.TeeReader(archive, sum), buffer, 1); err == nil || errors.Is(err, io.EOF) {
			err = f.step(ctx, func() error { return f.send(wire.FrameStdin, buffer[:n]) })
		}
	}
	if err != nil {
		f.broken.Store(true)
		return err
	}
	reply, err := f.reply(ctx)
	if err == nil && reply.Checksum != sum.Sum32() {
		return errGarbled
	}
	return err
}

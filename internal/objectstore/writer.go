package objectstore

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"golang.org/x/sync/errgroup"
)

const (
	// maxParts is S3's limit.
	maxParts     = 10_000
	minPartBytes = 8 << 20
	// bufferedBytes is the memory for parts, unless two of them need more.
	bufferedBytes = 32 << 20
)

// Writer sends a stream as the parts of an upload, several at once.
type Writer struct {
	upload   *Upload
	ctx      context.Context
	cancel   context.CancelFunc
	senders  *errgroup.Group
	partSize int
	free     chan []byte
	filling  []byte
	// whole is the checksum of the bytes, and ofParts that of the parts' checksums.
	whole, ofParts uint32
}

// NewWriter takes up to atMost bytes. The parts have one size, as some stores demand. The caller calls [Writer.Stop].
func (u *Upload) NewWriter(ctx context.Context, atMost int64) *Writer {
	w := &Writer{upload: u, partSize: int(max(minPartBytes, atMost/maxParts+1))}
	ctx, w.cancel = context.WithCancel(ctx)
	w.senders, w.ctx = errgroup.WithContext(ctx)
	w.free = make(chan []byte, max(2, bufferedBytes/w.partSize))
	for range cap(w.free) - 1 {
		w.free <- nil
	}
	return w
}

func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(w.filling) == w.partSize {
			w.flush()
			select {
			case w.filling = <-w.free:
			case <-w.ctx.Done():
				return 0, context.Cause(w.ctx)
			}
		}
		// The first part grows as it must, since it is often the only one, and small.
		if w.filling == nil && len(w.upload.parts) > 0 {
			w.filling = make([]byte, 0, w.partSize)
		}
		n := min(len(rest), w.partSize-len(w.filling))
		w.filling, rest = append(w.filling, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (w *Writer) flush() {
	content, part := w.filling, w.upload.nextPart()
	sum := crc32.Checksum(content, castagnoli)
	w.filling, part.ChecksumCRC32C = nil, new(encodeChecksum(sum))
	w.whole = crc32.Update(w.whole, castagnoli, content)
	w.ofParts = crc32.Update(w.ofParts, castagnoli, binary.BigEndian.AppendUint32(nil, sum))
	w.senders.Go(func() error {
		err := w.upload.send(w.ctx, part, content)
		if err == nil {
			w.free <- content[:0]
		}
		return w.upload.bucket.explain(w.ctx, "PutObject", w.upload.Key, err)
	})
}

// Finish sends the last part, and waits for all. It gives the forms in which a store may report the object's checksum:
// as it was uploaded, with or without the count of parts, and as a copy in one piece has it.
func (w *Writer) Finish() (checksums []string, err error) {
	w.flush()
	ofParts := encodeChecksum(w.ofParts)
	return []string{fmt.Sprintf("%s-%d", ofParts, len(w.upload.parts)), ofParts, encodeChecksum(w.whole)}, w.senders.Wait()
}

// Stop ends whatever is still being sent, so that an abort leaves no part behind.
func (w *Writer) Stop() {
	w.cancel()
	_ = w.senders.Wait()
}

package engine

import (
	"context"
	"io"
	"time"

	"github.com/docker/docker/client"
)

// watchdog ends a transfer of any length once the engine falls silent. It
// runs only while the engine is the one being waited for.
type watchdog struct {
	timer   *time.Timer
	timeout time.Duration
}

func (w *watchdog) arm()    { w.timer.Reset(w.timeout) }
func (w *watchdog) disarm() { w.timer.Stop() }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (w *watchdog) upload(body io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		w.disarm()
		defer w.arm()
		return body.Read(p)
	})
}

type download struct {
	io.Reader
	close func() error
}

func (d download) Close() error { return d.close() }

// stream makes a request whose body, in either direction, may take any time.
func (e *Engine) stream(ctx context.Context, request func(context.Context, *client.Client, *watchdog) (io.ReadCloser, error)) (io.ReadCloser, error) {
	conn, err := e.conn()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watchdog{timer: time.AfterFunc(e.timeout, func() { cancel(errSilent) }), timeout: e.timeout}
	body, err := request(ctx, conn.Client, w)
	w.disarm()
	if err != nil {
		defer cancel(nil)
		return nil, e.translate(ctx, err)
	}
	return download{
		Reader: readerFunc(func(p []byte) (int, error) {
			w.arm()
			defer w.disarm()
			n, err := body.Read(p)
			if err != io.EOF {
				err = e.translate(ctx, err)
			}
			return n, err
		}),
		close: func() error {
			defer cancel(nil)
			return body.Close()
		},
	}, nil
}

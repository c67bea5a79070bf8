package export

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// These errors are always wrapped with detail: test with errors.Is.
var (
	ErrEmpty           = errors.New("nothing to export")
	ErrForeign         = errors.New("the output path is taken")
	ErrTooLarge        = errors.New("too large to export")
	ErrNoCopy          = errors.New("no exported copy")
	ErrDamagedManifest = errors.New("damaged manifest")
	ErrNewerManifest   = errors.New("manifest from a newer release")
	ErrBadStream       = errors.New("the sandbox sent an invalid archive")
	ErrCutStream       = errors.New("the stream ended before the end of the archive: check that the engine is running, and try again")
)

var errDisturbed = errors.New("the previous copy changed while it was being replaced, and was left as it is: export again")

// sourceError marks a failure on the sandbox's side, so that a refusal from
// the engine is never explained as a fault of the destination.
type sourceError struct {
	path string
	err  error
}

func (e *sourceError) Error() string {
	return fmt.Sprintf("read %q from the sandbox: %v", e.path, e.err)
}

func (e *sourceError) Unwrap() error { return e.err }

// explain adds the cause and the next step to the host errors that users can mend.
func explain(destination string, err error) error {
	var source *sourceError
	switch {
	case err == nil || errors.As(err, &source):
		return err
	case isDiskFull(err):
		return fmt.Errorf("the disk that holds %q is full: free some space or choose another destination: %w", destination, err)
	case isReadOnly(err):
		return fmt.Errorf("destination %q is read-only for this user: make it writable or choose another: %w", destination, err)
	}
	return err
}

func isReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// entryError says which entry an operation failed on. It drops the path that
// package os puts in its errors, which would print a sandbox's name unquoted.
func entryError(op, name string, err error) error {
	var pathErr *fs.PathError
	var linkErr *os.LinkError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &pathErr):
		err = pathErr.Err
	case errors.As(err, &linkErr):
		err = linkErr.Err
	}
	return fmt.Errorf("%s %q: %w", op, name, err)
}

// faults lets a test fail or abort an export at a named step. It is nil otherwise.
type faults func(step, name string) error

func (f faults) at(step, name string) error {
	if f == nil {
		return nil
	}
	return f(step, name)
}

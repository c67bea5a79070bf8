package dir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"terraform-provider-sandbox/internal/export"
)

// ErrNoCopy is always wrapped with detail: test with errors.Is.
var ErrNoCopy = errors.New("no exported copy")

var errDisturbed = errors.New("the previous copy changed while it was being replaced, and was left as it is: export again")

// explain adds the cause and the next step to the host errors that users can mend.
func explain(destination string, err error) error {
	var source *export.SourceError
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

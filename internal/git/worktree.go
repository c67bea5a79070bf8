package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

// workTree is a host directory with only plain files and no .git, in which git
// applies a project's ignore rules and attributes.
type workTree struct{ runner }

func newWorkTree(r repo, dir string) (workTree, error) {
	run := r.inWorkTree(dir).with(
		setting{"core.fileMode", "false"},
		setting{"core.safecrlf", "false"},
		setting{"core.looseCompression", "1"},
	)
	return workTree{run}, os.Mkdir(dir, 0o700)
}

func (w workTree) create(rel string, content io.Reader) error {
	return w.place(rel, func(name string) error { return createFile(name, content) })
}

func (w workTree) mkdir(rel string) error {
	return w.place(rel, func(name string) error { return os.MkdirAll(name, 0o700) })
}

func (w workTree) place(rel string, create func(name string) error) error {
	name, ok := hostPath(w.dir, rel)
	if !ok {
		return fmt.Errorf("this host cannot hold a file named %q: rename, ignore or exclude it", rel)
	}
	err := create(name)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("this host takes %q for another file's name: rename or exclude it, or set TMPDIR to a case-sensitive file system", rel)
	}
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return fmt.Errorf("copy %q to the host: %w; exclude it, or set TMPDIR to a place that can hold it", rel, pathErr.Err)
	}
	return err
}

// ignored returns those of paths that the rules in the work tree ignore. Only
// directories among them have to exist.
func (w workTree) ignored(ctx context.Context, paths []string) (map[string]bool, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	// The prefix keeps a leading colon from being read as pathspec magic.
	const here = "./"
	queries := make([]string, len(paths))
	for i, rel := range paths {
		queries[i] = here + rel
	}
	ignored := map[string]bool{}
	err := w.fed(queries, "\x00").each(ctx, 0, func(query string) error {
		ignored[strings.TrimPrefix(query, here)] = true
		return nil
	}, "check-ignore", "--no-index", "-z", "--stdin")
	if saidNo(err) {
		err = nil
	}
	return ignored, err
}

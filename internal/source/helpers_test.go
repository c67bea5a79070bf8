//go:build unix

package source

import (
	"archive/tar"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
)

// lab is a working directory.
type lab struct {
	*testing.T
	warnings *strings.Builder
}

func newLab(t *testing.T) lab {
	t.Chdir(t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return lab{t, new(strings.Builder)}
}

func (l lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l lab) sh(script string) string {
	l.Helper()
	const git = `git() { command git -c user.name=Test -c user.email=test@example.invalid -c protocol.file.allow=always -c init.defaultBranch=main "$@"; }; `
	output, err := exec.Command("sh", "-ec", git+script).CombinedOutput()
	if err != nil {
		l.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (l lab) prints(script, want string) {
	l.Helper()
	if got := l.sh(script); got != want {
		l.Errorf("%s:\ngot  %q\nwant %q", script, got, want)
	}
}

// copy does as an engine would with a source, into a new directory "box".
func (l lab) copy(s spec.Source) (digest string, err error) {
	ctx := problem.WithReporter(l.Context(), problem.Reporter{Warn: func(p *problem.Problem) { l.warnings.WriteString(p.Title) }})
	tree, done, err := Host{Path: filepath.Abs}.Open(ctx, s)
	if err != nil {
		return "", err
	}
	defer done()
	l.sh("rm -rf box; mkdir box")
	err = export.PipeTar(func(archive *tar.Writer) (err error) {
		digest, err = tree.Walk(ctx, func(h *tar.Header) (io.Writer, error) { return archive, archive.WriteHeader(h) })
		return err
	}, func(archive io.Reader) error {
		unpack := exec.Command("tar", "-xpf", "-", "-C", "box")
		unpack.Stdin = archive
		return unpack.Run()
	})
	return digest, err
}

func (l lab) copied(s spec.Source) string {
	l.Helper()
	digest, err := l.copy(s)
	l.must(err)
	return digest
}

const listBox = "cd box; find . -mindepth 1 | cut -c3- | LC_ALL=C sort | xargs"

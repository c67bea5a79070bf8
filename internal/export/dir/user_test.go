//go:build unix

package dir

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-sandbox/internal/export/tartest"
)

// rerunUnprivileged reports whether it ran the test again as a user that,
// unlike root, is bound by modes.
func rerunUnprivileged(t *testing.T) bool {
	t.Helper()
	if os.Getuid() != 0 {
		return false
	}
	home, err := os.MkdirTemp("", "export-test") // t.TempDir is closed to other users.
	check(t, err)
	t.Cleanup(func() { wipe(home) })
	self, err := os.Executable()
	check(t, err)
	binary := filepath.Join(home, "test")
	write(t, binary, read(t, self))
	check(t, os.Chmod(binary, 0o755))
	check(t, os.Chmod(home, 0o777))
	cmd := exec.CommandContext(t.Context(), binary, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = home, []string{"TMPDIR=" + home, "PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("as an unprivileged user: %v\n%s", err, out)
	}
	return true
}

func TestReadOnlyDirectoriesAreReplacedKeptAndRemoved(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	spec := newSpec(t)
	b := large().with("", tartest.Dir(0o555)).with("d1", tartest.Dir(0o555)).with("sealed", tartest.Dir(0)).with("sealed/a", tartest.File("a").WithMode(0))
	exportOnce(t, b, spec)
	for _, rel := range []string{"d1/f001", "d2/f002", "added"} {
		b = b.with(rel, tartest.File("again"))
		exportOnce(t, b, spec)
		holds(t, spec, b)
	}
	exportWith(t, awkward(), from(spec, "sbx-b"), Options{})
	equal(t, holds(t, spec, b).Kept, true)
	holds(t, from(spec, "sbx-b"), awkward())
	equal(t, len(litter(spec)), 0)
}

func TestAReadOnlyDestinationCanBeCheckedButNotWritten(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	spec, b := newSpec(t), large()
	exportOnce(t, b, spec)
	check(t, os.Chmod(spec.Destination, 0o555))
	_, _, err := tryExport(t.Context(), box{"a": tartest.File("new")}, spec, Options{})
	fails(t, err, os.ErrPermission, "read-only", spec.Destination)
	holds(t, spec, b)
	equal(t, len(litter(spec)), 0)

	check(t, os.Remove(metaPath(spec, lockExt)))
	check(t, os.Chmod(filepath.Join(spec.Destination, metaDir), 0o555))
	_, err = Stage(t.Context(), b, spec, Options{})
	fails(t, err, os.ErrPermission, "read-only")
	holds(t, spec, b)
}

//go:build unix

package git

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/paths"
)

// lab is a host with a home and a temporary directory of its own, and the
// working directory. It holds origin.git, and seed, which made its one commit.
type lab struct {
	*testing.T
	dir string
}

func newLab(t *testing.T) lab {
	l := lab{t, t.TempDir()}
	t.Chdir(l.dir)
	t.Setenv("HOME", l.dir)
	t.Setenv("XDG_CONFIG_HOME", l.dir+"/.config")
	t.Setenv("TMPDIR", l.dir+"/tmp")
	t.Setenv("no_proxy", "*")
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); strings.HasPrefix(name, "GIT_") {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	l.sh(`mkdir tmp; git init -q --bare -b main origin.git; git init -q -b main seed; cd seed
		echo one >a; echo '*.log' >.gitignore; save; git remote add origin ../origin.git; git push -q origin main`)
	return l
}

// sh runs a script in which "save" commits everything.
func (l lab) sh(script string) string {
	l.Helper()
	cmd := exec.Command("sh", "-ec", "save() { git add -A; git commit -qm \"${1:-work}\"; }\n"+script)
	cmd.Env = append(inherit(nil), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_AUTHOR_NAME=Agent", "GIT_AUTHOR_EMAIL=agent@example.invalid", "GIT_COMMITTER_NAME=Agent", "GIT_COMMITTER_EMAIL=agent@example.invalid")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		l.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (l lab) prints(script, want string) {
	l.Helper()
	if got := l.sh(script); got != want {
		l.Errorf("%s:\ngot  %q\nwant %q", script, got, want)
	}
}

func (l lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l lab) fails(err error, words ...string) {
	l.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			l.Fatalf("got %v, want an error with %q", err, word)
		}
	}
}

// clone makes "box", the directory that stands for a sandbox.
func (l lab) clone(repository, ref string) {
	l.Helper()
	dir, remove, err := Clone(l.Context(), repository, ref, false)
	l.must(err)
	defer remove()
	l.must(os.RemoveAll("box"))
	l.must(os.Rename(dir, "box"))
}

func (l lab) spec(exclude ...string) export.Spec {
	return export.Spec{Origin: export.Origin{Path: l.dir + "/box"}, Exclude: exclude}
}

// box gives the sandbox a home of its own, and keeps this machine's system settings out of it.
func (l lab) box(env ...string) Sandbox {
	return Sandbox{Files: hostSource{}, Env: append([]string{"HOME=" + l.dir + "/home", "GIT_CONFIG_SYSTEM=" + l.dir + "/system", "GIT_ATTR_NOSYSTEM=1"}, env...)}
}

func (l lab) capture(exclude ...string) *Work {
	l.Helper()
	w, err := Capture(l.Context(), l.box(), l.spec(exclude...))
	l.must(err)
	l.Cleanup(w.Close)
	return w
}

func (l lab) leaves(want ...string) State {
	l.Helper()
	state, err := l.capture().Inspect(l.Context())
	l.must(err)
	if !slices.Equal(state.Left, want) {
		l.Errorf("Left = %q, want %q", state.Left, want)
	}
	return state
}

func toBranch(branch string) Target {
	return Target{Repository: "origin.git", Branch: branch, Lineage: "sbx-1"}
}

func (l lab) push(t Target, exclude ...string) string {
	l.Helper()
	commit, err := l.capture(exclude...).Push(l.Context(), t)
	l.must(err)
	return commit
}

func (l lab) holds(t Target, commit string, want bool) {
	l.Helper()
	if got, err := Holds(l.Context(), t.Repository, t.Branch, commit); err != nil || got != want {
		l.Errorf("Holds(%q, %s) = %t, %v; want %t", t.Branch, commit, got, err, want)
	}
}

// serve offers the lab's repositories on loopback, and repeats a wrong password.
func (l lab) serve(user, password string) *httptest.Server {
	program, err := exec.LookPath("git")
	l.must(err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + l.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test", "GIT_CONFIG_NOSYSTEM=1",
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch u, p, ok := r.BasicAuth(); {
		case !ok:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		case u != user || p != password:
			http.Error(w, "not welcome: "+u+" "+p+" "+r.Header.Get("Authorization"), http.StatusForbidden)
		default:
			backend.ServeHTTP(w, r)
		}
	}))
	l.Cleanup(server.Close)
	return server
}

func urlOf(server *httptest.Server, userinfo string) string {
	return "http://" + userinfo + server.Listener.Addr().String() + "/origin.git"
}

// hostSource serves the host's files as an engine serves a sandbox's.
type hostSource struct{}

func (hostSource) Stat(_ context.Context, name string) (export.FileInfo, error) {
	target, err := filepath.EvalSymlinks(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return export.FileInfo{}, paths.ErrAbsent
	}
	info, err := os.Stat(target)
	if err != nil {
		return export.FileInfo{}, err
	}
	return export.FileInfo{Path: target, Dir: info.IsDir(), Size: info.Size(), ModTime: info.ModTime()}, nil
}

func (hostSource) Open(_ context.Context, root string) (io.ReadCloser, error) {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	firstName := map[uint64]string{}
	err := filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		target, _ := os.Readlink(name)
		h, err := tar.FileInfoHeader(info, target)
		if err != nil {
			return err
		}
		h.Name = filepath.Base(root) + name[len(root):]
		h.ModTime = h.ModTime.Truncate(time.Second)
		var data []byte
		if inode := info.Sys().(*syscall.Stat_t).Ino; firstName[inode] != "" {
			h.Typeflag, h.Linkname, h.Size = tar.TypeLink, firstName[inode], 0
		} else if h.Typeflag == tar.TypeReg {
			firstName[inode] = h.Name
			data, err = os.ReadFile(name)
		}
		if err == nil {
			err = w.WriteHeader(h)
		}
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
	if err == nil {
		err = w.Close()
	}
	return io.NopCloser(&buf), err
}

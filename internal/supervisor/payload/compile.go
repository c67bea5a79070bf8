package payload

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"terraform-provider-sandbox/internal/supervisor"
)

// compile builds the embedded source with the Go on the PATH, once for each version.
func compile(ctx context.Context, program Program, arch string) ([]byte, error) {
	var cached string
	if dir, err := os.UserCacheDir(); err == nil {
		cached = filepath.Join(dir, "terraform-provider-sandbox", "supervisor-"+Version()+"-"+arch+"-"+string(program))
		if binary, err := os.ReadFile(cached); err == nil {
			return binary, nil
		}
	}
	if _, err := exec.LookPath("go"); err != nil {
		return nil, fmt.Errorf("this provider was built without its supervisor and needs Go to compile it: %w. Put Go on the PATH, or install with `make install`", err)
	}
	dir, err := os.MkdirTemp("", "sandbox-supervisor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(filepath.Join(dir, "internal", "supervisor"), supervisor.Source); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module terraform-provider-sandbox\n\ngo 1.26.0\n"), 0o600); err != nil {
		return nil, err
	}
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", "supervisor", "./internal/supervisor/"+string(program))
	build.Dir = dir
	build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOAMD64=v1", "GOFLAGS=", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the supervisor, which needs Go 1.26 or later: %w\n%s", err, output)
	}
	binary, err := os.ReadFile(filepath.Join(dir, "supervisor"))
	if err == nil && cached != "" {
		remember(cached, binary)
	}
	return binary, err
}

// remember is best effort: without a cache the next use compiles again.
func remember(name string, binary []byte) {
	if os.MkdirAll(filepath.Dir(name), 0o700) != nil {
		return
	}
	temp, err := os.CreateTemp(filepath.Dir(name), "partial-")
	if err != nil {
		return
	}
	defer os.Remove(temp.Name())
	if _, err = temp.Write(binary); err == nil {
		err = temp.Sync()
	}
	if temp.Close() == nil && err == nil {
		_ = os.Rename(temp.Name(), name)
	}
}

// Package payload gives the supervisor's binary for an engine's architecture.
package payload

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/supervisor"
)

// Version identifies the supervisor by its source, so that providers built in
// different ways from one commit share a volume.
var Version = sync.OnceValue(func() string {
	hash := sha256.New()
	for _, name := range sourceFiles() {
		data, _ := supervisor.Source.ReadFile(name)
		fmt.Fprintf(hash, "%s %d\n%s", name, len(data), data)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:6])
})

func sourceFiles() []string {
	// Neither the pattern nor an embedded file system can fail.
	names, _ := fs.Glob(supervisor.Source, "*/*.go")
	var files []string
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			files = append(files, name)
		}
	}
	return files
}

// Binary returns the supervisor for linux/arch, where arch is spelled as for GOARCH.
func Binary(ctx context.Context, arch string) ([]byte, error) {
	if arch != "amd64" && arch != "arm64" {
		return nil, fmt.Errorf("the engine's architecture is %q, and sandboxes run on amd64 and arm64 only. Use another engine", arch)
	}
	if binary, err := prebuilt.ReadFile("prebuilt/linux-" + arch); err == nil {
		return binary, nil
	}
	return compile(ctx, arch)
}

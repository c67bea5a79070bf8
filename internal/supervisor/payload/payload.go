// Package payload gives the binaries of the supervisor and the gateway for an engine's architecture.
package payload

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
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

// Program is named after its directory.
type Program string

// The programs.
const (
	Supervisor Program = "cmd"
	Gateway    Program = "gateway"
)

// Packed returns a program for linux/arch, where arch is spelled as for GOARCH, compressed with gzip.
func Packed(ctx context.Context, program Program, arch string) ([]byte, error) {
	if arch != "amd64" && arch != "arm64" {
		return nil, fmt.Errorf("the engine's architecture is %q, and sandboxes run on amd64 and arm64 only. Use another engine", arch)
	}
	// They are kept compressed, since Terraform hashes the provider at each run.
	if packed, err := fs.ReadFile(prebuilt, fmt.Sprintf("prebuilt/linux-%s-%s.gz", arch, program)); err == nil {
		return packed, nil
	}
	binary, err := compile(ctx, program, arch)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(binary) // to memory
	err = cmp.Or(err, w.Close())
	return packed.Bytes(), err
}

// Binary is Packed, unpacked.
func Binary(ctx context.Context, program Program, arch string) ([]byte, error) {
	packed, err := Packed(ctx, program, arch)
	if err != nil {
		return nil, err
	}
	binary, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(binary)
}

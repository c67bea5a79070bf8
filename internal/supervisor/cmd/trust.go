//go:build linux

package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path"
	"slices"
	"syscall"

	"terraform-provider-sandbox/internal/supervisor/policy"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// systemRoots are where the common distributions keep theirs.
var systemRoots = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// environment is this process's own, with the placeholders of the sandbox's secrets and the trust that they need.
func environment(p wire.Policy) []string {
	if p.Egress == nil || len(p.Egress.Secrets) == 0 {
		return os.Environ()
	}
	var more []string
	for _, secret := range p.Egress.Secrets {
		more = append(more, secret.Env+"="+secret.Placeholder)
	}
	bundles := map[string]string{}
	for _, name := range append(slices.Clone(p.Egress.Trust), wire.AuthorityVariable) {
		// The image's own choice of roots is kept.
		candidates := []string{os.Getenv(name)}
		if name != wire.NodeExtraRoots && name != wire.AuthorityVariable {
			candidates = append(candidates, systemRoots...)
		}
		key := fmt.Sprint(candidates)
		if bundles[key] == "" {
			bundles[key] = writeBundle(key, firstReadable(candidates), p.Egress.Authority)
		}
		if bundles[key] != "" {
			more = append(more, name+"="+bundles[key])
		}
	}
	return mergeEnv(os.Environ(), more)
}

func firstReadable(names []string) []byte {
	for _, name := range names {
		file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			roots, _ := io.ReadAll(io.LimitReader(file, 4<<20))
			return roots
		}
	}
	return nil
}

// writeBundle gives "" if it fails. It writes to memory, which any user can, and which no export or snapshot has.
func writeBundle(key string, roots []byte, authority string) string {
	name := fmt.Sprintf("/dev/shm/sandbox-roots-%d-%08x.pem", os.Getuid(), crc32.ChecksumIEEE([]byte(key)))
	if replaceFile(name, fmt.Sprintf("%s\n%s", roots, authority)) != nil {
		return ""
	}
	return name
}

// replaceFile never opens what is at name, which the sandbox may have made a fifo or a link.
func replaceFile(name, content string) error {
	temp, err := os.CreateTemp(path.Dir(name), ".sandbox-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(content)
	if err := errors.Join(err, temp.Chmod(0o644), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), name)
}

// currentEnvironment is for a helper, which has no policy at hand.
func currentEnvironment() []string {
	return environment(policy.New(wire.RecordDir, wire.Policy{}).Load())
}

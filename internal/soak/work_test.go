//go:build unix

package soak

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// The work is a tree in which every file names its version, so that a mixture of two shows.
const (
	results = "/workspace/results"

	first  = "first"
	second = "second"
	absent = "absent"

	workFiles = 30
	blobLines = 100_000
)

// writeWork puts a version in place as a whole, so that only the provider can tear it.
func writeWork(version string) string {
	return fmt.Sprintf("rm -rf next && mkdir next && for i in $(seq %[2]d); do echo %[1]s > next/$i; done && "+
		"yes %[1]s | head -n %[3]d > next/blob && : > next/only-%[1]s && rm -rf results && mv next results", version, workFiles, blobLines)
}

// versionOf names the version that a tree is, or describes it.
func versionOf(tree map[string]string) string {
	if len(tree) == 0 {
		return absent
	}
	for _, version := range []string{first, second} {
		want := map[string]string{"blob": strings.Repeat(version+"\n", blobLines), "only-" + version: ""}
		for i := range workFiles {
			want[fmt.Sprint(i+1)] = version + "\n"
		}
		if maps.Equal(tree, want) {
			return version
		}
	}
	return fmt.Sprintf("torn: %q", slices.Sorted(maps.Keys(tree)))
}

func (s *site) onHost() string { return s.versionIn("out/results") }

func (s *site) versionIn(dir string) string {
	tree := map[string]string{}
	entries, err := os.ReadDir(s.Path(dir))
	if !os.IsNotExist(err) {
		s.Must(err)
	}
	for _, entry := range entries {
		tree[entry.Name()] = s.ReadFile(dir + "/" + entry.Name())
	}
	return versionOf(tree)
}

func (s *site) inSandbox() string {
	copied := s.Docker("cp", s.Name+":"+results, "-")
	if copied.Code != 0 {
		return absent
	}
	tree := map[string]string{}
	for archive := tar.NewReader(strings.NewReader(copied.Stdout)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return versionOf(tree)
		}
		s.Must(err)
		content, err := io.ReadAll(archive)
		s.Must(err)
		if info := header.FileInfo(); info.Mode()&fs.ModeDir == 0 {
			tree[info.Name()] = string(content)
		}
	}
}

// requireWorkKept holds at every instant once the second version is written.
func (s *site) requireWorkKept() {
	s.t.Helper()
	// In this order, since a provider that outlived its Terraform may still be moving the work out.
	inSandbox, onHost := s.inSandbox(), s.onHost()
	if onHost != first && onHost != second {
		s.t.Fatalf("the export is neither the old one nor the new one: it is %s", onHost)
	}
	if inSandbox != second && onHost != second {
		s.t.Fatalf("WORK LOST: the sandbox's copy is %s and the host's is %s", inSandbox, onHost)
	}
}

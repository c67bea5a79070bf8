//go:build unix

package dir

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/export/tartest"
)

// manyFiles is 20,000 files of 1 KiB in 200 directories, some of them edited.
func manyFiles(b *testing.B, edited ...int) tartest.Raw {
	b.Helper()
	name := func(i int) string { return fmt.Sprintf("d%03d/f%05d", i/100, i) }
	tree := box{}
	for i := range 20_000 {
		tree[name(i)] = tartest.File(strings.Repeat(fmt.Sprintf("%08d", i), 128))
	}
	for _, i := range edited {
		tree[name(i)] = tartest.File("edited")
	}
	stream, err := tree.Open(b.Context(), "/work")
	check(b, err)
	data, err := io.ReadAll(stream)
	check(b, err)
	return data
}

// ones reads as data with no holes, at the cost of a copy.
type ones []byte

func (o ones) Read(p []byte) (int, error) { return copy(p, o), nil }

func BenchmarkExportOneLargeFile(b *testing.B) {
	const size = 512 << 20
	b.SetBytes(size)
	for b.Loop() {
		c := exportOnce(b, oneFile(size, ones(strings.Repeat("1", chunkSize))), newSpec(b))
		b.StopTimer()
		wipe(c.Path)
		b.StartTimer()
	}
}

func BenchmarkExportManyFiles(b *testing.B) {
	src := manyFiles(b)
	for _, format := range formats {
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				spec := newSpec(b)
				spec.Format = format
				exportOnce(b, src, spec)
			}
		})
	}
}

func BenchmarkReExport(b *testing.B) {
	for name, edited := range map[string][]int{"one file": {7}, "two far apart": {7, 19_000}} {
		b.Run(name, func(b *testing.B) {
			spec, before, after := newSpec(b), manyFiles(b), manyFiles(b, edited...)
			exportOnce(b, before, spec)
			for b.Loop() {
				exportOnce(b, after, spec)
				before, after = after, before
			}
		})
	}
}

func BenchmarkCheck(b *testing.B) {
	spec, src := newSpec(b), manyFiles(b)
	exportOnce(b, src, spec)
	for name, diff := range map[string]func(*Copy) string{
		"verify by stamp":   func(c *Copy) string { return verify(b, c, false) },
		"verify every byte": func(c *Copy) string { return verify(b, c, true) },
		"compare":           func(c *Copy) string { return compare(b, c, src, spec) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				equal(b, diff(find(b, spec)), "")
			}
		})
	}
}

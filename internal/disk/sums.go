package disk

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"path"
	"slices"

	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/spec"
)

// entrySum identifies an entry by its path, its kind and its bytes or target.
// With it the provider tells what it wrote itself, and may overwrite, from work.
type entrySum uint64

// entryHash takes a regular file's bytes, after the header that it was made from.
type entryHash struct{ hash.Hash }

func newEntryHash(name string, header *tar.Header) entryHash {
	h := entryHash{sha256.New()}
	fmt.Fprintf(h, "%q %c %q\n", name, header.Typeflag, header.Linkname)
	return h
}

func (h entryHash) sum() entrySum { return entrySum(binary.BigEndian.Uint64(h.Sum(nil))) }

func sumOfEntry(name string, header *tar.Header, content io.Reader) (entrySum, error) {
	h := newEntryHash(name, header)
	_, err := io.Copy(h, content)
	return h.sum(), err
}

// sumName is relative to the working directory, which the next sandbox in a workspace may have elsewhere.
func (w writer) sumName(name string) string {
	if paths.IsUnder(name, w.workdir()) {
		return paths.RelativeTo(name, w.workdir())
	}
	return name
}

func (w writer) sumOfFile(name string, file spec.File) entrySum {
	h := newEntryHash(w.sumName(path.Clean(name)), &tar.Header{Typeflag: tar.TypeReg})
	_, _ = io.WriteString(h, file.Content)
	return h.sum()
}

// maxSums bounds what a record holds. An entry whose sum is dropped counts as work, which is the safe side.
const maxSums = 20_000

func packSums(sums []entrySum) (packed []byte) {
	for _, sum := range sums[:min(len(sums), maxSums)] {
		packed = binary.BigEndian.AppendUint64(packed, uint64(sum))
	}
	return packed
}

func unpackSums(packed ...[]byte) map[entrySum]bool {
	sums := map[entrySum]bool{}
	for sum := range slices.Chunk(slices.Concat(packed...), 8) {
		if len(sum) == 8 {
			sums[entrySum(binary.BigEndian.Uint64(sum))] = true
		}
	}
	return sums
}

// FileSums adds files to a workspace's Contents.FileSums, so that its next sandbox can tell them from edits to them.
// It gives nil if there is nothing new.
func FileSums(doc *record.Sandbox, files map[string]spec.File, earlier []byte) []byte {
	w, known := writer{doc: doc}, unpackSums(earlier)
	var sums []entrySum
	for name, file := range files {
		if sum := w.sumOfFile(name, file); !known[sum] && paths.IsUnder(path.Clean(name), w.workdir()) {
			sums = append(sums, sum)
		}
	}
	if len(sums) == 0 {
		return nil
	}
	// The oldest come last, and are the first to be dropped.
	packed := append(packSums(sums), earlier...)
	return packed[:min(len(packed), 8*maxSums)]
}

// sumSource gives a source's digest, and the sum of each entry by its relative path.
func sumSource(ctx context.Context, tree source.Tree) (string, map[string]entrySum, error) {
	hashes := map[string]entryHash{}
	digest, err := tree.Walk(ctx, func(header *tar.Header) (io.Writer, error) {
		hashes[header.Name] = newEntryHash(header.Name, header)
		return hashes[header.Name], nil
	})
	sums := map[string]entrySum{}
	for name, hash := range hashes {
		sums[name] = hash.sum()
	}
	return digest, sums, err
}

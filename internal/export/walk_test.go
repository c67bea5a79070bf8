package export

import (
	"archive/tar"
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"terraform-provider-sandbox/internal/export/tartest"
)

func TestAStreamCutAnywhereIsAnError(t *testing.T) {
	whole := tartest.Pack(top, tartest.File("a").At("work/a"), tartest.File(strings.Repeat("b", SmallFile+1)).At("work/big"))
	for n := 0; n < len(whole); n += 256 {
		_, err := Walk(t.Context(), whole[:n], work, nil)
		fails(t, err, ErrCutStream)
	}
	lastReadSaysEOF := tartest.SourceFunc(func() (io.ReadCloser, error) {
		return io.NopCloser(iotest.DataErrReader(bytes.NewReader(whole))), nil
	})
	_, err := Walk(t.Context(), lastReadSaysEOF, work, nil)
	check(t, err)
}

func TestOversizeIsRefusedAtTheHeader(t *testing.T) {
	spec := work
	spec.MaxSize = 10
	stream := tartest.Pack(top, tartest.File("12345").At("work/a"), tartest.File("123456").At("work/b"))
	_, err := Walk(t.Context(), stream[:4*512], spec, nil)
	fails(t, err, ErrTooLarge, `"work/b"`, "max_size")

	spec.MaxSize = 11
	_, err = Walk(t.Context(), stream, spec, nil)
	check(t, err)

	_, err = Walk(t.Context(), tartest.Pack(top, tartest.File("123456").At("work/a"), tartest.Hardlink("work/a").At("work/b")), spec, nil)
	fails(t, err, ErrTooLarge)

	spec.Exclude = []string{"big"}
	_, err = Walk(t.Context(), tartest.Pack(top, tartest.File("1").At("work/a"), tartest.File(strings.Repeat("x", 99)).At("work/big")), spec, nil)
	check(t, err)
}

func TestEntriesAndNamesAreBounded(t *testing.T) {
	walk := func(entries, names int) error {
		w := newWalker(work, Earlier{}, nil)
		w.maxEntries, w.nameBudget = entries, names
		_, err := w.run(t.Context(), tartest.Pack(top, tartest.File("").At("work/aa"), tartest.Symlink("cc").At("work/bb")))
		return err
	}
	check(t, walk(3, 6))
	fails(t, walk(2, 6), ErrTooLarge, "more than 2 entries")
	fails(t, walk(3, 5), ErrTooLarge, "names")
	_, err := Walk(t.Context(), tartest.Pack(top, tartest.File("").At("work/"+strings.Repeat("n", maxPathBytes+1))), work, nil)
	fails(t, err, ErrTooLarge, "longer than")
}

func TestTheDigestIgnoresOrderTimeAndWhichNameCameFirst(t *testing.T) {
	sum := func(src Source) string {
		entries, err := Walk(t.Context(), src, work, nil)
		check(t, err)
		return Digest(entries)
	}
	later := tartest.Node{Flag: tar.TypeReg, Body: "x", Mode: 0o644, Mtime: 99, UID: 7}
	want := sum(tartest.Pack(top, tartest.File("x").At("work/a"), tartest.Hardlink("work/a").At("work/b")))
	equal(t, sum(tartest.Pack(top, later.At("work/b"), tartest.Hardlink("work/b").At("work/a"))), want)
	equal(t, sum(tartest.Pack(top, tartest.File("x").At("work/a"), tartest.Hardlink("work/a").At("work/c"))) == want, false)
}

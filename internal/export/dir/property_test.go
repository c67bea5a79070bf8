//go:build unix

package dir

import (
	"archive/tar"
	"flag"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/tartest"

	"pgregory.net/rapid"
)

// TestMain makes the properties repeatable and quick. The flags still override both.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "25")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func drawName(t *rapid.T) string {
	parts := []string{"a", "b", "0", " ", "-", ".x", "\n", `\`, "*", "日"}
	if runtime.GOOS == "linux" {
		parts = append(parts, "A", "é", "\xff")
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3).Draw(t, "name"), "")
}

func drawNode(t *rapid.T) tartest.Node {
	n := tartest.Node{
		Flag:  rapid.SampledFrom([]byte{tar.TypeReg, tar.TypeReg, tar.TypeDir, tar.TypeDir, tar.TypeSymlink, tar.TypeFifo}).Draw(t, "type"),
		Mode:  rapid.Int64Range(0, 0o7777).Draw(t, "mode"),
		UID:   rapid.IntRange(0, 2).Draw(t, "uid"),
		Mtime: rapid.Int64Range(0, 9).Draw(t, "mtime"),
	}
	switch n.Flag {
	case tar.TypeReg:
		sizes := rapid.SampledFrom([]int{0, 1, holeSize - 1, holeSize, export.SmallFile, export.SmallFile + 1})
		n.Body = strings.Repeat("\x00", sizes.Draw(t, "hole")) + rapid.String().Draw(t, "text") + strings.Repeat("\x00", sizes.Draw(t, "hole"))
	case tar.TypeSymlink:
		n.Body, n.Mode = "../"+drawName(t), 0o777
	}
	return n
}

func (b box) paths(keep func(rel string, n tartest.Node) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b)), func(rel string) bool { return !keep(rel, b[rel]) })
}

func drawNewPath(t *rapid.T, b box) string {
	parent := rapid.SampledFrom(b.paths(func(_ string, n tartest.Node) bool { return n.Flag == tar.TypeDir })).Draw(t, "parent")
	rel := path.Join(parent, drawName(t))
	for b[rel].Flag != 0 {
		rel += "+"
	}
	return rel
}

func drawBox(t *rapid.T) box {
	b := box{"first": tartest.File("1"), "second": tartest.File("2")}.complete()
	for range rapid.IntRange(0, 15).Draw(t, "entries") {
		b[drawNewPath(t, b)] = drawNode(t)
	}
	return b
}

// drawChange returns b with one change that Compare must see, and where it is.
func drawChange(t *rapid.T, b box) (box, export.Change) {
	rel := rapid.SampledFrom(b.paths(func(rel string, _ tartest.Node) bool { return rel != "" })).Draw(t, "victim")
	n := b[rel]
	switch rapid.SampledFrom([]string{"add", "remove", "mode", "content", "type"}).Draw(t, "change") {
	case "add":
		rel = drawNewPath(t, b)
		return b.with(rel, drawNode(t)), export.Change{Kind: export.Added, Path: rel}
	case "remove":
		return b.without(rel), export.Change{Kind: export.Removed, Path: rel}
	case "mode":
		if n.Flag != tar.TypeSymlink {
			return b.with(rel, n.WithMode(n.Mode^1<<rapid.IntRange(0, 11).Draw(t, "bit"))), export.Change{Kind: export.Changed, Path: rel}
		}
	case "content":
		if body := []byte(n.Body); len(body) > 0 {
			body[rapid.IntRange(0, len(body)-1).Draw(t, "offset")] ^= 0x40
			n.Body = string(body)
			return b.with(rel, n), export.Change{Kind: export.Changed, Path: rel}
		}
	}
	if n.Flag == tar.TypeReg {
		return b.with(rel, tartest.Dir(n.Mode)), export.Change{Kind: export.Changed, Path: rel}
	}
	return b.without(rel).with(rel, tartest.File("")), export.Change{Kind: export.Changed, Path: rel}
}

func property(t *testing.T, format export.Format, prop func(*rapid.T, Spec)) {
	t.Helper()
	t.Run(string(format), func(t *testing.T) {
		spec := newSpec(t)
		spec.Format = format
		rapid.Check(t, func(t *rapid.T) {
			wipe(spec.Destination)
			prop(t, spec)
		})
	})
}

func TestAnyTreeRoundTripsAndAnyChangeInTheSandboxIsSeen(t *testing.T) {
	for _, format := range formats {
		property(t, format, func(t *rapid.T, spec Spec) {
			b := drawBox(t)
			exportOnce(t, b, spec)
			c := holds(t, spec, b)
			for range 3 {
				changed, want := drawChange(t, b)
				d, err := c.Compare(t.Context(), changed, spec)
				check(t, err)
				if d.Total == 0 || d.First[0] != want {
					t.Fatalf("got %+v, want %+v first", d, want)
				}
			}
		})
	}
}

func TestAnyChangeOnTheHostIsSeen(t *testing.T) {
	for _, format := range formats {
		property(t, format, func(t *rapid.T, spec Spec) {
			b := drawBox(t)
			c := exportOnce(t, b, spec)
			victim, shown := c.Path, spec.OutputName()
			if format == export.Directory {
				shown = rapid.SampledFrom(b.paths(func(rel string, n tartest.Node) bool { return rel != "" && n.Flag != tar.TypeFifo })).Draw(t, "victim")
				victim += "/" + shown
			}
			check(t, os.Chmod(filepath.Dir(victim), 0o755))
			want := export.Changed
			switch info, how := stat(t, victim), rapid.IntRange(0, 2).Draw(t, "how"); {
			case how == 0 && info.Mode().IsRegular() && info.Size() > 0:
				tamper(t, victim)
			case how == 1:
				wipe(victim)
				want = export.Missing
			default:
				wipe(victim)
				check(t, os.Symlink("elsewhere", victim))
			}
			if got := verify(t, c, false); !strings.HasPrefix(got, want+" "+shown) {
				t.Fatalf("got %q, want %s %q first", got, want, shown)
			}
		})
	}
}

func besideLarge(b box) box {
	all := large()
	for rel, n := range b {
		all[export.Join("varied", rel)] = n
	}
	return all
}

func TestAReExportAfterAnyChangesEqualsAFreshOne(t *testing.T) {
	spec := newSpec(t)
	// Every case builds on the copy that the one before it left.
	rapid.Check(t, func(t *rapid.T) {
		b := drawBox(t)
		exportOnce(t, besideLarge(b), spec)
		b, _ = drawChange(t, b)
		exportOnce(t, besideLarge(b), spec)
		holds(t, spec, besideLarge(b))
	})
}

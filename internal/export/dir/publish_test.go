//go:build unix

package dir

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/export/tartest"

	"golang.org/x/sync/errgroup"
)

func TestSomethingForeignIsNeverTouched(t *testing.T) {
	spec := newSpec(t)
	check(t, os.MkdirAll(spec.Destination, 0o755))
	staged, err := Stage(t.Context(), box{"a": tartest.File("x")}, spec, Options{Overwrite: true})
	check(t, err)
	write(t, spec.Output(), "mine")
	_, _, err = staged.Publish(t.Context())
	fails(t, err, export.ErrForeign)

	_, err = Stage(t.Context(), nil, spec, Options{Overwrite: true}) // nil: it must not read
	fails(t, err, export.ErrForeign, spec.Output())
	equal(t, read(t, spec.Output()), "mine")

	_, notes := exportWith(t, box{"a": tartest.File("x")}, spec, Options{WroteBefore: true, Overwrite: true})
	equal(t, read(t, notes.SetAside), "mine")
}

func TestWhatIsSetAsideAndWhatIsReplaced(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(t *testing.T, next *Spec)
		why    string
	}{
		"same origin":     {func(*testing.T, *Spec) {}, ""},
		"file deleted":    {func(t *testing.T, s *Spec) { check(t, os.Remove(s.Output()+"/d0/f000")) }, ""},
		"mode changed":    {func(t *testing.T, s *Spec) { check(t, os.Chmod(s.Output()+"/d0/f000", 0o600)) }, ""},
		"output deleted":  {func(t *testing.T, s *Spec) { wipe(s.Output()); s.Origin.Sandbox = "sbx-b" }, ""},
		"another sandbox": {func(_ *testing.T, s *Spec) { s.Origin.Sandbox = "sbx-b" }, `sandbox "sbx-a"`},
		"another disk":    {func(_ *testing.T, s *Spec) { s.Origin.Disk = "disk-2" }, "earlier disk"},
		"another path":    {func(_ *testing.T, s *Spec) { s.Origin.Path, s.ReadPath = "/x/work", "/work" }, `copy of "/work"`},
		"hidden edit":     {func(t *testing.T, s *Spec) { tamper(t, s.Output()+"/d0/f000") }, "edited"},
		"file added": {func(t *testing.T, s *Spec) {
			write(t, s.Output()+"/d1/notes", "mine")
			equal(t, verify(t, find(t, *s), true), "") // and the stamp this leaves must not hide it
		}, "edited"},
		"file renamed":    {func(t *testing.T, s *Spec) { check(t, os.Rename(s.Output()+"/d0/f000", s.Output()+"/d0/x")) }, "edited"},
		"entries damaged": {func(t *testing.T, s *Spec) { check(t, os.Truncate(metaPath(*s, manifestExt), 1000)) }, "could not be checked"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, overwrite := range []bool{false, true} {
				if overwrite && tc.why == "" {
					break
				}
				spec, next := newSpec(t), large().with("d3/new", tartest.File("new"))
				exportOnce(t, large(), spec)
				tc.change(t, &spec)
				var before box
				if tc.why != "" {
					before = readOutput(t, spec.Output(), export.Directory)
				}
				_, notes := exportWith(t, next, spec, Options{Overwrite: overwrite})
				equal(t, holds(t, spec, next).Kept, false)
				if tc.why == "" || overwrite {
					equal(t, notes.SetAside, "")
					continue
				}
				equal(t, strings.Contains(notes.SetAsideWhy, tc.why), true)
				equal(t, fmt.Sprint(readOutput(t, notes.SetAside, export.Directory)), fmt.Sprint(before))
			}
		})
	}
}

func TestFindFollowsACopyThatWasSetAside(t *testing.T) {
	a, one, two := newSpec(t), box{"f": tartest.File("1")}, box{"f": tartest.File("2")}
	b := from(a, "sbx-b")
	foundEarlier := exportOnce(t, one, a)
	_, notes := exportWith(t, two, b, Options{})
	equal(t, holds(t, a, one).Path, notes.SetAside)
	equal(t, compare(t, foundEarlier, one, a), "")
	equal(t, foundEarlier.Kept, true)

	renewed, again := exportWith(t, one.with("g", tartest.File("3")), a, Options{StayAside: true})
	equal(t, renewed.Path, notes.SetAside)
	equal(t, again.SetAside, "")
	holds(t, a, one.with("g", tartest.File("3")))
	equal(t, holds(t, b, two).Kept, false)
	check(t, sha256sum(t, filepath.Dir(notes.SetAside), "work"))

	// With no kept copy to renew, it takes the output.
	c, _ := exportWith(t, one, from(a, "sbx-c"), Options{StayAside: true})
	equal(t, c.Kept, false)
}

func TestFindPrefersTheDiskThenTheOutputThenTheNewest(t *testing.T) {
	spec := newSpec(t)
	onDisk := func(disk string) Spec { s := spec; s.Origin.Disk = disk; return s }
	for _, disk := range []string{"1", "2", "3"} {
		exportWith(t, box{"f": tartest.File(disk)}, onDisk(disk), Options{})
	}
	equal(t, find(t, onDisk("1")).Origin.Disk, "1")
	equal(t, find(t, onDisk("9")).Path, spec.Output())
	wipe(spec.Output())
	_, err := Find(t.Context(), onDisk("3"))
	fails(t, err, ErrNoCopy)
	exportWith(t, box{"f": tartest.File("x")}, from(spec, "sbx-b"), Options{})
	equal(t, find(t, onDisk("9")).Origin.Disk, "2")
}

func TestFindSaysWhyThereIsNoCopy(t *testing.T) {
	spec := newSpec(t)
	_, err := Find(t.Context(), spec)
	fails(t, err, ErrNoCopy)
	onlyHolds(t, filepath.Dir(spec.Destination))

	exportOnce(t, box{"f": tartest.File("x")}, spec)
	_, err = Find(t.Context(), from(spec, "sbx-b"))
	fails(t, err, ErrNoCopy, "sbx-a")

	write(t, metaPath(spec, manifestExt), `{"version":2,"files":"many"}`)
	_, err = Find(t.Context(), spec)
	fails(t, err, manifest.ErrNewer, "upgrade")
	_, err = Stage(t.Context(), nil, spec, Options{WroteBefore: true})
	fails(t, err, manifest.ErrNewer)

	write(t, metaPath(spec, manifestExt), "rubbish")
	_, err = Find(t.Context(), spec)
	fails(t, err, manifest.ErrDamaged)

	check(t, os.Remove(metaPath(spec, manifestExt)))
	_, err = Find(t.Context(), spec)
	fails(t, err, ErrNoCopy, "no manifest")
}

func TestAReExportWritesOnlyWhatChanged(t *testing.T) {
	spec, b := newSpec(t), large()
	out := exportOnce(t, b, spec).Path
	kept, untouchedDir := stat(t, out+"/d1/f001"), stat(t, out+"/d2")
	for _, next := range []box{
		b,
		b.with("d1/f005", tartest.File("changed!")),
		b.without("d1/f005").with("d1/link", tartest.Hardlink("d0/f000")),
		b.with("d1/f005", tartest.Dir(0o700)).with("d1", tartest.Node{Flag: tar.TypeDir, Mode: 0o755, Mtime: 5}),
	} {
		exportOnce(t, next, spec)
		holds(t, spec, next)
		equal(t, os.SameFile(stat(t, out+"/d2"), untouchedDir), true)
	}
	b = b.with("d0/x", tartest.File("x")).with("d3/y", tartest.File("y"))
	exportOnce(t, b, spec)
	holds(t, spec, b)
	equal(t, os.SameFile(stat(t, out+"/d1/f001"), kept), true)
}

func TestAnEditBetweenStageAndPublishIsNeitherLostNorAdopted(t *testing.T) {
	spec, next := newSpec(t), large().with("d0/f000", tartest.File("changed!"))
	exportOnce(t, large(), spec)

	staged, err := Stage(t.Context(), next, spec, Options{})
	check(t, err)
	write(t, spec.Output()+"/notes", "mine")
	_, notes, err := staged.Publish(t.Context())
	check(t, err)
	equal(t, read(t, notes.SetAside+"/notes"), "mine")
	tamper(t, notes.SetAside+"/d1/f001") // the two copies must share no file
	holds(t, spec, next)

	staged, err = Stage(t.Context(), next, spec, Options{})
	check(t, err)
	tamper(t, spec.Output()+"/d1/f001")
	_, _, err = staged.Publish(t.Context())
	fails(t, err, errDisturbed, "export again")
	_, notes = exportWith(t, next, spec, Options{})
	equal(t, read(t, notes.SetAside+"/d1/f001"), "body 000")
	holds(t, spec, next)
}

// kill publishes on a goroutine that opts ends with runtime.Goexit. As after
// a real kill, the locks are released and nothing is cleaned up.
func kill(t *testing.T, src export.Source, spec Spec, opts Options) {
	t.Helper()
	staged, err := Stage(t.Context(), src, spec, opts)
	check(t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _, _ = staged.Publish(t.Context())
	}()
	<-done
	staged.slot.close()
}

func killAt(step string) Options {
	return Options{faults: func(s, _ string) error {
		if s == step {
			runtime.Goexit()
		}
		return nil
	}}
}

func TestAPublishInterruptedAtAnyStepLeavesTheOldOrTheNew(t *testing.T) {
	small := box{"": tartest.Dir(0o555), "a": tartest.File("old"), "d/b": tartest.File("b")}
	for name, tc := range map[string]struct {
		old        box
		sandbox    string
		format     export.Format
		noExchange bool
	}{
		"first":       {nil, "sbx-a", export.Directory, false},
		"replace":     {small, "sbx-a", export.Directory, false},
		"two renames": {small, "sbx-a", export.Directory, true},
		"set aside":   {small, "sbx-b", export.Directory, false},
		"archive":     {small, "sbx-a", export.TarGz, false},
		"one subtree": {large(), "sbx-a", export.Directory, false},
	} {
		for _, how := range []string{"killed", "failed"} {
			t.Run(name+" "+how, func(t *testing.T) {
				next := box{"a": tartest.File("new")}
				if tc.old != nil {
					next = tc.old.with("a", tartest.File("new"))
				}
				committed := false
				for n, hit := 1, "start"; hit != ""; n++ {
					oldSpec := newSpec(t)
					oldSpec.Format = tc.format
					spec := from(oldSpec, tc.sandbox)
					if tc.old != nil {
						exportOnce(t, tc.old, oldSpec)
					}
					hit = ""
					steps := 0
					opts := Options{faults: func(step, _ string) error {
						if step == "create" {
							return nil
						} else if step == "exchange outputs" && tc.noExchange {
							return errors.ErrUnsupported
						} else if steps++; steps != n {
							return nil
						}
						if hit = step; how == "killed" {
							runtime.Goexit()
						}
						return syscall.ENOSPC
					}}
					if how == "killed" {
						kill(t, next, spec, opts)
						committed = committed || hit == "sync commit"
					} else if _, _, err := tryExport(t.Context(), next, spec, opts); hit != "" {
						fails(t, err, syscall.ENOSPC, "is full")
						committed = committed || hit == "restore metadata"
					}
					t.Logf("step %d: %q", n, hit)
					if committed {
						holds(t, spec, next)
					} else if tc.old == nil {
						onlyHolds(t, spec.Destination, metaDir)
					}
					if tc.old != nil && (!committed || tc.sandbox != "sbx-a") {
						equal(t, holds(t, oldSpec, tc.old).Kept, committed)
					}
					_, err := Sweep(spec.Destination, false)
					check(t, err)
					equal(t, len(litter(spec)), 0)
				}
				equal(t, committed, true)
			})
		}
	}
}

func TestAnEditAfterAKillIsNotRolledOver(t *testing.T) {
	spec := newSpec(t)
	exportOnce(t, box{"a": tartest.File("old")}, spec)
	kill(t, box{"a": tartest.File("new")}, spec, killAt("exchange outputs"))
	write(t, spec.Output()+"/a", "edited")
	equal(t, verify(t, find(t, spec), true), "changed a")
	equal(t, read(t, spec.Output()+"/a"), "edited")
	equal(t, len(litter(spec)), 0)
}

func TestSomethingNewAtTheOutputAfterAKillCostsNoCopy(t *testing.T) {
	a := newSpec(t)
	exportOnce(t, box{"a": tartest.File("old")}, a)
	kill(t, box{"a": tartest.File("new")}, from(a, "sbx-b"), killAt("place output"))
	write(t, a.Output(), "mine")
	_, err := Find(t.Context(), a)
	fails(t, err, export.ErrForeign, "move it away")
	check(t, os.Remove(a.Output()))
	holds(t, a, box{"a": tartest.File("old")})
	holds(t, from(a, "sbx-b"), box{"a": tartest.File("new")})
}

func TestACancelledPublishKeepsTheOldCopy(t *testing.T) {
	spec, old := newSpec(t), box{"a": tartest.File("old")}
	exportOnce(t, old, spec)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, _, err := tryExport(ctx, box{"a": tartest.File("new")}, spec, Options{faults: func(step, _ string) error {
		if step == "commit" {
			cancel()
		}
		return nil
	}})
	fails(t, err, context.Canceled)
	holds(t, spec, old)
}

func TestSweepTellsLiveRunsFromDeadOnes(t *testing.T) {
	spec, b := newSpec(t), box{"a": tartest.File("x")}
	swept, err := Sweep(spec.Destination, false)
	check(t, err)
	equal(t, len(swept), 0)

	live, err := Stage(t.Context(), b, spec, Options{})
	check(t, err)
	defer live.Discard()
	kill(t, b, spec, killAt("commit"))
	kill(t, b, spec, killAt("commit")) // whose Stage sweeps the one before
	archive := spec
	archive.Format = export.TarGz
	kill(t, b, archive, killAt("place output"))

	for _, tc := range []struct {
		dryRun bool
		left   int
	}{{true, 3}, {false, 1}} {
		swept, err = Sweep(spec.Destination, tc.dryRun)
		check(t, err)
		equal(t, len(swept), 2)
		equal(t, len(litter(spec)), tc.left)
	}
	onlyHolds(t, spec.Destination, metaDir, "work.tar.gz")
	_, _, err = live.Publish(t.Context())
	check(t, err)
	holds(t, spec, b)
}

func TestConcurrentExportsLoseNoCopy(t *testing.T) {
	base := newSpec(t)
	job := func(i int) (Spec, box) {
		spec := from(base, fmt.Sprintf("sbx-%d", i))
		spec.Format = formats[i%2]
		return spec, box{"f": tartest.File(spec.Origin.Sandbox)}
	}
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() error {
			spec, b := job(i)
			_, _, err := tryExport(t.Context(), b, spec, Options{})
			_, sweepErr := Sweep(spec.Destination, false)
			return errors.Join(err, sweepErr)
		})
	}
	check(t, group.Wait())
	for i := range 8 {
		spec, b := job(i)
		holds(t, spec, b)
	}
}

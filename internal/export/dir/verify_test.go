//go:build unix

package dir

import (
	"archive/tar"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/export/tartest"
)

func TestVerifyReportsDamageAndNothingElse(t *testing.T) {
	for want, change := range map[string]func(out string){
		"": func(out string) {
			check(t, os.Chmod(out+"/d0/f000", 0o600))
			write(t, out+"/extra", "x")
		},
		"changed d0/f000": func(out string) { tamper(t, out+"/d0/f000") },
		"missing d1/f001": func(out string) { wipe(out + "/d1/f001") },
		"changed link":    func(out string) { wipe(out + "/link"); check(t, os.Symlink("d1", out+"/link")) },
		"changed sub, missing sub/a": func(out string) { // the same bytes, but behind a link
			check(t, os.Rename(out+"/sub", out+"/moved"))
			check(t, os.Symlink("moved", out+"/sub"))
		},
		"missing d0, missing d0/f000, missing d0/f004, missing d0/f008, missing d0/f012, 61 more": func(out string) { wipe(out + "/d0") },
	} {
		c := exportOnce(t, large().with("link", tartest.Symlink("d0")).with("sub/a", tartest.File("a")), newSpec(t))
		change(c.Path)
		for _, thorough := range []bool{false, true, false} {
			equal(t, verify(t, c, thorough), want)
		}
	}
}

func TestOnlyAThoroughVerifyDistrustsTheStamp(t *testing.T) {
	spec := newSpec(t)
	c := exportOnce(t, large(), spec)
	equal(t, c.Small(), false)
	s, err := openSlot(spec)
	check(t, err)
	defer s.close()
	equal(t, s.stampIsPristine(c.header), true)

	// Decay on the disk changes bytes and no metadata.
	tamper(t, c.Path+"/d0/f000")
	s.saveStamp(c.header, s.takeStamp(c.header), false)
	equal(t, verify(t, c, false), "")
	equal(t, verify(t, c, true), "changed d0/f000")
	equal(t, verify(t, c, false), "changed d0/f000")

	tamper(t, c.Path+"/d0/f000")
	equal(t, verify(t, c, false), "")
	equal(t, s.stampIsPristine(c.header), true)

	check(t, os.Truncate(metaPath(spec, manifestExt), 1000))
	_, err = c.Verify(t.Context(), false)
	fails(t, err, manifest.ErrDamaged)
}

func TestVerifyAfterTheDestinationIsGone(t *testing.T) {
	spec := newSpec(t)
	c := exportOnce(t, box{"a": tartest.File("x")}, spec)
	wipe(spec.Destination)
	equal(t, verify(t, c, false), "missing work")
}

func TestCompareLooksAtWhatTheFormatKeeps(t *testing.T) {
	tty := tartest.Node{Flag: tar.TypeChar, Major: 5}
	b := box{"a": tartest.File("x"), "b.log": tartest.File("y"), "tty": tty}
	owned, touched := tartest.File("x"), tartest.File("x")
	owned.UID, touched.Mtime, tty.Major = 7, 60, 6
	for format, ownersAndDevices := range map[export.Format]string{export.Directory: "", export.TarZst: "changed a, changed tty"} {
		spec := newSpec(t)
		spec.Format = format
		c := exportOnce(t, b, spec)
		equal(t, compare(t, c, b.with("a", touched), spec), "")
		equal(t, compare(t, c, b.with("a", owned).with("tty", tty), spec), ownersAndDevices)
		equal(t, compare(t, c, b.without("b.log").with("a", tartest.File("z")).with("c", tartest.File("")), spec), "changed a, removed b.log, added c")

		spec.Exclude = []string{"*.log"}
		equal(t, compare(t, c, b.with("b.log", tartest.File("more")), spec), "")
		spec.MaxSize = 5
		_, err := c.Compare(t.Context(), b.with("a", tartest.File(strings.Repeat("x", 6))), spec)
		fails(t, err, export.ErrTooLarge)
	}
}

func TestAHintBelongsToOnePublish(t *testing.T) {
	spec := newSpec(t)
	old := exportOnce(t, box{"a": tartest.File("1")}, spec)
	old.SetHint(t.Context(), "seen\xff")
	equal(t, find(t, spec).Hint(), "seen\xff")
	old.SetHint(t.Context(), "")
	equal(t, old.Hint(), "")

	c := exportOnce(t, box{"a": tartest.File("2")}, spec)
	old.SetHint(t.Context(), "late")
	equal(t, c.Hint(), "")
}

func TestNextExportPutsBackAModeOrATimeThatAVerifyLetPass(t *testing.T) {
	for name, alter := range map[string]func(string) error{
		"d0/f000": func(p string) error { return os.Chmod(p, 0o777) },
		"d1/f001": func(p string) error { return os.Chtimes(p, time.Time{}, time.Unix(1, 0)) },
		"d0":      func(p string) error { return os.Chmod(p, 0o777) },
	} {
		spec := newSpec(t)
		c := exportOnce(t, large(), spec)
		describe := func() string {
			info, err := os.Stat(c.Path + "/" + name)
			check(t, err)
			return fmt.Sprint(info.Mode(), info.ModTime())
		}
		exported := describe()
		check(t, alter(c.Path+"/"+name))
		equal(t, verify(t, c, false), "")
		exportOnce(t, large(), spec)
		equal(t, describe(), exported)
	}
}

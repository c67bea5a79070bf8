//go:build unix

package dir

import (
	"archive/tar"
	"testing"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/tartest"
)

// The files in testdata/v1 were written by the first release. Never rewrite
// them: users hold manifests like them, and every later release must read those.
var fixtures = []string{"testdata/v1/work.manifest", "testdata/v1/work.tar.gz.manifest"}

func fixtureBox() box {
	return box{
		"bin/run": {Flag: tar.TypeReg, Body: "#!/bin/sh\n", Mode: 0o4755, UID: 1000},
		"link":    tartest.Symlink("latin-\xe9"),
		"note":    tartest.File("keep me\n"),
		"tty\xff": {Flag: tar.TypeChar, Mode: 0o600, Major: 5},
	}
}

func TestManifestsOfTheFirstReleaseStillWork(t *testing.T) {
	spec := newSpec(t)
	spec.Exclude = []string{"**/*.tmp"}
	fresh := exportOnce(t, fixtureBox(), spec)
	write(t, metaPath(spec, manifestExt), read(t, fixtures[0]))
	equal(t, holds(t, spec, fixtureBox()).SHA256, fresh.SHA256)

	spec.Format = export.TarGz
	write(t, spec.Output(), read(t, "testdata/v1/work.tar.gz"))
	write(t, metaPath(spec, manifestExt), read(t, fixtures[1]))
	holds(t, spec, fixtureBox())
}

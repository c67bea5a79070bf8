//go:build unix

package dir

import (
	"archive/tar"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/exporttest"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

func TestConformance(t *testing.T) {
	for _, format := range formats {
		t.Run(string(format), func(t *testing.T) {
			exporttest.Run(t, func(t *testing.T) exporttest.Store { return newStore(t, format) })
		})
	}
}

func newStore(t *testing.T, format export.Format) exporttest.Store {
	s := newSpec(t)
	t.Cleanup(func() { equal(t, len(litter(s)), 0) })
	return exporttest.Store{
		Open: func(e spec.Export) export.Destination {
			e.Format = string(format)
			return Destination{Plain: export.Plain{Export: e}, Dir: func() (string, error) { return s.Destination, nil }}
		},
		Read: func(r record.Receipt) exporttest.Files {
			files := exporttest.Files{}
			for name, n := range readOutput(t, r.Output, format) {
				if n.Flag == tar.TypeReg {
					files[name] = n.Body
				}
			}
			return files
		},
		Remove: func(r record.Receipt) { check(t, os.RemoveAll(r.Output)) },
		Damage: func(r record.Receipt) {
			if !format.IsArchive() {
				r.Output = filepath.Join(r.Output, "a")
			}
			tamper(t, r.Output)
		},
		Damaged: export.StatusDamaged,
	}
}

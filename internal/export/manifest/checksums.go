package manifest

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"terraform-provider-sandbox/internal/export"
)

var checksumEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

// WriteChecksums writes what `sha256sum -c` reads, for the output called name.
func (m *Manifest) WriteChecksums(w io.Writer, name string) error {
	if !m.Format.IsArchive() && m.Files == 0 {
		// sha256sum fails on an empty list, so give it the manifest to check.
		h := sha256.New()
		if err := m.Write(h); err != nil {
			return err
		}
		return writeChecksum(w, h.Sum(nil), Beside(name, Ext))
	}
	for _, e := range m.Stored() {
		if e.Type == export.TypeFile {
			if err := writeChecksum(w, e.SHA256[:], export.Join(name, e.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

func writeChecksum(w io.Writer, sum []byte, name string) error {
	if name == "-" { // would mean standard input
		name = "./-"
	}
	mark, escaped := "", checksumEscaper.Replace(name)
	if escaped != name {
		mark = `\`
	}
	_, err := fmt.Fprintf(w, "%s%x  %s\n", mark, sum, escaped)
	return err
}

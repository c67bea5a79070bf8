package manifest

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Dir is the folder beside the outputs that describes them, and KeptDir has those that were set aside.
const (
	Dir     = ".sandbox-export"
	KeptDir = Dir + "/kept"
)

// The endings of a manifest's name, and of the file for sha256sum.
const (
	Ext          = ".manifest"
	ChecksumsExt = ".sha256"
)

// maxStem leaves room for the longest suffix in a name of 255 bytes.
const maxStem = 220

// Beside names a file that describes an output, relative to the folder that has the output.
func Beside(name, ext string) string { return Dir + "/" + Stem(name) + ext }

// Stem is what the files that describe an output are named after.
func Stem(name string) string {
	if len(name) <= maxStem {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.ToValidUTF8(name[:maxStem-17], ""), sum[:8])
}

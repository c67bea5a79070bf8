//go:build !prebuilt

package payload

import "embed"

// Empty, so that a plain `go build` never picks up a binary left by an earlier `make`.
var prebuilt embed.FS

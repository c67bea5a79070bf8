// Package supervisor holds the source of the program that is PID 1 of every
// sandbox. The program is in cmd, what it shares with the provider in wire, and
// the means to get it compiled in payload. All of it uses the standard library
// alone, so that it compiles with no network.
package supervisor

import "embed"

// Source lets a provider built by a plain `go build` compile the program on first use.
//
//go:embed cmd/*.go idle/*.go wire/*.go
var Source embed.FS

// Package supervisor holds the source of the programs that run on the engine: cmd is PID 1 of every
// sandbox, and gateway the way out of one with egress. What they share with the provider is in wire
// and egress, and the means to get them compiled in payload. All of it uses the standard library
// alone, so that it compiles with no network.
package supervisor

import "embed"

// Source lets a provider built by a plain `go build` compile the programs on first use.
//
//go:embed cmd/*.go egress/*.go files/*.go gateway/*.go idle/*.go mask/*.go policy/*.go wire/*.go
var Source embed.FS

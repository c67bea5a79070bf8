//go:build prebuilt

package payload

import "embed"

//go:embed prebuilt/linux-amd64 prebuilt/linux-arm64
var prebuilt embed.FS

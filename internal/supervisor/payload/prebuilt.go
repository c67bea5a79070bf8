//go:build prebuilt

package payload

import "embed"

//go:embed prebuilt/linux-*.gz
var prebuilt embed.FS

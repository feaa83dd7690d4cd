//go:build release

package bootstrap

import _ "embed" // for the agents

var (
	//go:embed agents/sow-agent-linux-amd64.gz
	linuxAMD64 []byte
	//go:embed agents/sow-agent-linux-arm64.gz
	linuxARM64 []byte
)

// embedded holds gzipped agents by platform.
var embedded = map[string][]byte{"linux/amd64": linuxAMD64, "linux/arm64": linuxARM64}

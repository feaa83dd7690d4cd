//go:build release

package install

import _ "embed" // for the agents

var (
	//go:embed agents/sow-agent-linux-amd64.gz
	amd64Gzip []byte
	//go:embed agents/sow-agent-linux-amd64.xz
	amd64XZ []byte
	//go:embed agents/sow-agent-linux-arm64.gz
	arm64Gzip []byte
	//go:embed agents/sow-agent-linux-arm64.xz
	arm64XZ []byte
)

var embedded = map[string]Packed{
	"linux/amd64": {Gzip: amd64Gzip, XZ: amd64XZ},
	"linux/arm64": {Gzip: arm64Gzip, XZ: arm64XZ},
}

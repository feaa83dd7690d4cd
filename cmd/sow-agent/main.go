// Command sow-agent is the remote end of sow, without the host's code. sow installs and starts it.
package main

import (
	"os"

	"github.com/sow/sow/internal/base/heap"
	"github.com/sow/sow/internal/remote/agent"
)

func main() {
	heap.Tune()
	os.Exit(agent.Main())
}

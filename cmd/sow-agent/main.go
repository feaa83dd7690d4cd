// Command sow-agent is the remote end of sow, without the host's code. sow installs and starts it.
package main

import (
	"os"

	"github.com/sow/sow/internal/agent"
	"github.com/sow/sow/internal/heap"
)

func main() {
	heap.Tune()
	os.Exit(agent.Main())
}

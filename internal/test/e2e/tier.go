package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/sandboxsim"
	"github.com/sow/sow/transport"
)

const tierVariable = "SOW_TEST_TIER"

// Tier is "text" or "calls" to have each world reach its remote through that stand-in provider.
var Tier = os.Getenv(tierVariable)

func (w *World) provider() sandboxsim.Provider {
	return sandboxsim.Provider{Dir: w.Dir + "/sandbox", FailEvery: 11, RepeatEvery: 7, Lines: true}
}

// overTier makes a command that seeds the world's remote do so over the tier, unless it names a way of its own.
func (w *World) overTier(args []string) []string {
	at := slices.Index(args, w.Remote.Root)
	if Tier == "" || at < 0 || !slices.Contains(args[:at], "seed") || slices.Contains(args, "--rsh") {
		return args
	}
	// The sandbox keeps its tools, whatever a test takes from the host.
	p, path := w.provider(), quote.Shell("PATH="+BinDir+":"+os.Getenv("PATH"))
	rsh := fmt.Sprintf("/usr/bin/env %s sandbox-sim -fail-every %d -repeat-every %d -lines -dir %s %s",
		path, p.FailEvery, p.RepeatEvery, quote.Shell(p.Dir), Tier)
	return slices.Concat(args[:at], []string{"box:" + w.Remote.Root}, args[at+1:], []string{"--rsh", rsh})
}

// Transport returns the tier's transport for the Go API, or nil if there is no tier.
func (w *World) Transport() transport.Transport {
	switch Tier {
	case "text":
		return transport.NewText(w.provider().Spawn())
	case "calls":
		calls := transport.NewCalls(w.provider().Sandbox())
		w.Cleanup(func() { Must(w, calls.Shutdown(context.Background())) })
		return calls
	}
	return nil
}

// InstallAgent puts the agent in the tier's sandbox, so that it is not among the bytes that a seed sends.
func (w *World) InstallAgent() {
	if Tier != "" {
		w.Sow(0, "agent", "install", w.provider().Home()+"/.local/state/sow/agents")
	}
}

// AwaitSandbox fails the test unless the tier's processes end, which sow itself does not wait for.
func (w *World) AwaitSandbox() {
	for deadline := time.Now().Add(time.Minute); Tier != ""; time.Sleep(20 * time.Millisecond) {
		running, err := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
		Must(w, err)
		if !bytes.Contains(running, []byte(w.provider().Dir)) {
			return
		}
		if time.Now().After(deadline) {
			w.Fatalf("a process is left in %s", w.provider().Dir)
		}
	}
}

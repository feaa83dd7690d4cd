package protocol

import (
	"github.com/sow/sow/internal/fs/tree"
)

// Watch asks for News, as soon as the remote differs from what the agent last
// told. The host's next message withdraws the request, so News may cross that.
type Watch struct {
	Scan Scan
	// Serial is repeated in the answer.
	Serial uint64
	// Now asks for an answer even if nothing differs.
	Now bool
	// Poll has the agent use no events.
	Poll bool
}

// News is all that a pull would ask before it fetches. It arrives through [Peer.TakeNews].
type News struct {
	// Turn is set if this is the report of a [Proceed], and Serial if it answers a [Watch].
	Turn    uint64
	Serial  uint64
	Welcome Welcome
	Scanned Scanned
	Health  tree.Health
}

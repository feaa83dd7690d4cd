package protocol

import (
	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/manifest"
)

// A turn is a push, a command and a pull that take one round trip together. The
// host sends the command first, and the agent holds it until it is told to proceed.

// Assume says how the host takes the remote to stand, in place of a greeting.
// If that is wrong, the channel fails with [CodeStale].
type Assume struct{ Fingerprint manifest.Hash }

// Fingerprint stands for all of a welcome that an operation decides by.
func (m Welcome) Fingerprint() manifest.Hash {
	// Each request that depends on the baseline names it.
	m.Baseline, m.HasContent = manifest.Hash{}, false
	return manifest.Sum(codec.Append(nil, codec.Message(&m)))
}

// Proceed starts the command of a turn. The zero value starts none.
type Proceed struct {
	Turn uint64
	// Report has the agent make Scan once the command has ended, and send it as News. The host's next message withdraws that.
	Report bool
	Scan   Scan
}

// Code implements codec.Value.
func (m *Proceed) Code(c *codec.Codec) {
	codec.Uint(c, &m.Turn)
	if c.Bool(&m.Report); m.Report {
		codec.Message(&m.Scan).Code(c)
	}
}

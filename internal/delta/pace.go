package delta

import (
	"context"
	"sync"
	"time"

	"github.com/sow/sow/internal/block"
)

// fastLink is the rate, in bytes a second, from which time is best spent on
// anything but compression.
const fastLink = 48e6

// pacer chooses the hardest compression that still keeps the link busy.
type pacer struct {
	peer  Peer
	local bool

	mu sync.Mutex
	// output is how many compressed bytes one worker makes a second, at each level.
	output [block.Best + 1]float64
}

func newPacer(peer Peer, local bool) *pacer {
	return &pacer{peer: peer, local: local, output: [...]float64{block.Light: 60e6, block.Default: 40e6, block.Better: 14e6, block.Best: 3e6}}
}

// link returns the rate, or 0 if it is unknown, and the bytes on their way.
func (p *pacer) link() (rate, backlog float64) {
	stats := p.peer.Stats()
	if p.local {
		stats.Rate = fastLink
	}
	return stats.Rate, float64(stats.Backlog)
}

// level returns the level for the next block, which will be sent after those in the backlog.
func (p *pacer) level() block.Level {
	rate, backlog := p.link()
	switch {
	case rate == 0:
		return block.Light
	case rate >= fastLink:
		return block.Fast
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for level := block.Best; level > block.Light; level-- {
		// A block must be ready before the link runs dry; text shrinks to about a quarter.
		lead := float64(level.Span()) / 4 / p.output[level]
		if p.output[level]*float64(workers()) >= rate && (level == block.Default || backlog/rate >= lead) {
			return level
		}
	}
	return block.Light
}

// compress is block.Compress, timed.
func (p *pacer) compress(raw []byte, level block.Level) block.Block {
	start := time.Now()
	b := block.Compress(raw, level)
	if b.Level == level && len(raw) >= level.Span()/2 {
		speed := float64(len(b.Data)) / time.Since(start).Seconds()
		p.mu.Lock()
		p.output[level] += (speed - p.output[level]) / 8
		p.mu.Unlock()
	}
	return b
}

// wait holds the sender back while enough is on its way. Running further ahead
// would only fix the level of more data before the link is known.
func (p *pacer) wait(ctx context.Context) {
	const (
		unmeasured = 768 << 10
		ahead      = 2.0 // seconds
	)
	for ctx.Err() == nil {
		if rate, backlog := p.link(); backlog <= max(unmeasured, rate*ahead) {
			return
		}
		time.Sleep(2 * time.Millisecond)
	}
}

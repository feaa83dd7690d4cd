package delta

import (
	"context"
	"sync"
	"time"

	"github.com/sow/sow/internal/block"
)

const (
	// fastLink is the rate, in bytes a second, from which time is best spent on anything but compression.
	fastLink = 48e6
	// nearby is the round trip below which a link is taken for fast until it is measured.
	nearby = 5 * time.Millisecond
	// busyLAN is the rate from which such a link is a gigabit one, held back by its ends.
	busyLAN = 16e6
)

// pacer chooses the hardest compression that still keeps the link busy.
type pacer struct {
	peer  Peer
	local bool
	// fixed, unless it is Raw, is the level of all blocks.
	fixed block.Level

	mu sync.Mutex
	// fastAt is when the link was last seen to be fast.
	fastAt time.Time
	// output is how many compressed bytes one worker makes a second, at each level.
	output [block.Best + 1]float64
}

func newPacer(s Sender) *pacer {
	return &pacer{peer: s.Peer, local: s.Local, output: [...]float64{block.Light: 60e6, block.Default: 40e6, block.Better: 18e6, block.Best: 3.5e6}}
}

// link returns the rate, or 0 if it is unknown, and the bytes on their way.
func (p *pacer) link() (rate, backlog float64) {
	// A fast link that slows for a moment most often waits for a busy core, which harder compression would only make busier.
	const benefitOfDoubt = 2 * time.Second
	stats := p.peer.Stats()
	p.mu.Lock()
	defer p.mu.Unlock()
	near := stats.RoundTrip > 0 && stats.RoundTrip < nearby
	if stats.Rate >= fastLink || near && (max(stats.Rate, stats.Burst) >= busyLAN || stats.PeerBehind) {
		p.fastAt = time.Now()
	}
	if p.local || near && stats.Rate == 0 || time.Since(p.fastAt) < benefitOfDoubt {
		stats.Rate = max(stats.Rate, fastLink)
	}
	return stats.Rate, float64(stats.Backlog)
}

// level returns the level for the next block, which will be sent after those in the backlog.
func (p *pacer) level() block.Level {
	rate, backlog := p.link()
	switch {
	case p.fixed != block.Raw:
		return p.fixed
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
		if p.output[level]*float64(Workers()) >= rate && (level == block.Default || backlog/rate >= lead) {
			return level
		}
	}
	return block.Light
}

// chainLevel returns the level at which one core keeps the link busy with a chain, or Raw if none does.
// Below Better, a chain finds nothing more than single blocks do. A change loses its history, so current has the preference.
func (p *pacer) chainLevel(current block.Level) block.Level {
	rate, backlog := p.link()
	if p.fixed != block.Raw || rate == 0 || rate >= fastLink {
		return p.fixed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if current != block.Raw && (p.output[current] >= rate || backlog >= rate/4) {
		return current
	}
	for level := block.Best; level >= block.Better; level-- {
		if p.output[level] >= rate*1.2 {
			return level
		}
	}
	return block.Raw
}

// compress runs a compressor, and times it.
func (p *pacer) compress(raw []byte, level block.Level, with func([]byte, block.Level) block.Block) block.Block {
	const telling = 512 << 10
	start := time.Now()
	b := with(raw, level)
	if b.Level == level && len(raw) >= telling {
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
		unmeasured        = 768 << 10
		ahead             = 2.0 // seconds
		shortest, longest = 2 * time.Millisecond, 50 * time.Millisecond
	)
	for ctx.Err() == nil {
		rate, backlog := p.link()
		excess := backlog - max(unmeasured, rate*ahead)
		if excess <= 0 {
			return
		}
		pause := shortest
		if rate > 0 {
			pause = min(max(time.Duration(excess/rate*float64(time.Second)), shortest), longest)
		}
		time.Sleep(pause)
	}
}

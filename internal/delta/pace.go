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
	// busyLAN is the rate from which such a link is a gigabit one, held back by its ends. No distant one has such bursts.
	busyLAN = 16e6
)

// pacer chooses the hardest compression that still keeps the link busy.
type pacer struct {
	peer  Peer
	local bool
	// fixed, unless it is Raw, is the level of all blocks.
	fixed block.Level
	// hardest is the last level to choose from.
	hardest block.Level
	*speeds
}

// speeds are what is known of this machine and its link. The senders of a fan-out learn them together.
type speeds struct {
	mu sync.Mutex
	// fastUntil is how long the link is taken for fast, whatever its rate.
	fastUntil time.Time
	// output is how many compressed bytes one worker makes a second, at each level.
	output [block.Best + 1]float64
}

func newSpeeds() *speeds {
	return &speeds{output: [...]float64{block.Light: 60e6, block.Default: 40e6, block.Better: 18e6, block.Best: 3.5e6}}
}

func newPacer(s Sender) *pacer {
	if s.Shared == nil {
		return &pacer{peer: s.Peer, local: s.Local, hardest: block.Best, speeds: newSpeeds()}
	}
	// Links that divide one uplink each look slow, and Best gains little on a shared segment's span.
	return &pacer{peer: s.Peer, local: s.Local, hardest: block.Better, speeds: s.Shared.speeds}
}

// link returns the rate, or 0 if it is unknown, and the bytes on their way.
func (p *pacer) link() (rate, backlog float64) {
	// A fast link that slows most often waits for a busy core, which harder compression would only make busier.
	const doubt, doubtOnLAN = 2 * time.Second, 10 * time.Second
	stats, now := p.peer.Stats(), time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	near := stats.RoundTrip > 0 && stats.RoundTrip < nearby
	if stats.Burst >= busyLAN || near && stats.Rate >= busyLAN {
		p.fastUntil = now.Add(doubtOnLAN)
	} else if stats.Rate >= fastLink && p.fastUntil.Sub(now) < doubt {
		p.fastUntil = now.Add(doubt)
	}
	if p.local || near && stats.Rate == 0 || now.Before(p.fastUntil) {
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
	for level := p.hardest; level > block.Light; level-- {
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

package delta

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/remote/wire"
)

const (
	// fastLink is the rate, in bytes a second, from which time is best spent on anything but compression.
	fastLink = 48e6
	// busyLAN is the burst from which a link whose rate is much lower is a fast one, held back by its ends.
	busyLAN = 16e6
	// compressing is the memory that the blocks being made may take, however many cores there are.
	compressing = 60 << 20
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
	// input is how many bytes one worker compresses a second, at each level, and ratio what is left of them.
	input [block.Best + 1]float64
	ratio float64
	// room is what is left of compressing.
	room *semaphore.Weighted
}

func newSpeeds() *speeds {
	return &speeds{room: semaphore.NewWeighted(compressing), ratio: 0.25, input: [...]float64{block.Light: 240e6, block.Default: 160e6, block.Better: 50e6, block.Best: 14e6}}
}

// output returns how many compressed bytes one worker makes a second.
func (s *speeds) output(level block.Level) float64 { return s.input[level] * s.ratio }

func newPacer(s Sender) *pacer {
	if s.Shared == nil {
		return &pacer{peer: s.Peer, local: s.Local, hardest: block.Best, speeds: newSpeeds()}
	}
	// Links that divide one uplink each look slow, and Best gains little on a shared segment's span.
	return &pacer{peer: s.Peer, local: s.Local, hardest: block.Better, speeds: s.Shared.speeds}
}

// link returns the rate, or 0 if it is unknown, and the bytes that wait for it.
func (p *pacer) link() (rate, backlog float64) {
	// A fast link that slows most often waits for a busy core, which harder compression would only make busier.
	const doubt, doubtOnLAN = 2 * time.Second, 10 * time.Second
	stats, now := p.peer.Stats(), time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	near := stats.RoundTrip > 0 && stats.RoundTrip < wire.Nearby
	if burstsFast(stats) {
		p.fastUntil = now.Add(doubtOnLAN)
	} else if stats.Rate >= fastLink && p.fastUntil.Sub(now) < doubt {
		p.fastUntil = now.Add(doubt)
	}
	backlog = max(float64(stats.Backlog)-stats.Rate*stats.RoundTrip.Seconds(), 0)
	if p.local || near && stats.Rate == 0 || now.Before(p.fastUntil) {
		stats.Rate = max(stats.Rate, fastLink)
	}
	return stats.Rate, backlog
}

// FastLink reports whether the link has proved so fast that sending content costs less than any effort to avoid that.
func (s Sender) FastLink() bool {
	stats := s.Peer.Stats()
	return s.Local || stats.Rate >= fastLink || burstsFast(stats)
}

func burstsFast(stats wire.Stats) bool {
	return stats.Burst >= fastLink || stats.Rate > 0 && stats.Burst >= max(busyLAN, 1.5*stats.Rate)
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
		// A block must wait for a worker, and still be ready before the link runs dry. If a level
		// cannot keep up, the backlog shrinks, and it takes turns with the next lighter one.
		inTime := backlog/rate >= 1.5*float64(p.span(level))/p.input[level]
		pace := p.output(level) * float64(min(int64(Workers()), compressing/level.Memory())) / rate
		// Best is worth its memory only if it is used most of the time.
		if inTime && (level < block.Best || pace >= 0.6) || pace >= 1 && level == block.Default {
			return level
		}
	}
	return block.Light
}

// span returns how much to put in a block. One that a link waits for is kept smaller, at little loss.
func (p *pacer) span(level block.Level) int {
	if p.fixed == block.Raw {
		level = min(level, block.Better)
	}
	return level.Span()
}

// chainLevel returns the level at which one core can go on with a chain before the link runs dry, or Raw if there is none.
// Below Better, a chain finds nothing more than single blocks do. A change loses its history, so current has the preference.
func (p *pacer) chainLevel(current block.Level) block.Level {
	rate, backlog := p.link()
	if p.fixed != block.Raw || rate == 0 || rate >= fastLink {
		return p.fixed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	ample := backlog >= rate/4
	switch {
	case current != block.Raw && (ample || p.output(current) >= rate):
		return current
	case p.output(block.Best) >= rate*1.2:
		return block.Best
	case ample || p.output(block.Better) >= rate*1.2:
		return block.Better
	}
	return block.Raw
}

// reserve waits until there is memory for one more block of a level. A level that the user fixed has all cores.
func (p *pacer) reserve(level block.Level) (release func()) {
	if p.fixed != block.Raw {
		return func() {}
	}
	// Whoever holds some is working, so the wait ends.
	_ = p.room.Acquire(context.Background(), level.Memory())
	return func() { p.room.Release(level.Memory()) }
}

// compress runs a compressor, and times it.
func (p *pacer) compress(raw []byte, level block.Level, with func([]byte, block.Level) block.Block) block.Block {
	const telling = 512 << 10
	start := time.Now()
	b := with(raw, level)
	if b.Level == level && len(raw) >= telling {
		speed := float64(len(raw)) / time.Since(start).Seconds()
		p.mu.Lock()
		p.input[level] += (speed - p.input[level]) / 4
		p.ratio += (float64(len(b.Data))/float64(len(raw)) - p.ratio) / 8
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

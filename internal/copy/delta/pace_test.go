package delta

import (
	"runtime"
	"testing"
	"time"

	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/remote/wire"
)

type measured struct {
	nowhere
	stats wire.Stats
}

func (m measured) Stats() wire.Stats { return m.stats }

func TestTheLevelSuitsTheLink(t *testing.T) {
	const far, near = 40 * time.Millisecond, time.Millisecond
	for name, c := range map[string]struct {
		stats wire.Stats
		want  block.Level
	}{
		"far and unmeasured":       {wire.Stats{RoundTrip: far}, block.Light},
		"near and unmeasured":      {wire.Stats{RoundTrip: near}, block.Fast},
		"gigabit":                  {wire.Stats{RoundTrip: far, Rate: 110e6}, block.Fast},
		"a LAN with busy ends":     {wire.Stats{RoundTrip: 7 * near, Rate: 6e6, Burst: 20e6}, block.Fast},
		"wireless at its limit":    {wire.Stats{RoundTrip: 3 * near, Rate: 25e6, Burst: 22e6}, block.Default},
		"about to run dry":         {wire.Stats{RoundTrip: far, Rate: 12.5e6, Backlog: 1 << 20}, block.Default},
		"with time in hand":        {wire.Stats{RoundTrip: far, Rate: 12.5e6, Backlog: 16 << 20}, block.Better},
		"slow, with time in hand":  {wire.Stats{RoundTrip: far, Rate: 2.5e6, Backlog: 4 << 20}, block.Best},
		"faster than Better keeps": {wire.Stats{RoundTrip: far, Rate: 45e6, Backlog: 16 << 20}, block.Better},
	} {
		if got := newPacer(Sender{Peer: measured{stats: c.stats}}).level(); got != c.want {
			t.Errorf("%s: level %d, want %d", name, got, c.want)
		}
	}
}

func TestTheSendersOfAFanOutLearnOfAFastLinkTogether(t *testing.T) {
	shared := NewShared(2)
	starved := newPacer(Sender{Shared: shared, Peer: measured{stats: wire.Stats{Rate: 1e6, Backlog: 4 << 20}}})
	if got := starved.level(); got != block.Better {
		t.Errorf("alone: level %d", got)
	}
	newPacer(Sender{Shared: shared, Peer: measured{stats: wire.Stats{Burst: 100e6}}}).level()
	if got := starved.level(); got != block.Fast {
		t.Errorf("together: level %d", got)
	}
}

func TestASharedSegmentIsKeptUntilAllHaveIt(t *testing.T) {
	shared, built := NewShared(3), 0
	for taken := 1; taken <= 3; taken++ {
		out, err := shared.share(&base{Path: "key"}, func() (output, error) {
			built++
			return output{message: []byte("segment")}, nil
		})
		if kept := len(shared.segments) > 0; err != nil || string(out.message) != "segment" || built != 1 || kept != (taken < 3) || kept != (shared.size > 0) {
			t.Errorf("taken %d times: built %d times, %d bytes kept, %v", taken, built, shared.size, err)
		}
	}
}

func TestManyCoresChooseNoLevelThatMemoryCannotFeed(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	p := newPacer(Sender{Peer: measured{stats: wire.Stats{Rate: 12.5e6, Backlog: 16 << 20}}})
	if got := p.level(); got != block.Better {
		t.Errorf("level %d", got)
	}
	release := p.reserve(block.Best)
	if p.room.TryAcquire(block.Best.Memory()) {
		t.Error("there is room for a second block at the best level")
	}
	if release(); !p.room.TryAcquire(compressing) {
		t.Error("the room was not given back")
	}
}

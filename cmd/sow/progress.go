package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// progress draws one line on standard error, once an operation has taken long enough to need it.
type progress struct {
	mu     sync.Mutex
	latest seed.Progress
	timer  *time.Timer
	drawn  bool
}

// meter returns the callback that draws progress, or nil if nobody is looking.
func (a *app) meter() func(seed.Progress) {
	if a.quiet || a.json || !isTerminal(os.Stderr) {
		return nil
	}
	return a.progress.update
}

func (p *progress) update(latest seed.Progress) {
	const interval = 150 * time.Millisecond
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = latest
	if p.timer == nil {
		p.timer = time.AfterFunc(interval, p.draw)
	}
}

func (p *progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	p.timer = nil
	var line string
	switch now := p.latest; now.Phase {
	case link.PhaseWaiting:
		line = "waiting for another sow command in this workspace"
	case link.PhaseSetup:
		line = "running the setup command"
	case link.PhaseGit:
		line = "carrying git objects"
	case link.PhaseSending, link.PhasePacking, link.PhaseReceiving:
		line = fmt.Sprintf("%s %3d%%  %s of %s, %d of %s", now.Phase, 100*now.Bytes/max(now.TotalBytes, 1),
			size(now.Bytes), size(now.TotalBytes), now.Files, count(now.TotalFiles, "file"))
	default:
		// ssh may be asking for a password, or a command printing.
		p.erase()
		return
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K"+line)
	p.drawn = true
}

// stop takes the line away, until the next update.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
	}
	p.timer = nil
	p.erase()
}

func (p *progress) erase() {
	if p.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	p.drawn = false
}

package report

import (
	"sync"

	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Progress tells a caller how operations go, one call at a time.
type Progress struct {
	// Tell may be nil.
	Tell func(link.Progress)
	mu   sync.Mutex
}

// Phase says that a phase with nothing to count has begun.
func (p *Progress) Phase(phase link.Phase) {
	if p.Tell != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.Tell(link.Progress{Phase: phase})
	}
}

// Meter returns the function that a transfer of changes counts its steps with, or nil.
func (p *Progress) Meter(phase link.Phase, changes []manifest.Change) func(files int, bytes int64) {
	if p.Tell == nil {
		return nil
	}
	now := link.Progress{Phase: phase}
	for _, c := range changes {
		if c.New.IsLeaf() {
			now.TotalFiles++
			now.TotalBytes += c.New.Size
		}
	}
	count := func(files int, bytes int64) {
		p.mu.Lock()
		defer p.mu.Unlock()
		now.Files = min(now.Files+files, now.TotalFiles)
		now.Bytes = min(now.Bytes+bytes, now.TotalBytes)
		p.Tell(now)
	}
	count(0, 0)
	return count
}

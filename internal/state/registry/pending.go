package registry

import (
	"path/filepath"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

var pendingFormat = durable.Format{Name: "pending", Version: 2}

// Pending is what waits for the user's word.
type Pending struct {
	// Shown has, sorted, the remote's changes that were last reported as held or in conflict.
	Shown []manifest.Change
	// Undone has the paths whose pull was undone. A watch leaves them alone until an explicit pull.
	Undone []string
	// Discarded has those of Shown that throw away this side's uncommitted work.
	Discarded []manifest.Change

	path   string
	stored record
}

// Code implements codec.Value.
func (p *Pending) Code(c *codec.Codec) {
	c.Changes(&p.Shown)
	c.Paths(&p.Undone)
	// A record of version 1 ends here.
	if !c.Decoding() || c.Remaining() > 0 {
		c.Changes(&p.Discarded)
	}
}

// Pending reads what is pending. A damaged file reads as nothing, so that held paths must be shown again.
func (l *Link) Pending() (*Pending, error) {
	p := &Pending{path: filepath.Join(l.Dir, "pending")}
	return p, p.stored.loadOptional(pendingFormat, p.path, p)
}

// Save durably stores p, if it has changed.
func (p *Pending) Save() error { return p.stored.save(pendingFormat.Write, p.path, p) }

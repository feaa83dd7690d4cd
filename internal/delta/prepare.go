package delta

import (
	"context"
	"errors"

	"github.com/sow/sow/internal/block"
	"github.com/sow/sow/internal/bufpool"
	"github.com/sow/sow/internal/wire"
	"github.com/sow/sow/manifest"
)

// Prepare compresses a first copy of Tree into the store, from where later transfers send it as it
// is. It needs only Root, Store, and a Tree with every file hashed. A file that has changed is left out.
func (s Sender) Prepare(ctx context.Context, level block.Level) error {
	s.Peer, s.Base, s.Changes = nowhere{}, manifest.Empty(), manifest.Without(manifest.Diff(nil, s.Tree), func(c manifest.Change) bool { return !c.NeedsContent() && !c.MakesDir() })
	t := s.start()
	t.pacer.fixed = level
	return t.round(ctx, s.unmoved())
}

// Foresee makes the patches for Changes ahead of a request, until ctx ends, and returns
// them for the sender that answers it. It needs what [Sender.Send] does, but no Peer.
func (s Sender) Foresee(ctx context.Context) *Shared {
	s.Foreseen = NewShared(2)
	const worthIt = 256 << 10
	var edits []int
	var size int64
	for i, c := range s.Changes {
		if c.NeedsContent() && c.Old.Kind == manifest.File && c.New.Size <= smallFile && size < sharedLimit {
			edits, size = append(edits, i), size+c.New.Size
		}
	}
	if size >= worthIt {
		s.Peer = nowhere{}
		t := s.start()
		// The request meets any failure again.
		_ = t.run(ctx, plan{patches: t.plan(edits).patches})
	}
	return s.Foreseen
}

// nowhere is the peer of a transfer that is only prepared.
type nowhere struct{}

func (nowhere) Send(_ wire.Kind, body []byte) error {
	bufpool.Put(body)
	return nil
}

func (nowhere) Recv() (wire.Kind, []byte, error) { return 0, nil, errors.ErrUnsupported }

func (nowhere) Stats() wire.Stats { return wire.Stats{} }

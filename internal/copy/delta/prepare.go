package delta

import (
	"context"
	"errors"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/manifest"
)

// Prepare compresses a first copy of Tree into the store, from where later transfers send it as it
// is. It needs only Root, Store, and a Tree with every file hashed. A file that has changed is left out.
func (s Sender) Prepare(ctx context.Context, level block.Level) error {
	s.Peer, s.Base = nowhere{}, manifest.Empty()
	s.Changes = manifest.Without(manifest.Diff(nil, s.Tree), func(c manifest.Change) bool { return !c.NeedsContent() && !c.MakesDir() })
	t := s.start()
	t.pacer.fixed = level
	return t.round(ctx, s.unmoved())
}

// nowhere is the peer of a transfer that is only prepared.
type nowhere struct{}

func (nowhere) Send(_ wire.Kind, body []byte) error {
	bufpool.Put(body)
	return nil
}

func (nowhere) Recv() (wire.Kind, []byte, error) { return 0, nil, errors.ErrUnsupported }

func (nowhere) Stats() wire.Stats { return wire.Stats{} }

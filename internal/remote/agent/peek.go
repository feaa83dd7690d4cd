package agent

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/git/githead"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
)

func (s *server) peek(ctx context.Context, m *protocol.Peek) error {
	if s.workspace == nil {
		return stale()
	}
	look := s.working
	if m.View == protocol.Committed {
		look = s.committed
	}
	entries, err := look(ctx, m.Paths)
	if err == nil && m.View == protocol.Durable {
		// A killed agent may not have flushed what was found.
		err = s.workspace.Root.SyncPaths(slices.Values(m.Paths))
	}
	if err != nil {
		return err
	}
	return s.peer.Put(protocol.KindPeek, &protocol.Peeked{Entries: entries})
}

func (s *server) working(ctx context.Context, paths []string) ([]manifest.Entry, error) {
	found, err := s.workspace.Peek(ctx, s.baseline.Tree, paths)
	entries := make([]manifest.Entry, len(paths))
	for i, path := range paths {
		entries[i] = found.At(path)
	}
	return entries, err
}

// committed returns HEAD's versions. A large one has its hash only if it could be the baseline's.
func (s *server) committed(ctx context.Context, paths []string) ([]manifest.Entry, error) {
	checkout := githead.Open(ctx, s.root)
	defer checkout.Close()
	entries := make([]manifest.Entry, len(paths))
	for i, path := range paths {
		version, err := checkout.Head(path, s.baseline.Tree.At(path).Size)
		if err != nil {
			return nil, err
		}
		entries[i] = version.Entry
	}
	return entries, nil
}

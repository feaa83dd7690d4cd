package agent

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
)

// sight is the remote as a watch saw it once.
type sight struct {
	// news lacks its diff, for which changes stands.
	news    protocol.News
	changes []manifest.Change
}

// watch answers once there is news, unless the host speaks first.
func (s *server) watch(ctx context.Context, m *protocol.Watch) error {
	if s.told == nil {
		// The first edit is not to wait for the store's index.
		s.store.Has(manifest.Hash{})
	}
	for {
		now, err := s.observe(ctx, m)
		if err != nil {
			return err
		}
		if m.Now || s.isNews(now) {
			s.told = now
			news := now.news
			news.Serial = m.Serial
			if !news.Scanned.Stale {
				news.Scanned = s.describeScan()
			}
			return s.peer.Put(protocol.KindNews, &news)
		}
		if s.peer.Await(s.due(m)) {
			return nil
		}
	}
}

// due has a signal when it is time to look again.
func (s *server) due(m *protocol.Watch) <-chan struct{} {
	if s.workspace != nil {
		return s.workspace.Watch(m.Poll).Due()
	}
	beat := make(chan struct{})
	time.AfterFunc(tree.Heartbeat, func() { close(beat) })
	return beat
}

// observe scans between two looks at the baseline, which another command's agent may move. The
// welcome comes last, so that whatever made the changes, such as a switch of branch, shows in the same news.
func (s *server) observe(ctx context.Context, m *protocol.Watch) (*sight, error) {
	err := s.openRoot()
	if err == nil {
		err = s.locked(ctx, func() error { return nil })
	}
	if err != nil {
		return nil, err
	}
	seen, workspace := new(sight), s.workspace
	scanned := workspace != nil && s.baseline.Tree.Hash == m.Scan.Baseline
	if scanned {
		watcher := workspace.Watch(m.Poll)
		options, err := s.scanOptions(&m.Scan)
		if err == nil {
			s.scanned, err = watcher.ScanDebounced(ctx, options)
		}
		if err != nil {
			return nil, err
		}
		seen.news.Health = watcher.Health()
	}
	if seen.news.Welcome, err = s.welcome(ctx); err != nil {
		return nil, err
	}
	seen.news.Scanned.Stale = !scanned || s.workspace != workspace || s.baseline.Tree.Hash != m.Scan.Baseline
	if !seen.news.Scanned.Stale {
		seen.changes = manifest.Diff(s.baseline.Tree, s.scanned)
	}
	return seen, nil
}

// isNews reports whether now differs from what the host was told, and has done since.
func (s *server) isNews(now *sight) bool {
	told := s.told
	if told == nil {
		return true
	}
	told.changes = slices.DeleteFunc(told.changes, func(c manifest.Change) bool { return s.baseline.Tree.At(c.Path).Same(c.New) })
	was, is := &told.news.Welcome, now.news.Welcome
	was.Baseline, was.HasContent = is.Baseline, is.HasContent
	if is.Generation == s.begun.Generation {
		was.Generation = is.Generation
	}
	encoded := func(news *protocol.News) []byte { return codec.Append(nil, codec.Message(news)) }
	return !slices.Equal(told.changes, now.changes) || !bytes.Equal(encoded(&told.news), encoded(&now.news))
}

package agent

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/sow/sow/internal/codec"
	"github.com/sow/sow/internal/protocol"
	"github.com/sow/sow/internal/tree"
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
	for {
		now, err := s.observe(ctx, m)
		if err != nil {
			return err
		}
		if m.Now || s.isNews(now) {
			s.told = now
			news := now.news
			if news.Serial = m.Serial; !news.Scanned.Stale {
				news.Scanned.Diff = manifest.AppendDiff(nil, s.baseline.Tree, s.scanned)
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

func (s *server) observe(ctx context.Context, m *protocol.Watch) (*sight, error) {
	seen := new(sight)
	// greet reports whether a scan of workspace, against the host's baseline, means anything.
	greet := func() (ok bool, err error) {
		seen.news.Welcome, err = s.welcome(ctx)
		seen.news.Scanned.Stale = s.workspace == nil || seen.news.Welcome.Baseline != m.Scan.Baseline
		return err == nil && !seen.news.Scanned.Stale, err
	}
	if ok, err := greet(); !ok {
		return seen, err
	}
	workspace, before := s.workspace, s.workspace.Cached()
	watcher := workspace.Watch(m.Poll)
	options, err := s.scanOptions(&m.Scan)
	if options.FollowEvents = true; err == nil {
		s.scanned, err = workspace.Scan(ctx, options)
	}
	if err != nil {
		return nil, err
	}
	seen.news.Health = watcher.Health()
	if s.scanned.Hash != before.Hash {
		// Whatever made these changes, such as a switch of branch, must show in the same news.
		if ok, err := greet(); !ok || s.workspace != workspace {
			seen.news.Scanned.Stale = true
			return seen, err
		}
	}
	seen.changes = manifest.Diff(s.baseline.Tree, s.scanned)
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
	return !slices.Equal(told.changes, now.changes) || !bytes.Equal(codec.Append(nil, &told.news), codec.Append(nil, &now.news))
}

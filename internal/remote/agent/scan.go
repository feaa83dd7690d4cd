package agent

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/manifest"
)

func (s *server) setBaseline(ctx context.Context, m *protocol.Baseline) error {
	return s.locked(ctx, func() error {
		from := manifest.Empty()
		if m.From == s.baseline.Tree.Hash {
			from = s.baseline.Tree
		} else if m.From != from.Hash {
			return nil
		}
		next, err := manifest.ApplyDiff(from, m.Diff)
		if err != nil {
			return delta.Violation(err)
		}
		s.advance(next)
		return nil
	})
}

// advance replaces the copy of the baseline. If that cannot be written, the host sends it again next time.
func (s *server) advance(next *manifest.Node) {
	if s.baseline.Advance(journal.Generation{}, next) != nil {
		s.baseline.Tree = next
	}
}

func (s *server) scanOptions(m *protocol.Scan) (tree.ScanOptions, error) {
	o := tree.ScanOptions{Rules: m.Rules, Base: s.baseline.Tree}
	o.Rules.Remote, o.Rules.Exclude = true, slices.Concat(m.Rules.Exclude, ignore.Inside(s.root, s.stateDir))
	if len(m.Named)+len(m.Wanted) == 0 {
		return o, nil
	}
	// As includes, the patterns also lead into the ignored directories that they name.
	o.Rules.Include = slices.Concat(m.Rules.Include, m.Wanted)
	wanted, err := ignore.Compile(m.Wanted)
	o.Wanted = func(path string, isDir bool) ignore.Verdict {
		switch {
		case wanted.Covers(path, isDir) || slices.ContainsFunc(m.Named, func(named string) bool { return manifest.Within(path, named) }):
			return ignore.Selected
		case isDir && slices.ContainsFunc(m.Named, func(named string) bool { return manifest.Within(named, path) }):
			return ignore.Partial
		}
		return ignore.Ignored
	}
	return o, err
}

func (s *server) scan(ctx context.Context, m *protocol.Scan) error {
	if s.workspace == nil || s.baseline.Tree.Hash != m.Baseline {
		return s.peer.Put(protocol.KindScan, &protocol.Scanned{Stale: true})
	}
	answer, err := s.scanWorkspace(ctx, m)
	if err == nil {
		err = s.peer.Put(protocol.KindScan, &answer)
	}
	if err == nil && m.Ahead {
		s.sendAhead(ctx)
	}
	return err
}

func (s *server) scanWorkspace(ctx context.Context, m *protocol.Scan) (protocol.Scanned, error) {
	s.scanned = nil
	if s.workspace == nil {
		return protocol.Scanned{Stale: true}, nil
	}
	options, err := s.scanOptions(m)
	if err != nil {
		return protocol.Scanned{}, err
	}
	if m.Ahead {
		options.Changed = s.store.Expect
	}
	// Named paths change what is selected for this scan alone, which events know nothing of.
	if m.FollowEvents && len(m.Named) == 0 {
		s.workspace.Watch(false).FollowIndex(gitsync.ReadState(ctx, s.root).IndexKey())
		options.FollowEvents = true
	}
	if s.scanned, err = s.workspace.Scan(ctx, options); err != nil {
		return protocol.Scanned{}, err
	}
	return s.describeScan(), nil
}

// describeScan tells how the last scan differs from the baseline.
func (s *server) describeScan() protocol.Scanned {
	base := s.baseline.Tree
	removals := slices.DeleteFunc(manifest.Diff(base, s.scanned), func(c manifest.Change) bool { return c.New.Kind != manifest.Absent })
	return protocol.Scanned{Diff: manifest.AppendDiff(nil, base, s.scanned), Absences: gitsync.AbsencesAt(s.root, base, s.scanned, removals)}
}

// sendAhead sends patches while the host plans. The next request stops it.
func (s *server) sendAhead(ctx context.Context) {
	stop, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() { s.ahead = s.sender(manifest.Diff(s.baseline.Tree, s.scanned)).SendAhead(ctx, stop) })
	s.stopAhead = func() {
		cancel()
		working.Wait()
	}
}

func (s *server) sender(changes []manifest.Change) delta.Sender {
	return delta.Sender{
		Peer: s.peer, Root: s.workspace.Root, Store: s.store, Base: s.baseline.Tree, Tree: s.scanned,
		Changes: changes, Scoped: true, Ahead: s.ahead,
	}
}

func (s *server) fetch(ctx context.Context, m *protocol.Fetch) error {
	changes := make([]manifest.Change, len(m.Paths))
	for i, path := range m.Paths {
		c := manifest.Change{Path: path, Old: s.baseline.Tree.At(path), New: s.scanned.At(path)}
		if c.New.Kind != manifest.File {
			return delta.Violation(errors.New("a request for a file that was not offered"))
		}
		if !c.NeedsContent() {
			c.Old = manifest.Entry{}
		}
		changes[i] = c
	}
	if s.workspace == nil {
		return stale()
	}
	manifest.Sort(changes)
	defer s.store.Refresh()
	sender := s.sender(changes)
	sender.Resume, sender.Local, s.ahead = m.Resume, m.Local, nil
	_, err := sender.Send(ctx)
	return err
}

package session

import (
	"context"
	"fmt"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Ask sends the greeting, if one is due, without waiting for the answer.
func (s *Session) Ask(ctx context.Context) error {
	peer, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	r := s.remote
	if r.welcome != nil && (r.welcome.Generation != s.Baseline.Generation || len(s.open) > 0) {
		r.welcome = nil
	}
	if r.asked || r.welcome != nil {
		return nil
	}
	r.asked = true
	return peer.Put(protocol.KindHello, &protocol.Hello{Link: s.Link.ID, Root: s.Target.Path})
}

// Greet returns how the remote stands.
func (s *Session) Greet(ctx context.Context) (*protocol.Welcome, error) {
	s.watch.greeted = true
	if r := s.remote; r != nil && r.welcome != nil && !s.Watching {
		return r.welcome, nil
	}
	if err := s.Ask(ctx); err != nil {
		return nil, err
	}
	r := s.remote
	if !r.asked {
		return r.welcome, nil
	}
	s.Report(link.Progress{Phase: "connecting"})
	welcome := new(protocol.Welcome)
	if err := r.peer.Get(protocol.KindHello, welcome); err != nil {
		return nil, err
	}
	r.asked, r.welcome, r.baseline = false, welcome, welcome.Baseline
	if r.agent != nil {
		s.Link.Platform = r.agent.Platform()
	}
	return welcome, nil
}

// SyncBaseline brings the remote's copy of the baseline up to date. It takes no round trip.
func (s *Session) SyncBaseline() error {
	if s.remote.baseline == s.Baseline.Tree.Hash {
		return nil
	}
	from, err := s.Baseline.Recent(s.remote.baseline)
	if err != nil {
		return err
	}
	return s.sendBaseline(from)
}

func (s *Session) sendBaseline(from *manifest.Node) error {
	s.remote.baseline = s.Baseline.Tree.Hash
	return s.Peer().Put(protocol.KindBaseline, &protocol.Baseline{From: from.Hash, Diff: manifest.AppendDiff(nil, from, s.Baseline.Tree)})
}

// RemoteScan is a scan of the remote that has been asked for.
type RemoteScan struct {
	s       *Session
	request protocol.Scan
	answer  *protocol.Scanned
}

// ScanOptions adjust a scan of the remote.
type ScanOptions struct {
	// Inherited are the ignore patterns from outside the workspace.
	Inherited []string
	// Named are paths to report although the rules leave them out.
	Named []string
	// Fetching means that all edited files are to be fetched next.
	Fetching bool
}

// StartScan asks for the remote's tree right behind the greeting, so that both take one round trip.
// It returns once both are answered.
func (s *Session) StartScan(ctx context.Context, o ScanOptions) (*RemoteScan, error) {
	scan := &RemoteScan{s: s, request: protocol.Scan{Rules: s.Rules(), Named: o.Named, Wanted: s.PullInclude(), Ahead: o.Fetching}}
	scan.request.Rules.Inherited = o.Inherited
	if len(s.open) > 0 || !s.Link.Stored() {
		return scan, s.Ask(ctx)
	}
	return scan, scan.ask(ctx)
}

func (r *RemoteScan) ask(ctx context.Context) error {
	r.request.Baseline, r.answer = r.s.Baseline.Tree.Hash, new(protocol.Scanned)
	if _, err := r.s.Connect(ctx); err != nil {
		return err
	}
	if r.s.Watching {
		return r.takeNews(ctx)
	}
	if r.s.remote.welcome == nil {
		if err := r.s.Ask(ctx); err != nil {
			return err
		}
	}
	if err := r.s.Peer().Put(protocol.KindScan, &r.request); err != nil {
		return err
	}
	if _, err := r.s.Greet(ctx); err != nil {
		return err
	}
	return r.s.Peer().Get(protocol.KindScan, r.answer)
}

// Tree returns the remote's tree. It asks again if the baseline has moved meanwhile.
func (r *RemoteScan) Tree(ctx context.Context) (*manifest.Node, error) {
	base := r.s.Baseline.Tree
	if r.answer == nil || r.answer.Stale || r.request.Baseline != base.Hash {
		if err := r.s.SyncBaseline(); err != nil {
			return nil, err
		}
		if err := r.ask(ctx); err != nil {
			return nil, err
		}
	}
	if r.answer.Stale {
		return nil, fault.Transient(protocol.CodeStale, "the remote's state changed during the operation", "run the same command again")
	}
	tree, err := manifest.ApplyDiff(base, r.answer.Diff)
	if err == nil && r.s.Watching {
		r.s.noteIncoming(manifest.Diff(base, tree))
	}
	return tree, delta.Violation(err)
}

// Peek returns what the remote holds at each of paths, whatever its rules say.
func (s *Session) Peek(paths []string) ([]manifest.Entry, error) {
	var answer protocol.Peeked
	if err := s.Peer().Call(protocol.KindPeek, &protocol.Peek{Paths: paths}, &answer); err != nil {
		return nil, err
	}
	if len(answer.Entries) != len(paths) {
		return nil, delta.Violation(fmt.Errorf("%d entries for %d paths", len(answer.Entries), len(paths)))
	}
	return answer.Entries, nil
}

// PathsOf returns the paths of changes.
func PathsOf(changes []manifest.Change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}

package client

import (
	"context"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
)

// Scan is a scan of the remote. It is made when it is first asked for.
type Scan struct {
	remote  *Remote
	request protocol.Scan
	answer  *protocol.Scanned
}

// Scan returns a scan that has not been asked for yet. The request's baseline is filled in then.
func (r *Remote) Scan(request protocol.Scan) *Scan { return &Scan{remote: r, request: request} }

// Ask sends the request right behind the greeting, so that both take one round trip. It returns once both are answered.
func (s *Scan) Ask(ctx context.Context) (err error) {
	r := s.remote
	s.request.Baseline = r.Baseline.Tree.Hash
	if r.UseNews {
		s.answer, err = r.scanByNews(ctx, s.request)
		return err
	}
	if s.answer, err = r.scanByReport(s.request); s.answer != nil || err != nil {
		return err
	}
	if err := r.behindGreeting(ctx, func() error { return r.Peer().Put(protocol.KindScan, &s.request) }); err != nil {
		return err
	}
	s.answer = new(protocol.Scanned)
	return r.Peer().Get(protocol.KindScan, s.answer)
}

// Tree returns the remote's tree. It asks again if the baseline has moved meanwhile.
func (s *Scan) Tree(ctx context.Context) (*manifest.Node, error) {
	r := s.remote
	base := r.Baseline.Tree
	if s.answer == nil || s.answer.Stale || s.request.Baseline != base.Hash {
		if err := r.SyncBaseline(); err != nil {
			return nil, err
		}
		if err := s.Ask(ctx); err != nil {
			return nil, err
		}
	}
	if s.answer.Stale {
		return nil, fault.Transient(protocol.CodeStale, "the remote's state changed during the operation", "run the same command again")
	}
	r.Welcome.Absences = s.answer.Absences
	tree, err := manifest.ApplyDiff(base, s.answer.Diff)
	if err == nil && r.UseNews {
		r.incoming = manifest.Diff(base, tree)
	}
	return tree, delta.Violation(err)
}

// Incoming returns the remote's change at path, if news has told of one that still waits.
func (r *Remote) Incoming(path string) (manifest.Change, bool) {
	i, ok := manifest.Search(r.incoming, path)
	if !ok {
		return manifest.Change{}, false
	}
	c := r.incoming[i]
	return c, r.Baseline.Tree.At(path).Same(c.Old)
}

package agent

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/cache"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
)

func (s *server) push(ctx context.Context, m *protocol.Push) error {
	problems, err := s.takePush(ctx, m)
	for i := 0; i < len(m.Git) && err == nil; i++ {
		err = gitsync.Serve(ctx, s.peer.Git(), s.root, m.Git[i])
	}
	if err != nil || len(problems) > 0 {
		return err
	}
	return s.runTurn(ctx, &m.Then)
}

// takePush makes a push's changes, answers it, and returns the problems that it named.
func (s *server) takePush(ctx context.Context, m *protocol.Push) ([]delta.Problem, error) {
	base := s.baseline.Tree
	if s.workspace == nil || base.Hash != m.Baseline {
		return nil, stale()
	}
	if !manifest.ValidMoves(base, m.Moves) {
		return nil, delta.Violation(errors.New("an impossible move"))
	}
	release, err := s.fence(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	txn := s.workspace.Begin(tree.TxnOptions{Tag: s.link, Direct: s.begun.Seeding})
	shards := &shardDownloads{outcomes: make([]cache.Outcome, m.Shards)}
	next, problems, err := s.receive(ctx, txn, m, shards)
	// The sweep comes first: once the host has its answer, no staged file is left.
	txn.Close(err)
	s.store.Refresh()
	if err != nil {
		return nil, err
	}
	return problems, s.locked(ctx, func() error {
		// The host need not wait for these: the copy of the baseline is only a cache.
		defer s.tidyKeptAfterChange()
		defer s.advance(next)
		return s.peer.Put(protocol.KindPush, &protocol.Pushed{Problems: problems, Baseline: next.Hash, Shards: shards.outcomes})
	})
}

// shardDownloads are those of one push. Each fills in its outcome once it has been read.
type shardDownloads struct {
	downloader cache.Downloader
	outcomes   []cache.Outcome
}

type shard struct {
	cache.NumberedTicket
	of *shardDownloads
}

func (d *shardDownloads) newShard() delta.Archive { return &shard{of: d} }

func (s *shard) Code(c *codec.Codec) {
	s.NumberedTicket.Code(c)
	c.Require(s.Number < len(s.of.outcomes))
}

func (s *shard) Read(ctx context.Context, offer func(string, io.Reader) bool) {
	s.of.outcomes[s.Number] = s.of.downloader.Shard(ctx, s.Ticket, offer)
}

// receive stages and commits a push, and returns the baseline that follows.
func (s *server) receive(ctx context.Context, txn *tree.Txn, m *protocol.Push,
	shards *shardDownloads) (next *manifest.Node, problems []delta.Problem, err error) {
	base := s.baseline.Tree
	blobs := gitsync.OpenBlobs(ctx, s.root)
	defer blobs.Close()
	receiver := delta.Receiver{
		Peer: s.peer, Root: s.workspace.Root, Store: s.store, Base: base, Sink: txn, Shared: true,
		Admit:    func(offer delta.Item) (delta.Item, bool) { return offer, !tree.Reserved(offer.Path) },
		Sources:  []delta.Source{blobs, &siblings{stateDir: s.stateDir, own: s.link}},
		Archives: m.Shards, NewArchive: shards.newShard,
	}
	txn.Expect(m.Count)
	s.store.Expect(m.Bytes)
	var whole []manifest.Move
	var moved []manifest.Change
	var copies []delta.Item
	for _, move := range m.Moves {
		if txn.Move(base, move) {
			whole, moved = append(whole, move), append(moved, move.Changes(base)...)
			continue
		}
		for _, c := range move.Changes(base) {
			if c.NeedsContent() {
				copies = append(copies, delta.Item{Change: c})
			} else {
				txn.Add(delta.Item{Change: c})
			}
		}
	}
	if problems, err = receiver.Receive(ctx, copies); err != nil {
		return nil, nil, err
	}
	err = s.locked(ctx, func() error {
		if err := s.expect(s.begun.Generation); err != nil {
			return err
		}
		wasBaseline := s.workspace.Cached().Hash == base.Hash
		var outcome tree.Outcome
		err := s.withKeeper(m.Keeping, func(keeper tree.Keeper) (err error) {
			txn.Keeper = keeper
			outcome, err = txn.Commit(ctx)
			return err
		})
		if err == nil && s.begun.Seeding {
			err = s.mark(s.begun.Generation, false)
		}
		if err != nil {
			return err
		}
		problems = slices.Concat(problems, outcome.Problems, unmoved(base, whole, outcome.Problems))
		if cached := s.workspace.Cached(); wasBaseline && len(problems) == 0 && len(whole) == 0 {
			// The hash cache has had the same changes.
			next = cached.Carried()
		} else {
			changes := append(outcome.Changes(), moved...)
			if len(moved) > 0 {
				manifest.Sort(changes)
			}
			next = manifest.ApplyLike(base, cached, delta.Accepted(changes, problems))
		}
		return nil
	})
	return next, problems, err
}

// unmoved returns a problem for all that stays behind in the directories whose moves failed.
func unmoved(base *manifest.Node, moves []manifest.Move, problems []delta.Problem) (left []delta.Problem) {
	for _, m := range moves {
		i := slices.IndexFunc(problems, func(p delta.Problem) bool { return p.Path == m.From })
		if i < 0 {
			continue
		}
		for path := range base.Find(m.From).All() {
			problem := problems[i]
			problem.Path = m.From + "/" + path
			left = append(left, problem)
		}
	}
	return left
}

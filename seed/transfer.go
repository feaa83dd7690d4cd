package seed

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/heap"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/transport"
)

// transfer sends changes as one generation, and commits those that the remote made.
// With shared, all content is offered by reference first.
func (p *pusher) transfer(ctx context.Context, changes []manifest.Change, shared bool) ([]delta.Problem, error) {
	base, seeding := p.Baseline.Tree, p.standing.Seeding
	sender := delta.Sender{
		Peer: p.Remote.Peer(), Root: cmp.Or(p.root, p.Host.Tree.Root), Store: p.Host.Store, Base: base, Tree: p.local,
		Attrs: p.attrs(seeding), Resume: p.standing.Leftovers, Local: p.Target.Kind == transport.Local,
		Progress: p.Progress.Meter(link.PhaseSending, changes), Shared: p.FanOut.Segments(),
	}
	// Taking files out of a large pack is slower than a fast link.
	const largePack = 32 << 20
	fromGit := !seeding || p.git.Cached || !sender.FastLink() || p.local.Totals().Bytes < largePack
	shards := p.offerShards(ctx, changes)
	if len(shards.objects) > 0 {
		var stopUploads func()
		sender.Archives, stopUploads = p.cache.Stream(ctx, shards.objects)
		defer stopUploads()
	}
	sender.Likely = func(c manifest.Change) bool {
		return shared || shards.paths[c.Path] || fromGit && p.git.Implied(c.Path)
	}
	if seeding && !p.standing.Fresh {
		changes = p.withArrived(changes)
	}
	var rest []manifest.Change
	sender.Changes = changes
	sender.Moves, rest = p.moves(base, changes)
	size := manifest.ContentSize(rest)
	p.Host.Store.Expect(size)
	// The log and the intent wait for the disk together.
	var keeping protocol.Keeping
	var logging errgroup.Group
	// An unfinished seed replaces only what it wrote itself.
	if !seeding {
		logging.Go(func() (err error) {
			keeping, err = p.keep(rest)
			return err
		})
	}
	if err := cmp.Or(p.begin(&sender), logging.Wait()); err != nil {
		return nil, err
	}
	var pinning sync.WaitGroup
	defer pinning.Wait()
	if shared || len(shards.paths) > 0 || fromGit && p.implied() {
		pins := slices.DeleteFunc(slices.Clone(changes), func(c manifest.Change) bool { return !sender.Likely(c) })
		pinning.Go(func() { p.Host.Pin(pins) })
	}
	// The command of a turn need not wait for the answer, unless git or secrets have yet to follow.
	var then protocol.Proceed
	if !p.carried && len(p.Link.Settings.Secrets) == 0 {
		then = session.TurnOf(ctx).WithPush(p.Operation)
	}
	request := protocol.Push{Baseline: base.Hash, Moves: sender.Moves, Count: len(rest), Bytes: size, Keeping: keeping, Then: then}
	request.Shards, request.Git = len(shards.objects), p.git.FinishEarly()
	if err := p.Remote.Peer().Put(protocol.KindPush, &request); err != nil {
		return nil, err
	}
	unsent, err := sender.Send(ctx)
	if p.lazy {
		p.Host.Tree.Reseal(p.local)
	}
	if !p.FollowsEvents {
		// While the remote flushes.
		p.Host.Tree.Save()
	}
	if err != nil {
		return nil, err
	}
	if seeding {
		heap.Release()
	}
	// Made while the remote commits, for the usual case that all goes well.
	var next *manifest.Node
	if len(unsent) == 0 {
		next = p.after(changes)
	}
	var answer protocol.Pushed
	if err := p.Remote.Peer().Get(protocol.KindPush, &answer); err != nil {
		return nil, err
	}
	if len(shards.objects) > 0 {
		p.cache.Report(ctx, shards.objects, answer.Shards)
	}
	if len(answer.Problems) == 0 {
		session.TurnOf(ctx).StartedBy(p.Operation, then)
	}
	problems := known(changes, append(unsent, answer.Problems...))
	accepted := slices.DeleteFunc(delta.Accepted(changes, problems), func(c manifest.Change) bool { return c.Old.Same(c.New) })
	if next == nil || len(problems) > 0 {
		next = p.after(accepted)
	}
	p.Result.Record(accepted, nil)
	p.standing.Fresh = false
	if err := p.Ledger.CommitPush(next, accepted, answer.Baseline); err != nil {
		return nil, err
	}
	return problems, p.git.Collect()
}

// after returns the baseline with changes made. After a whole first copy that is the local tree, which spares the memory of a second.
func (p *pusher) after(changes []manifest.Change) *manifest.Node {
	if len(p.Baseline.Tree.Children) == 0 {
		if carried := p.local.Carried(); carried.Totals().Entries == len(changes) {
			return carried
		}
	}
	return manifest.ApplyLike(p.Baseline.Tree, p.local, changes)
}

// begin writes the intent. The changes of a lazy scan join it as their hashes become known.
func (p *pusher) begin(sender *delta.Sender) error {
	intent := registry.Intent{Changes: sender.Changes}
	if p.lazy {
		sender.Hashed = p.Ledger.Intend
		intent.Changes = nil
		for _, c := range sender.Changes {
			if c.New.Kind != manifest.File || !c.New.Hash.IsZero() {
				intent.Changes = append(intent.Changes, c)
			}
		}
	}
	if err := p.Remote.SyncBaseline(); err != nil {
		return err
	}
	if p.standing.Fresh {
		// Claiming the remote began a generation already.
		return p.Ledger.Intend(intent.Changes)
	}
	return p.Ledger.Begin(intent)
}

// withArrived adds the paths that an interrupted seed made, which may still be without their modes and times.
func (p *pusher) withArrived(changes []manifest.Change) []manifest.Change {
	for path, n := range p.Baseline.Tree.Where(func(n *manifest.Node) bool { return n.Kind != manifest.Symlink }) {
		if p.local.At(path).Same(n.Value()) {
			changes = append(changes, manifest.Change{Path: path, Old: n.Value(), New: n.Value()})
		}
	}
	manifest.Sort(changes)
	return changes
}

// known returns, once each and in order, the problems that are about one of the changes.
func known(changes []manifest.Change, problems []delta.Problem) []delta.Problem {
	problems = slices.DeleteFunc(problems, func(p delta.Problem) bool {
		_, ok := manifest.Search(changes, p.Path)
		return !ok
	})
	slices.SortStableFunc(problems, func(a, b delta.Problem) int { return manifest.ComparePaths(a.Path, b.Path) })
	return slices.CompactFunc(problems, func(a, b delta.Problem) bool { return a.Path == b.Path })
}

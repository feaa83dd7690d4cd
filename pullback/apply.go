package pullback

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// apply makes an edit: intent, new generation, stage, keep, rename, baseline.
// An edit with a source is an undo or a restore, which the remote has no part in.
func (p *puller) apply(ctx context.Context, e edit, operation *undo.Operation) (err error) {
	if len(e.writes) == 0 && operation.Kind == "pull" {
		if p.Host.Tree.HasLeftovers(p.Link.ID) {
			p.Host.Tree.Sweep(p.Link.ID)
		}
		return p.advance(e.baseline, e)
	}
	// An undo or a restore copies, since it keeps all that it removes.
	renames, staged := []tree.Rename(nil), e.writes
	if e.source == nil {
		renames, staged = p.Host.Tree.Renames(e.writes)
	}
	// The other operations write what the user has named, and a full disk stops them while they stage it.
	if operation.Kind == "pull" {
		if err := p.checkSpace(staged); err != nil {
			return err
		}
	}
	intent := registry.Intent{Local: true, Changes: e.baseline, Writes: e.writes, Operation: operation.ID}
	if e.source != nil {
		err = p.Ledger.BeginOffline(intent)
	} else {
		err = p.Ledger.Begin(intent)
	}
	if err != nil {
		return err
	}
	operation.Writes, operation.Baseline, operation.Renamed = e.writes, e.baseline, e.renamed
	operation.Counts = report.Counts(e.writes, e.mergedPaths())
	keeper, err := p.Undo.Keeper(operation)
	if err != nil {
		return err
	}
	defer keeper.Close()
	if err := p.save(keeper, operation.Saved); err != nil {
		return err
	}
	resume := p.Host.Tree.HasLeftovers(p.Link.ID)
	txn := p.Host.Tree.Begin(tree.TxnOptions{Tag: p.Link.ID, Keeper: keeper})
	defer func() { txn.Close(err) }()
	txn.Rename(renames)
	problems, err := p.stage(ctx, txn, e, staged, resume)
	if err != nil {
		return err
	}
	outcome, err := txn.Commit(ctx)
	if err != nil {
		return err
	}
	p.Host.Tree.SaveMeanwhile()
	problems = append(problems, outcome.Problems...)
	writes, baseline := made(e.writes, problems, outcome.Emptied), made(e.baseline, problems, outcome.Emptied)
	p.report(problems, e)
	p.Result.Record(slices.DeleteFunc(slices.Clone(writes), func(c manifest.Change) bool {
		return c.RemovesDir() && slices.Contains(problems, delta.Problem{Path: c.Path, Trouble: delta.Occupied})
	}), e.mergedPaths())
	if len(writes) < len(e.writes) || len(outcome.Emptied) > 0 {
		operation.Counts = p.Result.Counts
		if err := p.Undo.Narrow(operation, writes, baseline); err != nil {
			return err
		}
	}
	if e.source != nil {
		return p.Ledger.AdvanceOffline(baseline)
	}
	return p.advance(baseline, e)
}

// checkSpace refuses writes that cannot fit. The old versions stay, as undo data, so they free nothing.
func (p *puller) checkSpace(writes []manifest.Change) error {
	needed := manifest.ContentSize(writes)
	free, err := p.Host.Tree.Root.Free()
	if err != nil || p.Yes || needed <= free {
		return err
	}
	message := fmt.Sprintf("the pull needs %s, and the disk has %s free; nothing was changed",
		humanize.Bytes(uint64(needed)), humanize.Bytes(uint64(free)))
	return fault.Transient("disk_full", message, "free some space, or pull fewer paths; if the files are sparse, add --yes")
}

// made returns the sorted changes as far as they came. A path that was only emptied counts as removed, so undo keeps its old version.
func made(changes []manifest.Change, problems []delta.Problem, emptied []string) []manifest.Change {
	accepted := delta.Accepted(slices.Clone(changes), problems)
	for _, path := range emptied {
		if i, ok := manifest.Search(changes, path); ok {
			accepted = append(accepted, manifest.Change{Path: path, Old: changes[i].Old})
		}
	}
	if len(emptied) > 0 {
		manifest.Sort(accepted)
	}
	return accepted
}

func (p *puller) report(problems []delta.Problem, e edit) {
	first := len(p.Result.Problems)
	p.Result.Troubles(problems)
	for i := first; i < len(p.Result.Problems) && e.source != nil; i++ {
		switch problem := &p.Result.Problems[i]; problem.Cause {
		case link.Conflict:
			problem.Cause = link.Edited
		case link.Unstable:
			problem.Cause, problem.Detail = link.Unreadable, "its saved copy is missing or damaged"
		default:
		}
	}
}

// advance commits changes to the baseline. Those that no write brought have their content only in the workspace so far.
func (p *puller) advance(changes []manifest.Change, e edit) error {
	p.Host.Pin(slices.DeleteFunc(slices.Clone(changes), func(c manifest.Change) bool {
		_, written := manifest.Search(e.writes, c.Path)
		return written
	}))
	return p.Ledger.Advance(changes)
}

// save keeps previewed remote versions as undo data.
func (p *puller) save(keeper *undo.Keeper, versions []manifest.Change) error {
	for _, c := range versions {
		content, err := p.previews.open(c.New)
		if err != nil {
			return changedMeanwhile(c.Path)
		}
		err = keeper.Save(c, content)
		_ = content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// stage gets the content of some of e's writes: what is at hand first, and the rest from the remote.
func (p *puller) stage(ctx context.Context, txn *tree.Txn, e edit, writes []manifest.Change, resume bool) ([]delta.Problem, error) {
	cursor := p.Host.Tree.Root.Cursor()
	defer cursor.Close()
	inGit := p.committedContent()
	defer inGit.Close()
	receiver := newReceiver(p.Operation, txn)
	receiver.Progress = p.Progress.Meter(link.PhaseReceiving, writes)
	var items, near []delta.Item
	for _, c := range writes {
		item := delta.Item{Change: c, Attrs: e.attrs[c.Path]}
		content, merged := e.merged[c.Path]
		switch {
		case !c.NeedsContent():
			txn.Add(item)
		case merged:
			if err := txn.Put(cursor, item, content); err != nil {
				return nil, err
			}
		case e.source != nil || c.Old.Kind != manifest.File || p.previews.has(c.New.Hash) || inGit.Has(c.Path):
			near = append(near, item)
		default:
			items = append(items, item)
		}
	}
	local := receiver
	local.Sources = []delta.Source{p.previews, inGit}
	if e.source != nil {
		// A file that was renamed and edited since has its old version only in the store.
		local.Sources, local.Shared = []delta.Source{e.source}, true
	}
	missing, problems, err := local.Resolve(ctx, slices.Clone(near))
	if err != nil {
		return nil, err
	}
	for _, item := range near {
		if _, ok := slices.BinarySearchFunc(missing, item.Path, manifest.ComparePaths); ok && e.source != nil {
			problems = append(problems, delta.Problem{Path: item.Path, Trouble: delta.Unstable})
		} else if ok {
			items = append(items, item)
		}
	}
	switch {
	case e.source != nil:
		return problems, nil
	case len(items) == 0:
		// The local tree must not change before the remote's new generation is durable.
		return problems, p.Remote.Peer().Call(protocol.KindPing, protocol.Empty, protocol.Empty)
	}
	slices.SortFunc(items, func(a, b delta.Item) int { return manifest.ComparePaths(a.Path, b.Path) })
	unfetched, err := fetch(ctx, p.Operation, receiver, items, resume)
	return append(problems, unfetched...), err
}

package gitsync

import (
	"context"
	"slices"
	"strconv"

	"github.com/sow/sow/link"
)

// InventoryOptions adjust [Link.Inventory].
type InventoryOptions struct {
	// Nested also looks for repositories that the link does not carry, which takes a walk of the remote's whole tree.
	Nested bool
}

// Inventory lists the work in the remote's repositories, the workspace's own first. It takes one
// round trip, fetches nothing and changes nothing, and works while the link is blocked or carries only files.
func (l *Link) Inventory(ctx context.Context, options InventoryOptions) ([]link.GitWork, error) {
	if _, ok := l.Remote.own(""); !l.Remote.HasGit || !ok && !options.Nested {
		return nil, nil
	}
	q := census{nested: options.Nested, snapshot: l.Memory.Mode == ModeSnapshot}
	pairs := map[string]pair{}
	for _, local := range l.Local.Repos {
		if !l.SharesHistory() || local.Path != "" && !l.Memory.knows(local.Path) {
			continue
		}
		p, err := l.openPair(ctx, local)
		if err != nil {
			return nil, err
		}
		haves, err := l.commonTips(ctx, p)
		if err != nil {
			return nil, err
		}
		pairs[local.Path] = p
		q.carried = append(q.carried, knownCommits{local.Path, distinct(append(haves, local.Head)...)})
	}
	var a holdings
	if err := l.ask(header{verb: verbInventory}, &q, &a); err != nil {
		return nil, err
	}
	works := make([]link.GitWork, len(a))
	for i, h := range a {
		var err error
		if p, carried := pairs[h.path]; carried {
			works[i], err = h.describe(func(t tip) (link.GitBranch, error) { return p.measure(ctx, t) }, p.memory.staged)
			if err == nil {
				works[i].Behind, err = p.behind(ctx, h.head)
			}
		} else {
			works[i], err = h.describe(func(t tip) (link.GitBranch, error) { return t.unshared(), nil }, nil)
			works[i].Nested = h.path != ""
		}
		if err != nil {
			return nil, err
		}
	}
	return works, nil
}

// describe puts h in public terms. shared is what both sides last had staged.
func (h holding) describe(measure func(tip) (link.GitBranch, error), shared []change) (work link.GitWork, err error) {
	work = link.GitWork{Path: link.Path(h.path), Stashes: h.stashes, Unreadable: h.unreadable}
	if work.GitBranch, err = measure(h.head); err != nil {
		return work, err
	}
	for _, path := range h.dirty {
		work.Uncommitted = append(work.Uncommitted, link.Path(under(h.path, path)))
	}
	for _, ch := range h.stagedOnly {
		if !slices.ContainsFunc(shared, func(ours change) bool { return ours.to == ch.to }) {
			work.Staged = append(work.Staged, link.Path(under(h.path, ch.path)))
		}
	}
	for _, t := range h.branches {
		branch, err := measure(t)
		if err != nil {
			return work, err
		}
		if branch.Ahead > 0 {
			work.Branches = append(work.Branches, branch)
		}
	}
	for _, tree := range h.worktrees {
		branch, err := measure(tree.head)
		if err != nil {
			return work, err
		}
		work.Worktrees = append(work.Worktrees, link.GitWorktree{Path: link.Path(tree.path), GitBranch: branch, Uncommitted: tree.dirty})
	}
	return work, nil
}

// unshared measures a tip of a repository that has no counterpart here.
func (t tip) unshared() link.GitBranch {
	return link.GitBranch{Branch: t.branch, Commit: t.head, Ahead: len(t.fresh), Unfetched: len(t.fresh)}
}

// reached returns the commits of t's history that are here, from which all others that are here can be reached.
func (p pair) reached(ctx context.Context, t tip) (here []string, unfetched int, err error) {
	here, err = p.present(ctx, "commit", distinct(slices.Concat(t.fresh, t.bases)...))
	found := setOf(here)
	return here, len(filter(t.fresh, func(id string) bool { return !found[id] })), err
}

func (p pair) measure(ctx context.Context, t tip) (link.GitBranch, error) {
	here, unfetched, err := p.reached(ctx, t)
	if err != nil {
		return link.GitBranch{}, err
	}
	unjoined, err := p.countCommits(ctx, here, distinct(p.local.Head))
	return link.GitBranch{Branch: t.branch, Commit: t.head, Ahead: unfetched + unjoined, Unfetched: unfetched}, err
}

func (p pair) behind(ctx context.Context, t tip) (int, error) {
	here, _, err := p.reached(ctx, t)
	if err != nil {
		return 0, err
	}
	return p.countCommits(ctx, distinct(p.local.Head), here)
}

// countCommits counts the commits in the history of tips, less that of except.
func (r *repo) countCommits(ctx context.Context, tips, except []string) (int, error) {
	if len(tips) == 0 || slices.Equal(tips, except) {
		return 0, nil
	}
	count, err := r.text(ctx, each("", tips, "\n")+each("^", except, "\n"), "rev-list", "--count", "--stdin")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

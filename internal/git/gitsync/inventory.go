package gitsync

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/sow/sow/link"
)

// InventoryOptions adjust [Link.Inventory].
type InventoryOptions struct {
	// Nested also looks for repositories that the link does not carry, which takes a walk of the remote's whole tree,
	// and for commits that only tags or other refs keep.
	Nested bool
}

// Inventory lists the work in the remote's repositories, the workspace's own first. It takes one
// round trip, fetches nothing and changes nothing, and works while the link is blocked or carries only files.
func (l *Link) Inventory(ctx context.Context, options InventoryOptions) ([]link.GitWork, error) {
	if _, ok := l.Remote.own(""); !l.Remote.HasGit || !ok && !options.Nested {
		return nil, nil
	}
	q := census{nested: options.Nested, snapshot: l.Memory.Mode == ModeSnapshot}
	q.heads = distinct(transform(l.Local.Repos, func(r RepoState) string { return r.Head })...)
	t, pairs := newTask(ctx), map[string]pair{}
	for _, p := range l.sharedPairs(t) {
		pairs[p.local.Path] = p
		haves := distinct(append(p.commonTips(), p.local.Head)...)
		q.carried = append(q.carried, knownCommits{p.local.Path, haves, l.writtenSince(p.local)})
	}
	var a holdings
	t.do(func() error { return l.ask(header{verb: verbInventory}, &q, &a) })
	works := transform(a, func(h holding) link.GitWork {
		p, carried := pairs[h.path]
		if !carried || h.gitDir != "" {
			here := l.keptHere(ctx, h)
			work := h.describe(func(at tip) link.GitBranch { return at.unshared(here) }, nil)
			work.Nested, work.Bare = work.Path != "", h.gitDir != ""
			h.unlisted.describe(&work, here)
			return work
		}
		work := h.describe(p.measure, p.memory.staged)
		work.Behind = p.countCommits([]string{p.local.Head}, p.reached(h.head)...)
		h.unlisted.describe(&work, p.presentCommits(h.unlisted.fresh...))
		return work
	})
	if t.failed() {
		return nil, t.Err()
	}
	l.holdings = a
	return works, nil
}

// keptHere returns the fresh commits of a repository without a working tree that this side has in the same place.
func (l *Link) keptHere(ctx context.Context, h holding) []string {
	if h.gitDir == "" || !isGitDir(filepath.Join(l.Root, h.gitDir)) {
		return nil
	}
	fresh := slices.Concat(h.head.fresh, h.unlisted.fresh)
	for _, branch := range h.branches {
		fresh = append(fresh, branch.fresh...)
	}
	// If git cannot read it, the commits count as the remote's.
	return newTask(ctx).openGitDir(l.Root, h.gitDir).presentCommits(fresh...)
}

// describe puts h in public terms. shared is what both sides last had staged.
func (h holding) describe(measure func(tip) link.GitBranch, shared []change) link.GitWork {
	work := link.GitWork{Path: link.Path(cmp.Or(h.gitDir, h.path)), GitBranch: measure(h.head), Stashes: h.stashes, Unreadable: h.unreadable}
	for _, path := range h.dirty {
		work.Uncommitted = append(work.Uncommitted, link.Path(under(h.path, path)))
	}
	for _, ch := range h.stagedOnly {
		if !slices.ContainsFunc(shared, func(ours change) bool { return ours.to == ch.to }) {
			work.Staged = append(work.Staged, link.Path(under(h.path, ch.path)))
		}
	}
	work.Branches = filter(transform(h.branches, measure), func(branch link.GitBranch) bool { return branch.Ahead > 0 })
	for _, tree := range h.worktrees {
		work.Worktrees = append(work.Worktrees,
			link.GitWorktree{Path: link.Path(tree.path), GitBranch: measure(tree.head), Uncommitted: tree.dirty})
	}
	return work
}

// describe adds to work what u has beyond the commits that are here.
func (u unlisted) describe(work *link.GitWork, here []string) {
	isHere := setOf(here)
	for _, at := range u.refs {
		if !isHere[at.head] {
			work.Refs = append(work.Refs, at.branch)
		}
	}
	if len(work.Refs) > 0 {
		work.OnRefs = len(without(u.fresh, here))
	}
}

// unshared measures a tip of a repository that the link does not carry, beyond the commits that are here.
func (t tip) unshared(here []string) link.GitBranch {
	n := len(without(t.fresh, here))
	return link.GitBranch{Branch: t.branch, Commit: t.head, Ahead: n, Unfetched: n}
}

// reached returns the commits of t's history that are here, from which all others that are here can be reached.
func (p pair) reached(t tip) []string { return p.presentCommits(slices.Concat(t.fresh, t.bases)...) }

func (p pair) measure(t tip) link.GitBranch {
	here := p.reached(t)
	unfetched := len(without(t.fresh, here))
	return link.GitBranch{Branch: t.branch, Commit: t.head, Ahead: unfetched + p.countCommits(here, p.local.Head), Unfetched: unfetched}
}

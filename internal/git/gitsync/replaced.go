package gitsync

import (
	"context"
	"slices"
)

// Behind is the repositories of a replaced workspace whose HEADs lack commits that the sides had agreed on.
type Behind []pair

// BehindRemote returns those repositories, provided that the workspace's own has lost no commits but the remote's.
func (l *Link) BehindRemote(ctx context.Context) (Behind, error) {
	if !l.SharesHistory() || !l.Memory.knows("") {
		return nil, nil
	}
	t := newTask(ctx)
	pairs := l.sharedPairs(t)
	if len(pairs) == 0 {
		return nil, t.Err()
	}
	top := pairs[0]
	if top.local.Branch != top.memory.branch || !top.contains(top.local.Head, l.Memory.lastTaken().sent) || !top.isBehind() {
		return nil, t.Err()
	}
	return append(Behind{top}, filter(pairs[1:], pair.isBehind)...), t.Err()
}

// isBehind reports a local HEAD that lacks the agreed commit, and that the remote has.
func (p pair) isBehind() bool {
	head := p.local.Head
	if head == "" || p.memory.head == "" || p.contains(head, p.memory.head) {
		return false
	}
	return slices.Contains(ask[report](p, verbInspect, &inspection{commits: []string{head}}).commits, head)
}

// Forget takes the sides to have last agreed on the local HEADs, so that the remote's later commits are new again.
func (b Behind) Forget() {
	m := b[0].link.Memory
	m.taken = m.lastTaken()
	m.taken.head = b[0].local.Head
	m.pushed, m.pulled, m.fetched = mark{}, mark{}, 0
	for _, p := range b {
		p.memory.head, p.memory.staged, p.memory.earlier = p.local.Head, nil, nil
	}
}

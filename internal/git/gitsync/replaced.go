package gitsync

import (
	"context"
	"slices"
)

// LacksOnlyPulled reports that HEAD has gone back on its branch, and has lost no commits but the remote's own.
func (l *Link) LacksOnlyPulled(ctx context.Context) (bool, error) {
	if !l.SharesHistory() || !l.Memory.knows("") {
		return false, nil
	}
	local, agreed := l.Local.Repos[0], l.Memory.of("")
	if local.Branch != agreed.branch || local.Head == agreed.head || !slices.Contains(agreed.earlier, local.Head) {
		return false, nil
	}
	top := l.openTop(ctx)
	return top.contains(local.Head, l.Memory.lastTaken().sent), top.Err()
}

// ForgetPulled takes the sides to have last agreed on the local HEAD, so that the remote's later commits are new again.
func (l *Link) ForgetPulled() {
	m, head := l.Memory, l.Local.Repos[0].Head
	m.taken = m.lastTaken()
	agreed := m.of("")
	agreed.earlier = agreed.earlier[slices.Index(agreed.earlier, head)+1:]
	agreed.head, agreed.staged, m.taken.head = head, nil, head
	m.pushed, m.pulled, m.fetched = mark{}, mark{}, 0
}

package gitsync

import (
	"context"
)

// sentIndex returns the tree of the index as the remote is to have it. Of a secret only what a commit
// holds may travel, so it takes any other staged version out of the leg's goal, and names it.
func (p *Push) sentIndex(ctx context.Context, leg *pushLeg) (string, error) {
	goal, shared := &leg.finishing.goal, byPath(leg.memory.staged)
	var sent, withheld []change
	for _, ch := range goal.staged {
		isNew := ch.to.mode != "" && ch.to.mode != modeGitlink && (ch.to.id == "" || ch.to.id != ch.from.id) && ch.to != shared[ch.path].to
		if isNew && p.link.Secret != nil && p.link.Secret(under(leg.local.Path, ch.path)) {
			withheld = append(withheld, ch)
		} else {
			sent = append(sent, ch)
		}
	}
	goal.staged = sent
	if len(withheld) > 0 {
		p.note("git_secret_staged", "a secret stays here until it is committed, although it is staged: "+some(pathsOf(leg.local.Path, withheld)), "")
	}
	// The tree is made of what was just checked. The index itself may have gained a secret since it was read.
	return leg.treeWith(ctx, leg.local.Head, sent)
}

// treeWith returns the tree of the commit head with changes made, or head if there are none.
func (r *repo) treeWith(ctx context.Context, head string, changes []change) (string, error) {
	if len(changes) == 0 && head != "" {
		return head, nil
	}
	path, discard, err := scratch(r.GitDir)
	if err != nil {
		return "", err
	}
	defer discard()
	draft := r.with("GIT_INDEX_FILE=" + path)
	if err := draft.run(ctx, "", "read-tree", r.orEmptyTree(head)); err != nil {
		return "", err
	}
	if err := draft.setEntries(ctx, changes, nil); err != nil {
		return "", err
	}
	return draft.text(ctx, "", "write-tree", "--missing-ok")
}

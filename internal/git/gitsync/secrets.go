package gitsync

import "github.com/sow/sow/internal/base/quote"

// sentIndex returns the tree of the index as the remote is to have it. Of a secret only what a commit
// holds may travel, so it takes any other staged version out of the leg's goal, and names it.
func (p *Push) sentIndex(leg *pushLeg) string {
	goal, shared := &leg.finishing.goal, byPath(leg.memory.staged)
	var sent, withheld []change
	for _, ch := range goal.staged {
		isNew := ch.to.mode != "" && ch.to.mode != modeGitlink && (ch.to.id == "" || ch.to.id != ch.from.id) && ch.to != shared[ch.path].to
		if isNew && p.link.Secret != nil && p.link.Secret(leg.inWorkspace(ch.path)) {
			withheld = append(withheld, ch)
		} else {
			sent = append(sent, ch)
		}
	}
	goal.staged = sent
	if len(withheld) > 0 {
		paths := quote.Some(pathsOf(leg.local.Path, withheld))
		p.note("git_secret_staged", "a secret stays here until it is committed, although it is staged: "+paths, "")
	}
	// The tree is made of what was just checked. The index itself may have gained a secret since it was read.
	return leg.treeWith(leg.local.Head, sent)
}

package gitsync

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/git/join"
)

// Purpose is what a [Comparison] is for.
type Purpose uint8

// The purposes.
const (
	// ToLook measures the remote's work from what it was sent, wherever the local HEAD has gone. It sets no ref.
	ToLook Purpose = iota
	// ToRehearse is for a join that will not be made. It sets no ref.
	ToRehearse
	// ToJoin is for a join. The remote's branches go to the side refs.
	ToJoin
)

// Comparison sets the remote's commits against the local ones.
type Comparison struct {
	// The task's Err also tells of a failure to read a [Version] of the comparison, or of its join.
	*task
	// Shared has the changes from the commit that the baseline describes to the one that
	// the remote's work starts from, as after a rebase on the local branch. They are no work of the remote's.
	Shared []Committed
	// Amended means that the remote dropped commits that it was sent, and stayed on its branch.
	// Shared then takes their changes back, but what the remote still has of them it has from here.
	Amended bool
	Notes   Notes

	link *Link
	legs []*joinLeg
}

// joinLeg is one repository whose commits are compared, and perhaps joined.
type joinLeg struct {
	pair
	theirs  position
	history join.History
	// sent is the newest commit from this side that the remote's work may build on, and start the one that it does.
	sent, start string

	method join.Method
	// changes go from the local HEAD to the joined tree, and conflicts has the index entries of each unmerged path.
	changes   []change
	conflicts []stage
	// unfinished means that git would stop for the user.
	unfinished bool
	// unstaged are the staged changes that the join takes out of the index.
	unstaged []change
	// labels replace the ids that git wrote into conflict markers.
	labels []string
	step   undoStep
}

// Compare fetches the remote's commits, and finds where its work starts. For a link that carries only files, it is empty.
func (l *Link) Compare(ctx context.Context, purpose Purpose) (*Comparison, error) {
	c := &Comparison{task: newTask(ctx), link: l}
	for _, p := range l.sharedPairs(c.task) {
		leg := &joinLeg{pair: p}
		if purpose == ToJoin {
			f := p.fetch(order{})
			leg.theirs, c.Notes = f.position, append(c.Notes, p.arrivals(f)...)
		} else {
			leg.theirs = p.preview()
		}
		c.study(leg, purpose)
		c.legs = append(c.legs, leg)
	}
	if purpose == ToJoin && l.SharesHistory() && !c.failed() {
		l.Memory.fetched = l.Remote.refsSum()
	}
	return c, c.Err()
}

// study fills in how one repository's histories stand.
func (c *Comparison) study(leg *joinLeg, purpose Purpose) {
	ours, theirs, agreed := leg.local.Head, leg.theirs.head, leg.memory.head
	taken, given := leg.lastCrossed()
	if !leg.hasCommits(agreed, taken.sent) {
		// Git has pruned them, so they are in no history here.
		agreed, taken.sent = "", ""
	}
	sent := position{leg.memory.branch, taken.sent}
	if built := leg.mergeBase(theirs, given.head); built != taken.sent && built != "" && leg.contains(built, taken.sent) {
		sent = position{given.branch, built}
	}
	side := func(head, other string) join.Side {
		return join.Side{
			AtAgreed:  head == agreed,
			HasAgreed: leg.contains(head, agreed), HasSent: leg.contains(head, sent.head), HasOther: leg.contains(head, other),
		}
	}
	h := join.History{
		Local: side(ours, theirs), Remote: side(theirs, ours),
		Apart: c.link.Apart() != nil, OnlySent: leg.contains(sent.head, theirs),
	}
	h.Local.SameBranch = leg.local.Branch == sent.branch || purpose == ToLook
	h.Remote.SameBranch = leg.theirs.branch == taken.from
	leg.sent, leg.start = sent.head, leg.mergeBase(theirs, ours)
	if h.LocalRewrote() {
		leg.start = leg.mergeBase(theirs, ours, sent.head)
	}
	described := agreed
	if !h.Remote.HasAgreed {
		kept := leg.mergeBase(theirs, agreed)
		dropped := setOf(pathsOf("", leg.diff(kept, agreed)))
		h.Redone = slices.ContainsFunc(pathsOf("", leg.diff(leg.start, theirs)), dropped.has)
		h.Published = leg.published(agreed)
		if h.RemoteRewrote() {
			described = kept
		} else {
			c.Amended = c.Amended || h.Remote.SameBranch && leg.start == kept
		}
	}
	if h.Remote.AtAgreed && !h.Apart {
		leg.start = agreed
	}
	if described != "" && leg.start != "" {
		c.Shared = append(c.Shared, leg.committed(filter(leg.diff(described, leg.start), change.isFile))...)
	}
	leg.history = h
}

// published reports whether a remote-tracking ref, other than sow's, holds a commit up to tip that the remote lacks.
func (leg *joinLeg) published(tip string) bool {
	count := func(more ...string) int {
		args := slices.Concat([]string{"rev-list", "--count", tip, "--not"}, distinct(leg.theirs.head), more, []string{"--"})
		return leg.number("", args...)
	}
	return count() != count("--exclude=sow/*", "--remotes")
}

// lastCrossed returns what was last taken from a repository, and given to it. Of a submodule, sow knows only where the sides agreed.
func (p pair) lastCrossed() (taken, position) {
	if p.local.Path != "" {
		return taken{head: p.memory.head, sent: p.memory.head, from: p.memory.branch}, position{}
	}
	return p.link.Memory.lastTaken(), p.link.Memory.given
}
